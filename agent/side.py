"""Which side of a cut an agent is on, by its own probes alone, and the socket that tells it."""

import asyncio
import contextlib
import os
import socket
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Literal

import msgspec

from zonewatch.agent.peer_state import PeerState
from zonewatch.config.errors import ZonewatchError

_SOCKET = "status.sock"


class Side(msgspec.Struct, frozen=True):
    standing: Literal["whole", "majority", "minority", "even", "unknown"]
    reached: tuple[str, ...]
    lost: tuple[str, ...]

    def __str__(self) -> str:
        lost = f"; has lost {', '.join(self.lost)}" if self.lost else ""
        return f"{self.standing}: reaches {', '.join(self.reached) or 'no zone'}{lost}"


class PeerStatus(msgspec.Struct):
    node: str
    zone: str | None
    address: str
    reachability: str | None = msgspec.field(name="hearing")


class AgentStatus(msgspec.Struct, kw_only=True):
    version: int = 1
    node: str
    zone: str | None
    side: Side
    peers: list[PeerStatus]
    replicas: dict[str, bool]
    """Whether each answers."""
    dropped: dict[str, int]


def side_of(zone: str | None, states: Iterable[PeerState]) -> Side:
    reached, lost = {zone}, set()
    for state in states:
        if state.reachability in ("answers", "mute"):
            reached.add(state.peer.zone)
        elif state.reachability in ("silent", "deaf"):
            lost.add(state.peer.zone)
    here, beyond = (tuple(sorted(filter(None, zones))) for zones in (reached, lost - reached))
    if not beyond:
        return Side("whole" if len(here) > 1 else "unknown", here, beyond)
    if len(here) == len(beyond):
        return Side("even", here, beyond)
    return Side("majority" if len(here) > len(beyond) else "minority", here, beyond)


@contextlib.contextmanager
def _socket_path(directory: Path) -> Iterator[str]:
    """A socket's path may have only 107 bytes, so it goes through the directory's descriptor."""
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        short = Path(f"/proc/self/fd/{descriptor}")
        yield str((short if short.exists() else directory) / _SOCKET)
    finally:
        os.close(descriptor)


async def serve_status(directory: Path, status: Callable[[], AgentStatus]) -> None:
    def tell(_: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        writer.write(msgspec.json.encode(status()))
        writer.close()

    with _socket_path(directory) as path:
        async with await asyncio.start_unix_server(tell, path) as server:
            await server.serve_forever()


def read_status(directory: Path) -> AgentStatus:
    try:
        with _socket_path(directory) as path, socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(10)
            connection.connect(path)
            with connection.makefile("rb") as stream:
                return msgspec.json.decode(stream.read(), type=AgentStatus)
    except (OSError, msgspec.DecodeError) as error:
        raise ZonewatchError(f"no agent answers in {directory}: {error}") from None
