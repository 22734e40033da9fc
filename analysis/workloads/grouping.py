"""Pods gathered into workloads, and what several workloads make together."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from zonewatch.analysis.workloads.inventory import Inventory, Owner
from zonewatch.analysis.workloads.pods import PodSummary
from zonewatch.gate.declaration import Declaration, majority
from zonewatch.kube.objects.selectors import Selector, selects

WorkloadKey = tuple[str, str, str]
Basis = Literal["declared", "named", "known", "assumed"]


@dataclass(slots=True, eq=False)
class Workload:
    kind: str
    """A standalone or static pod is a workload of kind `Pod`."""
    namespace: str
    name: str
    owner: Owner | None = None
    pods: list[PodSummary] = field(default_factory=list)
    """All that have not finished, also those being deleted."""
    quorum: "WorkloadQuorum | None" = None

    @property
    def ref(self) -> str:
        return f"{self.kind}/{self.namespace}/{self.name}"

    @property
    def staying(self) -> list[PodSummary]:
        return [pod for pod in self.pods if not pod.deleted_at]

    @property
    def current(self) -> list[PodSummary]:
        """A pod with an identity keeps its place until it is gone; others are replaced at once."""
        return [pod for pod in self.pods if not pod.deleted_at or pod.keeps_identity]

    @property
    def replicas(self) -> int:
        wanted = self.owner.replicas if self.owner else None
        return len(self.current) if wanted is None else wanted

    @property
    def is_replicated(self) -> bool:
        return self.replicas > 1 and self.kind != "Job" and not self.follows_nodes

    @property
    def samples(self) -> list[PodSummary]:
        """One of its pods and its template, as far as they are known."""
        template = self.owner.template if self.owner else None
        return [*(self.staying or self.pods)[:1], *([template] if template else [])]

    @property
    def notes(self) -> list[dict[str, str]]:
        return [*([self.owner.notes] if self.owner else []), *(pod.notes for pod in self.samples)]

    @property
    def follows_nodes(self) -> bool:
        return self.kind == "DaemonSet" or any(pod.bound_to_node for pod in self.pods[:1])


@dataclass(eq=False)
class Group:
    """Workloads that stand in for each other, such as a StatefulSet in each zone. Most have one."""

    workloads: list[Workload]
    replicates: bool
    """The application keeps its own copies, so each pod may be tied to its zone."""

    @cached_property
    def pods(self) -> list[PodSummary]:
        return [pod for workload in self.workloads for pod in workload.pods]

    @cached_property
    def placed(self) -> list[PodSummary]:
        return [pod for workload in self.workloads for pod in workload.current if pod.node]


@dataclass(eq=False)
class WorkloadQuorum:
    basis: Basis
    workloads: list[Workload]
    declaration: Declaration | None = None
    voters: Selector | None = None
    """Where given, only these of the workloads' pods are members."""

    @property
    def ref(self) -> str:
        return self.workloads[0].ref

    @cached_property
    def size(self) -> int:
        if self.declaration:
            return self.declaration.size
        return sum(expected_of(one, len(self._voting(one.current))) for one in self.workloads)

    @property
    def majority(self) -> int:
        return majority(self.size)

    @cached_property
    def members(self) -> list[PodSummary]:
        return [pod for workload in self.workloads for pod in self._voting(workload.pods)]

    @cached_property
    def placed(self) -> list[PodSummary]:
        return [pod for one in self.workloads for pod in self._voting(one.current) if pod.node]

    def _voting(self, pods: list[PodSummary]) -> list[PodSummary]:
        return [pod for pod in pods if not self.voters or selects(self.voters, pod.labels)]


def expected_of(workload: Workload, selected: int) -> int:
    """How many pods a selector should find, if it finds so many of the current ones."""
    return workload.replicas if selected >= len(workload.current) else selected


def group_workloads(inventory: Inventory) -> dict[WorkloadKey, Workload]:
    workloads = {
        key: Workload(*key, owner)
        for key, owner in inventory.owners.items()
        if not (key[0] == "ReplicaSet" and (owner.owner or not owner.replicas))
    }
    for pod in inventory.pods.values():
        if not pod.finished and not (pod.hook and pod.owner is None):
            key = workload_key(pod, inventory)
            if key not in workloads:
                workloads[key] = Workload(*key)
            workloads[key].pods.append(pod)
    return dict(sorted(workloads.items(), key=lambda item: (*item[0][1:], item[0][0])))


def workload_key(pod: PodSummary, inventory: Inventory) -> WorkloadKey:
    if pod.owner is None or pod.owner[0] == "Node":
        return "Pod", pod.namespace, pod.name
    kind, name = pod.owner
    if kind == "ReplicaSet":
        stem, _, suffix = name.rpartition("-")
        deployment = ("Deployment", pod.namespace, stem)
        if (known := inventory.owners.get((kind, pod.namespace, name))) is not None:
            kind, name = known.owner or (kind, name)
        elif pod.labels.get("pod-template-hash") == suffix or deployment in inventory.owners:
            return deployment
    return kind, pod.namespace, name
