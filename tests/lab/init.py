"""Process 1 of a host: mounts its private folders, then keeps its services running.

It reads orders from standard input, one JSON object a line, and ends when that closes. The kernel
then ends every process of the host, so none outlives the lab. Uses the standard library alone.
"""

import ctypes
import json
import os
import select
import signal
import socket
import subprocess
import sys
import time
import uuid
from pathlib import Path

BIND, RECURSIVE, SHARED = 1 << 12, 1 << 14, 1 << 20
RESTART_DELAY = 1.0
# A kubelet would write these for the whole machine. It is shown plain files instead.
KERNEL_SETTINGS = {
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "kernel/keys/root_maxkeys": 1000000,
    "kernel/keys/root_maxbytes": 25000000,
    "kernel/random/boot_id": uuid.uuid4(),
}
libc = ctypes.CDLL(None, use_errno=True)


def mount(source, target, kind="", flags=0, options=""):
    source, target, kind, options = map(os.fsencode, (source, target, kind, options))
    if libc.mount(source, target, kind, ctypes.c_ulong(flags), options):
        raise OSError(ctypes.get_errno(), f"cannot mount {target}")


def mount_cgroups(hierarchies):
    root = Path("/sys/fs/cgroup")
    if hierarchies == [""]:
        mount("cgroup2", root, "cgroup2")
        (root / "init").mkdir()
        for process in (root / "cgroup.procs").read_text().split():
            (root / "init/cgroup.procs").write_text(process)
        available = (root / "cgroup.controllers").read_text().split()
        (root / "cgroup.subtree_control").write_text(" ".join(f"+{name}" for name in available))
        return
    mount("tmpfs", root, "tmpfs")
    for controllers in hierarchies:
        folder = root / controllers.removeprefix("name=")
        folder.mkdir()
        named = controllers.startswith("name=")
        mount("cgroup", folder, "cgroup", options=f"none,{controllers}" if named else controllers)
        for alias in controllers.split(",") if "," in controllers else ():
            (root / alias).symlink_to(folder)


def boot(host):
    for folder in host["cgroups"].values():
        Path(folder, "cgroup.procs").write_text("0")
    if libc.unshare(0x02000000):  # CLONE_NEWCGROUP: the host's cgroup becomes its root
        raise OSError(ctypes.get_errno(), "cannot make a cgroup namespace")
    socket.sethostname(host["name"])
    mount(host["disk"] + "/lib", "/var/lib", flags=BIND)
    mount(host["logs"], "/var/log", flags=BIND)
    mount("tmpfs", "/run", "tmpfs")
    mount("sysfs", "/sys", "sysfs")
    mount_cgroups(list(host["cgroups"]))
    for name, value in KERNEL_SETTINGS.items():
        stand_in = Path("/run", name.replace("/", "."))
        stand_in.write_text(f"{value}\n")
        mount(stand_in, f"/proc/sys/{name}", flags=BIND)
    mount("", "/", flags=SHARED | RECURSIVE)


def supervise():
    wanted, running, not_before, unread = {}, {}, {}, b""
    while True:
        if select.select([0], [], [], 0.2)[0]:
            if not (chunk := os.read(0, 1 << 16)):
                return
            *orders, unread = (unread + chunk).split(b"\n")
            for order in map(json.loads, orders):
                name = order["service"]
                if "command" in order:
                    wanted[name] = order["command"]
                    continue
                wanted.pop(name, None)
                if name in running:
                    os.kill(running[name].pid, signal.SIGKILL)
        for process in reap():
            for name in [name for name in running if running[name].pid == process]:
                running.pop(name).returncode = 0
                not_before[name] = time.monotonic() + RESTART_DELAY
                print(f"{time.strftime('%T')} {name} ended", flush=True)
        for name in wanted.keys() - running.keys():
            if time.monotonic() >= not_before.get(name, 0):
                with open(f"/var/log/{name}.log", "ab") as log:
                    running[name] = subprocess.Popen(
                        wanted[name], stdin=subprocess.DEVNULL, stdout=log, stderr=log
                    )


def reap():
    try:
        while process := os.waitpid(-1, os.WNOHANG)[0]:
            yield process
    except ChildProcessError:
        return


if __name__ == "__main__":
    assert os.getpid() == 1, "this must be the first process of new namespaces"
    boot(json.loads(sys.argv[1]))
    Path(json.loads(sys.argv[1])["disk"], "booted").touch()
    supervise()
