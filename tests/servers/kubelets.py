"""Stand-in kubelets: they register real Nodes and renew real Leases, and run no containers."""

import contextlib
import random
import threading
import time
import uuid
from dataclasses import dataclass
from datetime import UTC, datetime

from tests.servers.api_client import Refused

NODES = "/api/v1/nodes"
LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases"
ZONE_LABEL = "topology.kubernetes.io/zone"
CAPACITY = {"cpu": "4", "memory": "16Gi", "pods": "110"}


def timestamp(precision="seconds"):
    return datetime.now(UTC).isoformat(timespec=precision).replace("+00:00", "Z")


@dataclass
class Kubelet:
    name: str
    zone: str | None
    lease_seconds: int
    due: float
    silent: bool = False
    must_report: bool = False


class Kubelets:
    """Each renews four times in a Lease's duration, as a real kubelet does.

    With `run_pods`, pods bound to a node that is not silent turn Running and Ready, and their
    deletion is finished.
    """

    def __init__(self, api, lease_seconds=8, run_pods=False):
        self.api = api
        self.lease_seconds = lease_seconds
        self.run_pods = run_pods
        self._kubelets = {}
        self._random = random.Random(1)
        self._lock = threading.RLock()
        self._stopping = threading.Event()
        self._threads = [
            threading.Thread(target=self._repeat, args=work, daemon=True)
            for work in ((self._renew_due, 0.02), (self._tend_pods, 0.2))
        ]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self._stopping.set()
        for thread in self._threads:
            thread.join()

    def add_zones(self, **sizes):
        """`add_zones(a=2, c=1)` adds the nodes a-1, a-2 and c-1."""
        return [
            self.add(f"{zone}-{number}", zone)
            for zone, size in sizes.items()
            for number in range(1, size + 1)
        ]

    def add(self, name, zone=None, *, labels=None, spec=None, address="127.0.0.1"):
        own = {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux"}
        if zone:
            own[ZONE_LABEL] = zone
        status = {
            "capacity": CAPACITY,
            "allocatable": CAPACITY,
            "conditions": [_condition("Ready", "True", "KubeletReady")],
            "addresses": [{"type": "InternalIP", "address": address}],
            "nodeInfo": {"bootID": str(uuid.uuid4()), "operatingSystem": "linux"},
        }
        metadata = {"name": name, "labels": own | (labels or {})}
        self.api.create(NODES, {"metadata": metadata, "spec": spec or {}, "status": status})
        due = time.monotonic() + self._random.uniform(0, self.lease_seconds / 4)
        kubelet = Kubelet(name, zone, self.lease_seconds, due)
        self._renew(kubelet)
        self._kubelets[name] = kubelet
        return name

    def remove(self, *names):
        """Delete these nodes or zones, and leave their Leases behind."""
        with self._lock:
            for kubelet in self._named(names):
                del self._kubelets[kubelet.name]
                self.api.delete(f"{NODES}/{kubelet.name}")

    def silence(self, *names):
        """Silence these nodes or zones, or all. Once it returns, they write nothing more."""
        with self._lock:
            for kubelet in self._named(names):
                kubelet.silent = True

    def heal(self, *names):
        """These nodes or zones, or all, renew again and report Ready."""
        with self._lock:
            for kubelet in self._named(names):
                if kubelet.silent:
                    kubelet.silent, kubelet.must_report = False, True

    def mark_unknown(self, *names):
        """What the controller manager writes after its grace period, without the wait."""
        for kubelet in self._named(names):
            self.set_condition(kubelet.name, "Ready", "Unknown", "NodeStatusUnknown")

    def set_condition(self, name, kind, status, reason="", message=""):
        body = {"status": {"conditions": [_condition(kind, status, reason, message)]}}
        self.api.patch(f"{NODES}/{name}/status", body, "strategic")

    def _named(self, names):
        everyone = list(self._kubelets.values())
        found = [one for one in everyone if not names or one.name in names or one.zone in names]
        assert found or not names, f"no node or zone is called {names}"
        return found

    def _repeat(self, work, pause):
        while not self._stopping.wait(pause):
            work()

    def _renew_due(self):
        for kubelet in self._named(()):
            if kubelet.due > time.monotonic() or self._stopping.is_set():
                continue
            period = kubelet.lease_seconds / 4
            kubelet.due = max(kubelet.due + period, time.monotonic() + period / 2)
            # Tests kill the API server and delete Nodes; a kubelet just tries again.
            with self._lock, contextlib.suppress(Refused):
                if kubelet.silent or kubelet.name not in self._kubelets:
                    continue
                self._renew(kubelet)
                if kubelet.must_report:
                    self.set_condition(kubelet.name, "Ready", "True", "KubeletReady")
                    kubelet.must_report = False

    def _renew(self, kubelet):
        spec = {
            "holderIdentity": kubelet.name,
            "leaseDurationSeconds": kubelet.lease_seconds,
            "renewTime": timestamp("microseconds"),
        }
        try:
            self.api.patch(f"{LEASES}/{kubelet.name}", {"spec": spec})
        except Refused as error:
            if error.status != 404:
                raise
            self.api.create(LEASES, {"metadata": {"name": kubelet.name}, "spec": spec})

    def _tend_pods(self):
        if not self.run_pods:
            return
        with contextlib.suppress(Refused):
            for pod in self.api.items("/api/v1/pods"):
                with self._lock, contextlib.suppress(Refused):
                    kubelet = self._kubelets.get(pod["spec"].get("nodeName"))
                    if kubelet and not kubelet.silent:
                        self._tend(pod)

    def _tend(self, pod):
        metadata = pod["metadata"]
        path = f"/api/v1/namespaces/{metadata['namespace']}/pods/{metadata['name']}"
        if "deletionTimestamp" in metadata:
            same = {"uid": metadata["uid"]}
            self.api.delete(path, {"gracePeriodSeconds": 0, "preconditions": same})
        elif pod["status"].get("phase") == "Pending":
            kinds = ("PodScheduled", "Initialized", "ContainersReady", "Ready")
            conditions = [
                {"type": kind, "status": "True", "lastTransitionTime": timestamp()}
                for kind in kinds
            ]
            status = {"phase": "Running", "startTime": timestamp(), "conditions": conditions}
            self.api.patch(f"{path}/status", {"status": status})


def _condition(kind, status, reason, message=""):
    times = {"lastHeartbeatTime": timestamp(), "lastTransitionTime": timestamp()}
    return {"type": kind, "status": status, "reason": reason, "message": message, **times}
