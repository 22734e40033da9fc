"""The Kubernetes objects in a file: JSON or YAML, single, in Lists, or one after the other."""

import json
import re
import unicodedata
from collections.abc import Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec

from zonewatch.analysis.sources import limits
from zonewatch.analysis.sources.json_stream import JsonStream
from zonewatch.analysis.sources.printouts import (
    HINT,
    JSON_START,
    NotAnObject,
    without_logs,
    without_preamble,
)
from zonewatch.analysis.sources.source import opened, read_blocks, source_name
from zonewatch.analysis.sources.yaml_documents import load_documents
from zonewatch.analysis.sources.yaml_stream import YamlStream
from zonewatch.common.decoding import UNREADABLE
from zonewatch.config.errors import InputError

_KUBECTL_HEAD = re.compile(rb'\{\s*"apiVersion": ?"([\w./-]*)",\s*"kind": ?"(\w+)"')
_TELLTALES = {
    "Pod": {"containers"},
    "Node": {"nodeInfo", "allocatable", "podCIDR", "providerID", "taints", "unschedulable"},
    "Lease": {"holderIdentity", "renewTime"},
    "StatefulSet": {"serviceName", "podManagementPolicy"},
    "Deployment": {"strategy"},
    "PodDisruptionBudget": {"minAvailable", "maxUnavailable"},
    "Service": {"clusterIP"},
    "PersistentVolume": {"persistentVolumeReclaimPolicy"},
    "PersistentVolumeClaim": {"volumeName"},
    "VolumeAttachment": {"attacher"},
}
"""Fields of `spec` or `status` that give away the kind of an item that names none."""


class _Name(msgspec.Struct):
    name: str = ""


class _Head(msgspec.Struct, rename="camel"):
    api_version: str = ""
    kind: str = ""
    metadata: _Name | None = None


class _Shape(msgspec.Struct, rename="camel"):
    spec: dict[str, msgspec.Raw] | None = None
    status: dict[str, msgspec.Raw] | None = None
    involved_object: _Name | None = None


def read_objects(
    blocks: Iterator[bytes], source: str, types: Mapping[tuple[str, str], Any], usual_kind: str = ""
) -> Iterator[tuple[str, Any]]:
    """Each object's kind, and the object if `types` has its (API group, kind), or else None.

    A namesake of a wanted kind comes as `Kind.group`, such as Knative's Service. `usual_kind` is
    for an object that neither names its kind nor gives it away.
    """
    decoders = {key: msgspec.json.Decoder(wanted) for key, wanted in types.items()}
    groups = {kind: group for group, kind in types}
    spellings = {_folded(kind): kind for kind in groups}
    first = without_preamble(next(blocks, b""), source)
    blocks, from_yaml = chain([first], blocks), None
    if not JSON_START.match(first):
        from_yaml = YamlStream(without_logs(blocks, source), source)
    texts = JsonStream(iter(from_yaml) if from_yaml else blocks, source, lines=not from_yaml)

    def place(text: bytes, number: int) -> str:
        kind, name = _kind_and_name(text)
        line = from_yaml.object_line(kind, name) if from_yaml else texts.object_line
        called = f" ({f'{kind} {name}'.strip()})" if kind or name else ""
        return f"{source}{f', line {line}' if line else ''}: object {number}{called}"

    for number, (text, listed_as) in enumerate(texts, 1):
        if number > limits.OBJECTS:
            raise InputError(f"{source}: more than {limits.OBJECTS:,} objects")
        try:
            version, kind = _identify(text, listed_as, usual_kind)
            if not kind:
                raise NotAnObject(f"{place(text, number)} has no `kind`: {HINT}")
            if kind == "List":
                raise InputError(f"{place(text, number)} is a List inside a List: {HINT}")
            group = version.rpartition("/")[0] if version else groups.get(kind, "")
            decoder = decoders.get((group, kind))
            if decoder:
                yield kind, decoder.decode(text)
            elif (meant := spellings.get(_folded(kind), kind)) != kind:
                raise InputError(f"{place(text, number)} has kind {kind!r}; write {meant}")
            else:
                yield f"{kind}.{group}" if kind in groups else kind, None
        except RecursionError:
            raise InputError(f"{source}: object {number} is nested too deeply") from None
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise InputError(f"{place(text, number)}: {error}") from None


def read_documents(path: Path) -> list[Any]:
    """A manifest's documents as plain values, with Lists left whole, for those who rewrite it."""
    source, content = source_name(path), b""
    with opened(path) as file:
        for block in read_blocks(file, source):
            content += block
            if len(content) > limits.OBJECT_BYTES:
                raise InputError(f"{source} is larger than {limits.OBJECT_BYTES // limits.MIB} MiB")
    content = content.strip() and without_preamble(content, source)
    if not JSON_START.match(content):
        return load_documents(content, source)
    rest, documents = content.decode().strip(), []
    try:
        while rest:
            document, end = json.JSONDecoder().raw_decode(rest)
            documents.append(document)
            rest = rest[end:].lstrip()
    except RecursionError:
        raise InputError(f"{source}: nested more than {limits.NESTING} levels deep") from None
    except ValueError as error:
        raise InputError(f"{source}: not valid JSON: {error}") from None
    return documents


def _identify(text: bytes, listed_as: str, usual_kind: str) -> tuple[str, str]:
    if found := _KUBECTL_HEAD.match(text):
        return found[1].decode(), found[2].decode()
    head = msgspec.json.decode(text, type=_Head)
    if kind := head.kind or listed_as:
        return head.api_version, kind
    shape = msgspec.json.decode(text, type=_Shape)
    fields = {*(shape.spec or ()), *(shape.status or ())}
    guesses = (kind for kind, telltales in _TELLTALES.items() if fields & telltales)
    kind = next(guesses, usual_kind if head.metadata and shape.spec else "")
    return head.api_version, "Event" if shape.involved_object else kind


def _folded(kind: str) -> str:
    return re.sub(r"\W", "", unicodedata.normalize("NFKC", kind)).lower()


def _kind_and_name(text: bytes) -> tuple[str, str]:
    try:
        head = msgspec.json.decode(text, type=_Head)
    except UNREADABLE:
        return "", ""
    return head.kind, head.metadata.name if head.metadata else ""
