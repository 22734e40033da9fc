"""Text in from users' files, and out to their terminals."""

import json
import re

from zonewatch.config.errors import InputError

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def decode_text(content: bytes, source: str) -> str:
    """The text of a file saved as UTF-8, UTF-16 or UTF-32, with or without a BOM."""
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        raise InputError(f"{source}: byte {error.start} is not valid {error.encoding}") from None


def printable(text: str) -> str:
    """Text from the cluster, with whatever could steer a terminal written as an escape."""
    return _UNPRINTABLE.sub(lambda found: ascii(found.group())[1:-1], text)
