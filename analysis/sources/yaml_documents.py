"""YAML as Kubernetes reads it, refused before it is built if it is past a limit."""

import re
from typing import Any

import yaml

from zonewatch.analysis.sources import limits
from zonewatch.analysis.sources.printouts import FAILURE, stray
from zonewatch.analysis.sources.yaml_dialect import Loader
from zonewatch.config.errors import InputError

_LOOSE_LINE = re.compile(rb"(?![a-z]\w*:\s|-\s|---)\S")
"""Not indented, and neither a key nor an item."""
_ALIAS_BYTES = 64
"""A long scalar counts as one value for each so many bytes, so aliases cannot multiply it."""


def load_documents(text: bytes, source: str, first_line: int = 1) -> list[Any]:
    """The documents that are not empty."""
    try:
        _check_limits(text)
        return [document for document in yaml.load_all(text, Loader) if document is not None]
    except yaml.MarkedYAMLError as error:
        # A line that is no key is noticed only on the next one.
        keyless = error.context == "while scanning a simple key"
        mark = error.context_mark if keyless else error.problem_mark
        at, problem = mark.line if mark else 0, error.problem
        line = b"".join(text.split(b"\n", at + 1)[at : at + 1])
        misplaced = error.context or "<document start>" in str(problem)
        if (misplaced and _LOOSE_LINE.match(line)) or (keyless and mark and not mark.column):
            problem = stray(line)
        raise InputError(f"{source}, line {first_line + at}: {problem}") from None
    except (yaml.YAMLError, ValueError, LookupError, AttributeError) as error:
        # PyYAML lets the last three through for a value that does not fit its explicit tag.
        raise InputError(f"{source}: not valid YAML: {str(error).splitlines()[0]}") from None


def line_of_object(text: bytes, kind: str, name: str) -> int | None:
    """Counted from 0: where the first document or item with this kind and name begins."""
    try:
        _check_limits(text)
        documents = list(yaml.compose_all(text, Loader))
    except yaml.YAMLError:
        return None
    for document in documents:
        items = _field(document, "items") or document
        for node in items.value if isinstance(items, yaml.SequenceNode) else [document]:
            its_kind, its_name = _field(node, "kind"), _field(_field(node, "metadata"), "name")
            if getattr(its_kind, "value", "") == kind and getattr(its_name, "value", "") == name:
                return int(node.start_mark.line)
    return None


def _field(node: yaml.Node | None, key: str) -> yaml.Node | None:
    pairs = node.value if isinstance(node, yaml.MappingNode) else ()
    return next((value for name, value in pairs if name.value == key), None)


def _is_message(key: str) -> bool:
    """A line of a program's output that has a colon, and so passes for a key."""
    return " " in key or bool(FAILURE.match(key))


def _check_limits(text: bytes) -> None:
    values = kinds = 0
    opened: list[tuple[str | None, int]] = []
    anchored: dict[str | None, int] = {}
    for event in yaml.parse(text, Loader):
        problem = ""
        if isinstance(event, yaml.ScalarEvent):
            anchored[event.anchor] = 1 + len(event.value) // _ALIAS_BYTES
            values += anchored[event.anchor]
            if len(opened) == 1 and event.value == "kind" and (kinds := kinds + 1) > 1:
                problem = "`kind` appears twice: put a line `---` between two documents"
            elif not opened and event.value not in ("", "null", "~"):
                problem = stray(event.value)
            elif (mark := event.start_mark) and not mark.column and _is_message(event.value):
                problem = stray(text.split(b"\n")[mark.line])
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, values))
            values += 1
            if len(opened) > limits.NESTING:
                problem = f"nested more than {limits.NESTING} levels deep"
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            anchored[anchor] = values - before
        elif isinstance(event, yaml.AliasEvent):
            values += anchored.get(event.anchor, 0)
            if event.anchor not in anchored:
                problem = f"the alias *{event.anchor} has no complete anchor before it"
        elif isinstance(event, yaml.DocumentStartEvent):
            kinds = 0
        if values > limits.YAML_VALUES:
            problem = f"more than {limits.YAML_VALUES:,} values, with aliases written out"
        if problem:
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)  # type: ignore[arg-type]
