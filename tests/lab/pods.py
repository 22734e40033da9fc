"""Pods as the API shows them, and their logs as the hosts' disks do."""

import contextlib
import os
import threading
from dataclasses import dataclass, field
from datetime import datetime

from tests.lab import layout


@dataclass(frozen=True)
class Pod:
    name: str
    namespace: str
    node: str | None
    address: str | None
    phase: str
    ready: bool
    """Ready, and not being deleted."""
    deleting: bool
    restarts: int
    raw: dict = field(repr=False, compare=False)

    @property
    def zone(self):
        return self.node and layout.zone_of(self.node)

    @classmethod
    def of(cls, raw):
        metadata, status = raw["metadata"], raw["status"]
        deleting = "deletionTimestamp" in metadata
        conditions = {each["type"]: each["status"] for each in status.get("conditions", [])}
        return cls(
            name=metadata["name"],
            namespace=metadata["namespace"],
            node=raw["spec"].get("nodeName"),
            address=status.get("podIP"),
            phase=status.get("phase"),
            ready=conditions.get("Ready") == "True" and not deleting,
            deleting=deleting,
            restarts=sum(each["restartCount"] for each in status.get("containerStatuses", [])),
            raw=raw,
        )


@dataclass(frozen=True, order=True)
class LogLine:
    time: float
    pod: str
    node: str
    container: str
    run: str
    """One start of one container: the pod's UID and the restart count."""
    text: str


class PodLogs:
    """Links each container's log into one folder, before a kubelet can delete it."""

    def __init__(self, logs):
        self._hosts, self._kept = logs / "hosts", logs / "pods"
        self._kept.mkdir()
        self._closed = threading.Event()
        threading.Thread(target=self._keep_linking, daemon=True).start()

    def close(self):
        self._closed.set()
        self._link()

    def _keep_linking(self):
        while not self._closed.wait(0.5):
            self._link()

    def _link(self):
        with contextlib.suppress(FileNotFoundError):
            for log in self._hosts.glob("*/pods/*/*/*.log"):
                node, _, folder, container, file = log.relative_to(self._hosts).parts
                namespace, pod, uid = folder.split("_")
                name = f"{namespace}_{pod}_{container}_{node}_{uid[:8]}-{file}"
                with contextlib.suppress(FileExistsError, FileNotFoundError):
                    os.link(log, self._kept / name)

    def read(self, pod, namespace, container, containing=""):
        self._link()
        lines = []
        for log in self._kept.glob(f"{namespace}_{pod}_{container}_*.log"):
            source = log.stem.split("_")
            whole_lines = log.read_text(errors="replace").split("\n")[:-1]
            wanted = (line.split(" ", 3) for line in whole_lines if containing in line)
            for stamp, _, _, text in wanted:
                moment = datetime.fromisoformat(stamp).timestamp()
                lines.append(LogLine(moment, source[1], source[3], source[2], source[4], text))
        return sorted(lines, key=lambda line: line.time)
