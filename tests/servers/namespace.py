"""Network namespaces for the calling thread, and for the threads and programs that it starts."""

import contextlib
import ctypes
import subprocess

from tests.servers.programs import program

OWN = "/proc/thread-self/ns/net"
_CLONE_NEWNET = 0x40000000
_libc = ctypes.CDLL(None, use_errno=True)


@contextlib.contextmanager
def only_loopback():
    """A new namespace with no uplink. Without the right to make one, PermissionError."""
    with open(OWN) as before:
        if _libc.unshare(_CLONE_NEWNET):
            raise OSError(ctypes.get_errno(), "cannot make a network namespace")
        try:
            subprocess.run([program("ip"), "link", "set", "lo", "up"], check=True)
            yield
        finally:
            if _libc.setns(before.fileno(), _CLONE_NEWNET):
                raise OSError(ctypes.get_errno(), "cannot leave the network namespace")
