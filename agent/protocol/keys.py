"""The shared keys, and their rotation."""

import asyncio
import hashlib
import hmac
import logging
import time
from functools import lru_cache
from pathlib import Path

from zonewatch.config.errors import InputError
from zonewatch.config.text import read_text

log = logging.getLogger(__name__)

TAG_SIZE = 16
SHORTEST_KEY = 16
MOST_KEYS = 4
_LARGEST_FILE = 16384
_LOOK_EVERY = 2.0


class Keyring:
    """A changed Secret reaches the nodes over a minute or two. So a key that has been replaced
    signs for one more `overlap`, and is accepted for two."""

    def __init__(self, path: Path, overlap: float) -> None:
        self._path, self._overlap = path, overlap
        self._listed = _read_keys(path)
        self._retired: dict[bytes, float] = {}
        self._known_since = dict.fromkeys(self._listed, float("-inf"))
        self._accepted = self._listed
        self.signing = self._listed[0]

    def key_of(self, content: bytes, tag: bytes) -> bytes | None:
        """The key that made this tag. Replies use it, as the sender is sure to have it."""
        for key in self._accepted:
            if hmac.compare_digest(sign(key, content), tag):
                return key
        return None

    def refresh(self, now: float) -> None:
        listed = _read_keys(self._path)
        if listed != self._listed:
            log.info("the keys in %s have changed", self._path)
        self._retired |= {key: now for key in self._listed if key not in listed}
        self._retired = {
            key: since
            for key, since in list(self._retired.items())[-MOST_KEYS:]
            if key not in listed and now - since < 2 * self._overlap
        }
        self._listed = listed
        self._known_since = {key: self._known_since.get(key, now) for key in listed}
        keys = [*listed, *self._retired]
        if now - self._known_since[listed[0]] >= self._overlap or self.signing not in keys:
            self.signing = listed[0]
        self._accepted = list(dict.fromkeys([self.signing, *keys]))

    async def follow(self) -> None:
        complaint = ""
        while True:
            await asyncio.sleep(_LOOK_EVERY)
            try:
                self.refresh(time.monotonic())
                complaint = ""
            except InputError as error:
                if str(error) != complaint:
                    complaint = str(error)
                    log.warning("%s; the former keys stay in use", complaint)


def sign(key: bytes, content: bytes) -> bytes:
    mac = _keyed(key).copy()
    mac.update(content)
    return mac.digest()[:TAG_SIZE]


@lru_cache(2 * MOST_KEYS)
def _keyed(key: bytes) -> hmac.HMAC:
    """Setting a key up costs more than signing a packet."""
    return hmac.new(key, digestmod="sha256")


def _read_keys(path: Path) -> list[bytes]:
    text = read_text(path, "agents.key-file", _LARGEST_FILE)
    keys = [line for line in map(str.strip, text.splitlines()) if line]
    if not 1 <= len(keys) <= MOST_KEYS:
        raise InputError(f"{path} must hold 1 to {MOST_KEYS} keys, one a line")
    if min(map(len, keys)) < SHORTEST_KEY:
        raise InputError(
            f"{path}: a key needs at least {SHORTEST_KEY} characters; "
            "`openssl rand -hex 32` makes one"
        )
    return [hashlib.sha256(key.encode(errors="replace")).digest() for key in keys]
