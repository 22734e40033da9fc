"""A cgroup for each host, under one that outweighs the rest of the machine. Version 1 or 2."""

import contextlib
import os
import time
from pathlib import Path

ROOT = Path("/sys/fs/cgroup")
UNIFIED = (ROOT / "cgroup.controllers").exists()
_WEIGHT = 10


def _own():
    """This process's cgroups, by the controllers of each hierarchy."""
    own = {}
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        mount = ROOT / controllers.removeprefix("name=")
        if bool(controllers) != UNIFIED and mount.exists():
            own[controllers] = mount / path.lstrip("/")
    return own


def _make(path):
    if path.exists():
        return path
    if UNIFIED:
        available = (path.parent / "cgroup.controllers").read_text().split()
        (path.parent / "cgroup.subtree_control").write_text(" ".join(f"+{c}" for c in available))
    path.mkdir()
    for name in ("cpuset.cpus", "cpuset.mems"):
        if not UNIFIED and (path / name).exists():
            (path / name).write_text((path.parent / name).read_text())
    return path


def _weigh(path, weight):
    for name, default in (("cpu.shares", 1024), ("cpu.weight", 100)):
        if (path / name).exists():
            (path / name).write_text(str(default * weight))
    return path


class Cgroups:
    def __init__(self, register):
        """`register` is the file that names what `remove_all` must remove."""
        self._register = register

    def __enter__(self):
        self._own = _own()
        # Version 2 lets only the root have both processes and children with controllers.
        self._labs = {
            controllers: (ROOT if UNIFIED else path) / f"zonewatch-lab.{os.getpid()}"
            for controllers, path in self._own.items()
        }
        self._register.write_text("\n".join(map(str, self._labs.values())))
        for path in self._labs.values():
            _weigh(_make(path), _WEIGHT)
        self._cpu = [key for key in self._labs if UNIFIED or "cpu" in key.split(",")]
        for key in self._cpu:
            (_make(self._labs[key] / "observer") / "cgroup.procs").write_text(str(os.getpid()))
        return self

    def __exit__(self, *_):
        for key in self._cpu:
            (self._own[key] / "cgroup.procs").write_text(str(os.getpid()))

    def create(self, name, weight):
        """The new cgroup's folders, by the controllers of each hierarchy."""
        return {key: str(_weigh(_make(path / name), weight)) for key, path in self._labs.items()}


def remove_all(register):
    if not register.exists():
        return
    remaining = register.read_text().splitlines()
    deadline = time.monotonic() + 20
    while remaining := [top for top in remaining if not _remove(top)]:
        if time.monotonic() > deadline:
            print(f"Processes are still running in {remaining[0]}")
            return
        time.sleep(0.05)
    register.unlink()


def _remove(top):
    for folder, _, _ in os.walk(top, topdown=False):
        with contextlib.suppress(OSError):
            os.rmdir(folder)
    return not os.path.exists(top)
