"""What an agent keeps across its own restart, since no replica may be in reach after it."""

import logging
import os
from pathlib import Path
from typing import Literal

import msgspec

from zonewatch.agent.protocol.joining import Assignment
from zonewatch.common.decoding import UNREADABLE
from zonewatch.config.agents import AgentSettings

log = logging.getLogger(__name__)

_FILE = "peers.json"


class PeerFile(msgspec.Struct, kw_only=True):
    version: Literal[1] = 1
    node: str
    assignment: Assignment = Assignment()
    verified: list[str] = []
    """Only a peer that was heard once can be lost."""
    left: list[str] = []


def state_dir_of(settings: AgentSettings) -> Path:
    if settings.state_dir:
        return settings.state_dir
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state", "zonewatch/agent")


def load_peers(directory: Path, node: str) -> PeerFile:
    path = directory / _FILE
    try:
        stored = msgspec.json.decode(path.read_bytes(), type=PeerFile)
    except FileNotFoundError:
        return PeerFile(node=node)
    except (OSError, *UNREADABLE) as error:
        log.warning("starting without the peers in %s: %s", path, error)
        return PeerFile(node=node)
    # A machine cloned from another's image brings that one's file.
    return stored if stored.node == node else PeerFile(node=node)


def save_peers(directory: Path, stored: PeerFile) -> None:
    draft = directory / f"{_FILE}.new"
    try:
        draft.write_bytes(msgspec.json.encode(stored))
        draft.replace(directory / _FILE)
    except OSError as error:
        log.warning("cannot keep the peers in %s: %s", directory, error.strerror)
