"""What the lab needs of the machine: root, its turn, a tmpfs and cgroups."""

import contextlib
import fcntl
import os
import sys
import time
from pathlib import Path

from tests.lab import cgroups
from tests.lab.commands import run
from tests.lab.layout import RUN, STATE
from tests.servers.programs import program, unavailable

PROGRAMS = (
    *("kube-apiserver", "kubelet", "kube-proxy", "kubectl", "helm", "etcd", "buildah"),
    *("containerd", "ctr", "runc", "ip", "nft", "unshare", "nsenter", "busybox", "debootstrap"),
    *("iptables", "setpriv", "kcat", "java", "go"),
)
CNI_PLUGINS = Path("/usr/lib/cni")


def require():
    if sys.platform != "linux" or os.geteuid() != 0:
        unavailable("The lab", "run it as root, on Linux")
    for name in PROGRAMS:
        program(name)
    if not (CNI_PLUGINS / "ptp").exists():
        unavailable("CNI", "install containernetworking-plugins")
    if (probe := run("unshare", "--net", "--pid", "--fork", "true", check=False)).returncode:
        unavailable("The lab", f"allow new namespaces ({probe.stderr.strip()})")


@contextlib.contextmanager
def lock(name):
    RUN.mkdir(exist_ok=True)
    with open(RUN / name, "w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


@contextlib.contextmanager
def turn(name):
    """One lab at a time, first come first served."""
    queue = RUN / "queue"
    with contextlib.ExitStack() as stack:
        with lock("lock"):
            queue.mkdir(exist_ok=True)
            earlier = list(filter(_is_held, sorted(queue.iterdir())))
            ticket = queue / f"{time.monotonic_ns():020}.{name}.{os.getpid()}"
            fcntl.flock(stack.enter_context(open(ticket, "w")), fcntl.LOCK_EX)
            stack.callback(ticket.unlink, missing_ok=True)
        if earlier:
            print("Waiting for", ", ".join(other.name.split(".")[1] for other in earlier))
        while any(map(_is_held, earlier)):
            time.sleep(0.2)
        yield


def _is_held(ticket):
    """A ticket is void once its process is gone."""
    try:
        with open(ticket) as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            ticket.unlink()
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False


@contextlib.contextmanager
def clean_slate():
    """Hosts die with the lab's process, so a crash leaves only the tmpfs and empty cgroups.

    Yields the file in which to register the cgroups.
    """
    own = RUN / STATE.name
    with contextlib.ExitStack() as stack:
        with lock("lock"):
            for register in RUN.glob(f"{STATE.stem}.*"):
                with open(register) as file, contextlib.suppress(BlockingIOError):
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    _clear(register)
            fcntl.flock(stack.enter_context(open(own, "w")), fcntl.LOCK_EX)
        stack.callback(_clear_own, own)
        STATE.mkdir(mode=0o700)
        run("mount", "-t", "tmpfs", "-o", "mode=700", "zonewatch-lab", STATE)
        yield own


def _clear_own(register):
    with lock("lock"):
        _clear(register)


def _clear(register):
    state = STATE.with_name(register.name)
    if state.is_mount():
        run("umount", "--lazy", state)
    if state.exists():
        state.rmdir()
    cgroups.remove_all(register)
