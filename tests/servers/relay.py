"""A TCP relay on loopback that can go silent, as a cut-off server does."""

import contextlib
import socket
import threading

from tests.servers.programs import free_port


class Relay:
    def __init__(self, target_port, dead_ends=0):
        self.dead_ends = dead_ends
        """So many of the next connections lead nowhere, as behind a balancer during a cut."""
        self.port = free_port()
        self.url = f"https://127.0.0.1:{self.port}"
        self._target = ("127.0.0.1", target_port)
        self._listener = socket.create_server(("127.0.0.1", self.port))
        self._sockets = [self._listener]
        self._passing = threading.Event()
        self._passing.set()

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        for one in self._sockets:
            with contextlib.suppress(OSError):
                one.shutdown(socket.SHUT_RDWR)
            one.close()
        self._passing.set()

    def silence(self):
        """Connections stay open and are still accepted, but nothing passes."""
        self._passing.clear()

    def heal(self):
        self._passing.set()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                self._sockets.append(near)
                if self.dead_ends:
                    self.dead_ends -= 1
                    continue
                far = socket.create_connection(self._target)
                self._sockets.append(far)
                for pair in ((near, far), (far, near)):
                    pair[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._copy, args=pair, daemon=True).start()

    def _copy(self, source, sink):
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                self._passing.wait()
                sink.sendall(data)
        self._passing.wait()
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)
