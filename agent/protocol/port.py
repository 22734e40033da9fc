"""A UDP socket that passes on authentic packets, and counts the rest."""

import asyncio
import socket
import struct
import sys
import time
from collections import Counter
from collections.abc import Callable

from zonewatch.agent.protocol.keys import Keyring
from zonewatch.agent.protocol.packets import LARGEST, Drop, Dropped, Packet, unseal
from zonewatch.config.errors import ZonewatchError

Source = tuple[str, int]
Receiver = Callable[[Packet, bytes, Source], None]
"""Takes a packet, the key that signed it, and where it came from. It may raise Dropped."""

_BATCH = 256
_SO_TIMESTAMP = 29
_TIMEVAL = struct.Struct("@ll")


def family_of(address: str) -> socket.AddressFamily:
    return socket.AF_INET6 if ":" in address else socket.AF_INET


def any_address(like: object) -> str:
    return "::" if ":" in str(like) else "0.0.0.0"


class Port:
    def __init__(
        self, address: str, number: int, keys: Keyring, receive: Receiver, buffer: int = 0
    ) -> None:
        self.drops: Counter[Drop] = Counter()
        self.waited = 0.0
        """How long the packet that is being passed on had lain in the kernel's queue."""
        self._keys, self._receive = keys, receive
        self._socket = socket.socket(family_of(address), socket.SOCK_DGRAM)
        self._socket.setblocking(False)
        if sys.platform == "linux":
            self._socket.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMP, 1)
        if buffer:
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, buffer)
        try:
            self._socket.bind((address, number))
        except OSError as error:
            self._socket.close()
            raise ZonewatchError(
                f"cannot listen on UDP port {number} of {address}: {error.strerror}"
            ) from None
        asyncio.get_running_loop().add_reader(self._socket, self._read)

    def send(self, data: bytes, to: Source) -> None:
        """A packet that cannot leave is a packet lost, which every sender is ready for."""
        try:
            self._socket.sendto(data, to)
        except OSError:
            return

    def close(self) -> None:
        asyncio.get_running_loop().remove_reader(self._socket)
        self._socket.close()

    def _read(self) -> None:
        for _ in range(_BATCH):
            try:
                data, notes, _, source = self._socket.recvmsg(LARGEST + 1, 64)
                for _, _, arrival in notes:
                    seconds, microseconds = _TIMEVAL.unpack(arrival)
                    self.waited = max(time.time() - seconds - microseconds / 1e6, 0)
                self._receive(*unseal(data, self._keys), source[:2])
            except Dropped as dropped:
                self.drops[dropped.why] += 1
            except OSError:
                return
