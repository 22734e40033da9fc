"""Secrets and certificates, from a setting or from its `…-file` twin."""

import ssl
from pathlib import Path

from pydantic import SecretStr

from zonewatch.config.errors import InputError
from zonewatch.config.text import read_text


def read_file(path: Path) -> str:
    if not (text := read_text(path, "the file").strip()):
        raise InputError(f"{path} is empty")
    return text


def reveal(value: SecretStr | None, path: Path | None) -> str:
    if path:
        return read_file(path)
    return value.get_secret_value() if value else ""


def trusting(ca: str | None, source: object) -> ssl.SSLContext:
    """A client context that trusts this PEM text, or else the system's CAs."""
    try:
        return ssl.create_default_context(cadata=ca and ca.encode("ascii", "ignore").decode())
    except (ssl.SSLError, ValueError):
        raise InputError(f"{source} holds no certificate in PEM form") from None
