"""The UDP packets: a header, a body, and a tag over both.

A later version may add kinds, reachabilities, flags and bytes at a body's end. It changes nothing
that is here, so every version reads every other.
"""

import struct
from collections.abc import Collection, Mapping, Sequence
from enum import IntEnum
from typing import Literal

from msgspec import Struct

from zonewatch.agent.protocol.keys import TAG_SIZE, Keyring, sign
from zonewatch.detectors.mesh.report import WINDOW, PathQuality, Reachability

MAGIC = b"zw"
VERSION = 1
LARGEST = 1200
"""Fits in one frame of any overlay network."""

Drop = Literal["forged", "replayed", "oversized", "garbled"]
DROPS: tuple[Drop, ...] = ("forged", "replayed", "oversized", "garbled")
_BY_CODE: tuple[Reachability, ...] = ("answers", "deaf", "silent", "mute", "left", "never")

_HEADER = struct.Struct("!2sBBQQQQ")
_PROBE = struct.Struct("!QQB")
_METERING = struct.Struct("!HI")
_REPORT = struct.Struct("!BB4I")
_ENTRY = struct.Struct("!QB")
_DETAILS = struct.Struct("!12sB")
"""A bit for each entry whose peer has vanished, and the number of paths that follow."""
_PATH = struct.Struct("!BBI3H")
_LARGEST_FIGURE = 2**16 - 1
_WAY_BACK = 0x80
"""Shares a byte with a path's number of probes."""
_RECEIPT = struct.Struct("!QIB")

_MOST_PATHS = 20
"""What fits beside the entries of `MOST_PEERS` peers."""


class Kind(IntEnum):
    PING = 1
    PONG = 2
    GOODBYE = 3
    REPORT = 4
    RECEIPT = 5
    RELAY = 6


class Dropped(Exception):
    def __init__(self, why: Drop) -> None:
        self.why = why


class Packet(Struct, frozen=True, gc=False):
    kind: int
    sender: int
    target: int
    session: int
    """Random, for one run of the sender."""
    stamp: int
    """Rises with each packet of a session. Only its sender reads it as a time."""
    body: bytes

    def seal(self, key: bytes, version: int = VERSION) -> bytes:
        fields = self.kind, self.sender, self.target, self.session, self.stamp
        content = _HEADER.pack(MAGIC, version, *fields) + self.body
        return content + sign(key, content)


def unseal(data: bytes, keys: Keyring) -> tuple[Packet, bytes]:
    """The packet and the key that signed it. Nothing but the magic is read before that is known."""
    if len(data) > LARGEST:
        raise Dropped("oversized")
    if len(data) < _HEADER.size + TAG_SIZE or not data.startswith(MAGIC):
        raise Dropped("garbled")
    key = keys.key_of(data[:-TAG_SIZE], data[-TAG_SIZE:])
    if key is None:
        raise Dropped("forged")
    _, _, kind, sender, target, session, stamp = _HEADER.unpack_from(data)
    return Packet(kind, sender, target, session, stamp, data[_HEADER.size : -TAG_SIZE]), key


def _fields(layout: struct.Struct, body: bytes, offset: int = 0) -> tuple[int, ...]:
    if len(body) < offset + layout.size:
        raise Dropped("garbled")
    return layout.unpack_from(body, offset)


class Metering(Struct, frozen=True, gc=False):
    """What a probe says so that its receiver can measure the path."""

    number: int
    """Of the sender's latest regular probe to this receiver."""
    regular: bool
    """This is that probe."""
    held_us: int
    """From the echoed packet's arrival at the sender until this one left."""


class Probe(Struct, frozen=True, gc=False):
    """The body of a ping, a pong and a goodbye."""

    echo_session: int
    echo_stamp: int
    """Of the last packet from the other end, which can thus tell that this one is fresh."""
    lost: bool = False
    """The sender no longer hears the other end."""
    metering: Metering | None = None

    def pack(self) -> bytes:
        if (metering := self.metering) is None:
            return _PROBE.pack(self.echo_session, self.echo_stamp, self.lost)
        flags = self.lost | 2 | metering.regular << 2
        head = _PROBE.pack(self.echo_session, self.echo_stamp, flags)
        return head + _METERING.pack(metering.number, min(metering.held_us, 2**32 - 1))

    @classmethod
    def unpack(cls, body: bytes) -> "Probe":
        session, stamp, flags = _fields(_PROBE, body)
        if not flags & 2:
            return cls(session, stamp, bool(flags & 1))
        number, held_us = _fields(_METERING, body, _PROBE.size)
        return cls(session, stamp, bool(flags & 1), Metering(number, bool(flags & 4), held_us))


