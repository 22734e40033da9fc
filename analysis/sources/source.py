"""A file or stdin as blocks of UTF-8."""

import codecs
import json
import lzma
import sys
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO

from zonewatch.config.errors import InputError

STDIN = Path("-")
_BLOCK_BYTES = 120 * 1024
"""The allocator gives larger ones back to the kernel each time, which is slow."""
_DAMAGED = (EOFError, tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError)


class NotText(InputError):
    pass


def source_name(path: Path) -> str:
    return "stdin" if path == STDIN else str(path)


@contextmanager
def reading(source: str) -> Iterator[None]:
    """Names the source in what goes wrong with a file or an archive."""
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot read {source}: {error.strerror or error}") from None
    except _DAMAGED as error:
        raise InputError(f"{source} is damaged or cut off: {error}") from None


@contextmanager
def opened(path: Path) -> Iterator[IO[bytes]]:
    with (
        reading(source_name(path)),
        nullcontext(sys.stdin.buffer) if path == STDIN else path.open("rb") as file,
    ):
        yield file


def read_blocks(file: IO[bytes], source: str) -> Iterator[bytes]:
    passed = 0
    with reading(source):
        first = file.read(_BLOCK_BYTES)
        if first.startswith(b"\x1f\x8b"):
            raise NotText(f"{source} is compressed: unpack it, or name it .gz or .tar.gz")
        blocks = chain([first], iter(partial(file.read, _BLOCK_BYTES), b""))
        try:
            for text in codecs.iterdecode(blocks, json.detect_encoding(first)):
                passed += 1
                yield text.encode()
        except UnicodeDecodeError as error:
            before = error.object[: error.start].decode(error.encoding, "replace").split("\n")
            # Counting the lines of every block would slow each large file by a tenth.
            place = f"after {before[-1][-40:]!r}" if passed else f"line {len(before)}"
            raise NotText(
                f"{source}, {place}: not valid {error.encoding}: save it as UTF-8"
            ) from None


def at_least(size: int, blocks: Iterator[bytes]) -> bytes:
    """The next blocks, up to the one that passes this size or to the end."""
    taken = []
    for block in blocks:
        taken.append(block)
        if (size := size - len(block)) < 0:
            break
    return b"".join(taken)
