"""The views that this node has, kept on disk so that they outlive its agent."""

import logging
from pathlib import Path

import msgspec

from zonewatch.common.decoding import UNREADABLE
from zonewatch.gate.protocol import Message, ViewUpdate

log = logging.getLogger(__name__)
_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")
_EMPTY = ViewUpdate("", ())


class _CachedView(Message, frozen=True):
    version: int
    boot: str
    update: ViewUpdate = msgspec.field(name="news")


class ViewCache:
    def __init__(self, directory: Path) -> None:
        self._path = directory / "gate.json"
        self._boot = _BOOT_ID.read_text().strip() if _BOOT_ID.exists() else ""
        self.update = self._read()

    def write(self, update: ViewUpdate) -> None:
        """Raises OSError if an older view may be left on disk."""
        draft = self._path.with_suffix(".new")
        try:
            draft.write_bytes(msgspec.json.encode(_CachedView(1, self._boot, update)))
            draft.replace(self._path)
        except OSError as error:
            log.warning("cannot keep the quorums' views, so a restart will forget them: %s", error)
            if self._path.exists():
                self._path.unlink()
        self.update = update

    def _read(self) -> ViewUpdate:
        try:
            stored = msgspec.json.decode(self._path.read_bytes(), type=_CachedView)
        except FileNotFoundError:
            return _EMPTY
        except (OSError, *UNREADABLE) as error:
            log.warning("ignoring %s: %s", self._path, error)
            return _EMPTY
        # While the machine was off it may have been proven dead, and the views moved without it.
        return stored.update if (stored.version, stored.boot) == (1, self._boot) else _EMPTY