class Statement(Struct, frozen=True, gc=False):
    """The body of a report."""

    peers: Sequence[tuple[int, Reachability]]
    drops: Sequence[int] = (0, 0, 0, 0)
    leaving: bool = False
    relayed: bool = False
    vanished: Collection[int] = frozenset()
    paths: Mapping[int, PathQuality] = {}

    def pack(self) -> bytes:
        details = self._pack_details() if self.vanished or self.paths else b""
        flags = self.leaving | self.relayed << 1 | bool(details) << 2
        head = _REPORT.pack(flags, len(self.peers), *(min(n, 2**32 - 1) for n in self.drops))
        entries = b"".join([_ENTRY.pack(n, _BY_CODE.index(said)) for n, said in self.peers])
        return head + entries + details

    def _pack_details(self) -> bytes:
        places = {peer: place for place, (peer, _) in enumerate(self.peers)}
        vanished = sum(1 << places[peer] for peer in self.vanished)
        paths = [_pack_path(places[peer], path) for peer, path in self.paths.items()][:_MOST_PATHS]
        return _DETAILS.pack(vanished.to_bytes(12), len(paths)) + b"".join(paths)

    @classmethod
    def unpack(cls, body: bytes) -> "Statement":
        flags, count, *drops = _fields(_REPORT, body)
        end = _REPORT.size + count * _ENTRY.size
        if len(body) < end:
            raise Dropped("garbled")
        entries = list(_ENTRY.iter_unpack(body[_REPORT.size : end]))
        peers = [(peer, _BY_CODE[code]) for peer, code in entries if code < len(_BY_CODE)]
        known = {at: peer for at, (peer, code) in enumerate(entries) if code < len(_BY_CODE)}
        details = _unpack_details(body[end:], known) if flags & 4 else ()
        return cls(peers, drops, bool(flags & 1), bool(flags & 2), *details)


def _pack_path(place: int, path: PathQuality) -> bytes:
    return _PATH.pack(
        place,
        path.probes + _WAY_BACK * path.slow_on_the_way_back,
        path.lost,
        min(round(path.usual_loss * 1e5), _LARGEST_FIGURE),
        min(round(path.round_trip * 1e4), _LARGEST_FIGURE),
        min(round(path.usual_round_trip * 1e4), _LARGEST_FIGURE),
    )


def _unpack_details(
    data: bytes, peers: Mapping[int, int]
) -> tuple[frozenset[int], dict[int, PathQuality]]:
    """`peers` are by the places of their entries."""
    if len(data) < _DETAILS.size:
        raise Dropped("garbled")
    bits, count = _DETAILS.unpack_from(data)
    end = _DETAILS.size + count * _PATH.size
    if len(data) < end:
        raise Dropped("garbled")
    vanished = int.from_bytes(bits)
    paths = {}
    for place, byte, lost, loss, trip, usual in _PATH.iter_unpack(data[_DETAILS.size : end]):
        back, probes = divmod(byte, _WAY_BACK)
        if place in peers and probes <= WINDOW:
            figures = loss / 1e5, trip / 1e4, usual / 1e4
            paths[peers[place]] = PathQuality(probes, lost, *figures, bool(back))
    return frozenset(peer for place, peer in peers.items() if vanished >> place & 1), paths


class Receipt(Struct, frozen=True, gc=False):
    """The body of a replica's answer to a report. Smaller than the smallest report."""

    digest: int
    """Of what this replica would tell the agent to probe. 0 while it does not know."""
    heartbeat_ms: int
    leading: bool
    stranger: bool
    """The report was not taken: this session has to join first."""

    def pack(self) -> bytes:
        return _RECEIPT.pack(self.digest, self.heartbeat_ms, self.leading | self.stranger << 1)

    @classmethod
    def unpack(cls, body: bytes) -> "Receipt":
        digest, heartbeat_ms, flags = _fields(_RECEIPT, body)
        return cls(digest, heartbeat_ms, bool(flags & 1), bool(flags & 2))
