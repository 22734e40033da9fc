"""Text in from users' files, and out to their terminals."""

import json
import re
from pathlib import Path

from zonewatch.config.errors import InputError

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def decode_text(content: bytes, source: str) -> str:
    """The text of a file saved as UTF-8, UTF-16 or UTF-32, with or without a BOM."""
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        raise InputError(f"{source}: byte {error.start} is not valid {error.encoding}") from None


def read_text(path: Path, what: str, largest: int = 2**20) -> str:
    """The text of a small file. `what` names its purpose in errors."""
    try:
        with path.open("rb") as file:
            content = file.read(largest + 1)
    except OSError as error:
        raise InputError(f"cannot read {what} {path}: {error.strerror}") from None
    if len(content) > largest:
        limit = f"{largest >> 20} MiB" if largest >> 20 else f"{largest >> 10} KiB"
        raise InputError(f"{what} {path} may have at most {limit}")
    return decode_text(content, str(path))


def printable(text: str) -> str:
    """Text from the cluster, with whatever could steer a terminal written as an escape."""
    return _UNPRINTABLE.sub(lambda found: ascii(found.group())[1:-1], text)
