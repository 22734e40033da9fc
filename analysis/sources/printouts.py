"""What kubectl, Helm and a terminal print around the objects."""

import re
from collections.abc import Iterator

from zonewatch.config.errors import InputError

HINT = "give what `kubectl get … -o json` or `-o yaml` prints"
JSON_START = re.compile(rb'\s*(?:\[\s*)*(?:\{\s*["}]|\]|\Z)')
FAILURE = re.compile(r"Error from server|[Ee]rror(:|$)")
"""Such a line may parse as YAML, but it says that objects are missing."""
LOG_START, _LOG_END = b"\n==== START logs for ", b"==== END logs for "
_LONGEST_MARK = 1024
_NOTICES = re.compile(rb"(?:(?:Pulled|Digest|Warning|WARNING): .*\n|[ \t\r]*\n)*")
_FIRST_LINE = re.compile(rb"(?:[ \t\r]*(?:#.*|%.*|---[ \t\r]*(?:#.*)?)?\n)*(.*)(?:\n\s*(.*))?")
_YAML_LINE = re.compile(rb"""\s*(?:["']?[a-z]\w*["']?\s*:(?:\s|$)|-(?:--|\s|$)|[{\[&!?#]|$)""")
_OPENS_JSON = re.compile(rb'[{\[]\s*$|\{\s*"')
_WORD_IN_BRACKETS = re.compile(rb"\[\w")


class NotAnObject(InputError):
    """Well-formed JSON or YAML that is something else."""


def stray(line: bytes | str) -> str:
    text = line.decode(errors="replace") if isinstance(line, bytes) else line
    if "\N{NO-BREAK SPACE}" in text:
        return f"`{text.strip()[:120]}` has a no-break space: type a plain one"
    return f"`{text.strip()[:120]}` is not a Kubernetes object or a part of one: remove it"


def without_preamble(first: bytes, source: str) -> bytes:
    """A file's first block, with notices blanked. Any other line above the data is refused."""
    if not first.strip():
        raise InputError(f"{source} is empty: {HINT}")
    if re.match(rb"(NAMESPACE|NAME|LAST SEEN)  |Name:  ", first):
        raise InputError(f"{source} holds kubectl's text for people: {HINT}")
    notices = _NOTICES.match(first)
    assert notices
    first = b"\n" * notices[0].count(b"\n") + first[notices.end() :]
    if JSON_START.match(first):
        return first
    found = _FIRST_LINE.match(first)
    assert found
    line, following = found[1], found[2] or b""
    above_json = _OPENS_JSON.match(following) and not re.search(rb"[:\[{,-]\s*$", line)
    failed = FAILURE.match(line.decode())
    if failed or above_json or _WORD_IN_BRACKETS.match(line) or not _YAML_LINE.match(line):
        number = 1 + first.count(b"\n", 0, found.start(1))
        raise InputError(f"{source}, line {number}: {stray(line)}")
    return first


def without_logs(blocks: Iterator[bytes], source: str) -> Iterator[bytes]:
    """Blanks the containers' logs that `cluster-info dump` prints between its lists."""
    rest, inside = b"", False
    for block in blocks:
        rest, kept = rest + block, []
        while True:
            at = rest.find(_LOG_END if inside else LOG_START)
            end = rest.find(b"\n", at) if inside and at >= 0 else at
            if end < 0:
                break
            kept.append(b"\n" * rest.count(b"\n", 0, end) if inside else rest[:end])
            rest, inside = rest[end:], not inside
        # A mark may straddle two blocks, so an end that could begin one waits for the next.
        cut = rest.rfind(b"\n")
        if inside:
            cut = max(cut, len(rest) - _LONGEST_MARK, 0)
        elif cut < 0 or not LOG_START.startswith(rest[cut:]):
            cut = len(rest)
        kept.append(b"\n" * rest.count(b"\n", 0, cut) if inside else rest[:cut])
        rest = rest[cut:]
        yield b"".join(kept)
    if inside and _LOG_END not in rest:
        raise InputError(f"{source} ends inside a container's logs: the file is cut off")
    yield b"\n" if inside else rest
