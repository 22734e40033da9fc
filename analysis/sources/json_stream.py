"""Cuts a stream of JSON into its objects, without holding a List in memory."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import NoReturn

import msgspec

from zonewatch.analysis.sources import limits
from zonewatch.analysis.sources.printouts import LOG_START, stray, without_logs
from zonewatch.analysis.sources.source import at_least
from zonewatch.config.errors import InputError

_SKIP = msgspec.json.Decoder(msgspec.Raw)
_SPACE = re.compile(rb"[ \t\r\n]*")
_OPENING = re.compile(rb"\{|\[\s*(?:[\[\]{]|null|\Z)|null")
# msgspec decodes only whole texts, but it says where the first value of a longer one ended.
_COMPLAINT = re.compile(r"JSON is malformed: (.*) \(byte (\d+)\)")


class JsonStream:
    """Yields each object's text, and the kind that its List gives to items without one."""

    def __init__(self, blocks: Iterator[bytes], source: str, lines: bool = True) -> None:
        self._blocks = blocks
        self._source = source
        self._buffer = b""
        self._at = 0
        self._has_logs = False
        self._line = 1 if lines else 0
        self._start = (self._buffer, 0, self._line)

    @property
    def object_line(self) -> int:
        """Where the object that was yielded last begins."""
        buffer, at, line = self._start
        return line + buffer.count(b"\n", 0, at)

    def _begin_object(self) -> None:
        self._peek()
        self._start = (self._buffer, self._at, self._line)

    def __iter__(self) -> Iterator[tuple[bytes, str]]:
        while self._peek():
            if not _OPENING.match(self._buffer, self._at):
                self._skip_logs()
            else:
                yield from self._document(0)

    def _skip_logs(self) -> None:
        """From the first log on, since searching every file for logs would slow it by a tenth."""
        self._read_more()
        rest = b"\n" + self._buffer[self._at :]
        if self._has_logs or not rest.startswith(LOG_START):
            self._refuse(stray(rest.split(b"\n", 2)[1]))
        self._blocks = without_logs(chain([rest], self._blocks), self._source)
        self._line += self._buffer.count(b"\n", 0, self._at) - 1 if self._line else 0
        self._buffer, self._at, self._has_logs = b"", 0, True

    def _document(self, depth: int) -> Iterator[tuple[bytes, str]]:
        if depth > limits.NESTING:
            self._refuse(f"nested more than {limits.NESTING} levels deep")
        if self._peek() == b"[":
            for _ in self._elements(b"[", b"]"):
                yield from self._document(depth + 1)
        elif self._peek() == b"{":
            yield from self._object_or_list()
        elif (value := self._value()) != b"null":
            self._refuse(f"{value[:60].decode(errors='replace')} is not a Kubernetes object")

    def _object_or_list(self) -> Iterator[tuple[bytes, str]]:
        fields: dict[bytes, bytes] = {}
        size, listed = 0, False
        self._begin_object()
        for _ in self._elements(b"{", b"}"):
            key = self._value()
            self._expect(b":")
            if key == b'"items"' and self._peek() == b"[":
                listed = True
                kind = fields.get(b'"kind"', b"").strip(b'"').decode().removesuffix("List")
                for _ in self._elements(b"[", b"]"):
                    self._begin_object()
                    yield self._value(), kind
            elif key == b'"kind"' and key in fields:
                self._refuse("`kind` appears twice: put a line `---` between two documents")
            else:
                fields[key] = self._value()
                size += len(key) + len(fields[key])
                self._check_size(size + 100 * len(fields))
        kind_text = fields.get(b'"kind"', b"")
        if listed and not kind_text and b'"apiVersion"' in fields:
            self._refuse("the List ends without its `kind`: the file is cut off")
        if fields and not listed and not kind_text.endswith(b'List"'):
            yield b"{%s}" % b",".join(b"%s:%s" % field for field in fields.items()), ""

    def _elements(self, opening: bytes, closing: bytes) -> Iterator[None]:
        self._expect(opening)
        if self._peek() != closing:
            yield
            while self._peek() == b",":
                self._at += 1
                yield
        self._expect(closing)

    def _value(self) -> bytes:
        self._peek()
        while True:
            try:
                _SKIP.decode(memoryview(self._buffer)[self._at :])
                complaint, length = "", len(self._buffer) - self._at
            except RecursionError:
                self._refuse(f"nested more than {limits.NESTING} levels deep")
            except msgspec.DecodeError as error:
                found = _COMPLAINT.fullmatch(str(error))
                complaint = found[1] if found else "the file is cut off"
                length = int(found[2]) if found else len(self._buffer) - self._at
            self._check_size(length)
            if complaint == "trailing characters":
                length -= 1
            elif self._at + length >= len(self._buffer) - 8 and self._read_more():
                continue
            elif complaint:
                self._at += length
                self._refuse(f"not valid JSON: {complaint}")
            value = self._buffer[self._at : self._at + length].rstrip()
            self._at += length
            return value

    def _peek(self) -> bytes:
        if (first := self._buffer[self._at : self._at + 1]) > b" ":
            return first
        while True:
            space = _SPACE.match(self._buffer, self._at)
            self._at = space.end() if space else self._at
            if self._at < len(self._buffer) or not self._read_more():
                return self._buffer[self._at : self._at + 1]

    def _expect(self, mark: bytes) -> None:
        if (found := self._peek()) != mark:
            complaint = f"expected `{mark.decode()}`" if found else "the file is cut off"
            self._refuse(f"not valid JSON: {complaint}")
        self._at += 1

    def _read_more(self) -> bool:
        """An unfinished value is decoded again from its start, so its part is doubled."""
        rest = self._buffer[self._at :]
        if not (more := at_least(len(rest), self._blocks)):
            return False
        if self._line:
            self._line += self._buffer.count(b"\n", 0, self._at)
        self._buffer, self._at = rest + more, 0
        return True

    def _check_size(self, size: int) -> None:
        if size > limits.OBJECT_BYTES:
            self._refuse(f"one object is larger than {limits.OBJECT_BYTES // limits.MIB} MiB")

    def _refuse(self, complaint: str) -> NoReturn:
        line = self._line + self._buffer.count(b"\n", 0, self._at)
        place = f"{self._source}, line {line}" if self._line else self._source
        raise InputError(f"{place}: {complaint}") from None
