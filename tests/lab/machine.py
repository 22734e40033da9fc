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
def turn(name):
    """One lab at a time, first come first served. A ticket is void once its process is gone."""
    queue = RUN / "queue"
    queue.mkdir(parents=True, exist_ok=True)
    with open(RUN / "lock", "w") as lock, contextlib.ExitStack() as stack:
        fcntl.flock(lock, fcntl.LOCK_EX)
        earlier = sorted(queue.iterdir())
        ticket = queue / f"{time.monotonic_ns():020}.{name}.{os.getpid()}"
        fcntl.flock(stack.enter_context(open(ticket, "w")), fcntl.LOCK_EX)
        stack.callback(ticket.unlink, missing_ok=True)
        fcntl.flock(lock, fcntl.LOCK_UN)
        if earlier:
            print("Waiting for", ", ".join(other.name.split(".")[1] for other in earlier))
        for other in earlier:
            with contextlib.suppress(FileNotFoundError), open(other) as held:
                fcntl.flock(held, fcntl.LOCK_SH)
                other.unlink()
        yield


@contextlib.contextmanager
def clean_slate():
    """Hosts die with the lab's process, so a crash leaves only the tmpfs and empty cgroups."""
    _clear()
    try:
        STATE.mkdir(mode=0o700)
        run("mount", "-t", "tmpfs", "-o", "mode=700", "zonewatch-lab", STATE)
        yield
    finally:
        _clear()


def _clear():
    cgroups.remove_all()
    if STATE.is_mount():
        run("umount", "--lazy", STATE)
    if STATE.exists():
        STATE.rmdir()
