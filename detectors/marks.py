"""The marks by which others announce planned disruption, as a table."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from zonewatch.config.detection import MARK_KINDS, MaintenanceSettings
from zonewatch.detectors.conditions import seconds_of
from zonewatch.detectors.objects import KubeEvent, Node

OWN_CORDON = "zonewatch.io/cordoned"
"""The drain action's cordon is the effect of a fault, and must not hide it."""
_CORDON_TAINT = "node.kubernetes.io/unschedulable"
_AWS = "AWS Node Termination Handler"


@dataclass(frozen=True, slots=True)
class Mark:
    planned_by: str
    kind: str
    key: str
    values: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.kind} {self.key}"

    def accepts(self, value: str | None) -> bool:
        return not self.values or value in self.values

    def evidence(self) -> dict[str, Any]:
        return {"source": "mark", "kind": self.kind, "key": self.key}


def _each(planned_by: str, kind: str, *keys: str) -> list[Mark]:
    return [Mark(planned_by, kind, key) for key in keys]


NODE_MAINTENANCE = Mark("medik8s", "object", "NodeMaintenance")
SHUTTING_DOWN = Mark("graceful node shutdown", "status", "node is shutting down")
DELETING = Mark("node deletion", "field", "metadata.deletionTimestamp")
CORDON = Mark("cordon", "field", "spec.unschedulable")

BUILT_IN: tuple[Mark, ...] = (
    Mark("zonewatch drill", "annotation", "zonewatch.io/drill"),
    Mark("cluster-autoscaler", "taint", "ToBeDeletedByClusterAutoscaler"),
    Mark("cluster-autoscaler", "event", "ScaleDown"),
    *_each("Karpenter", "taint", "karpenter.sh/disrupted", "karpenter.sh/disruption"),
    Mark("Karpenter", "event", "DisruptionTerminating"),
    Mark("kured", "annotation", "weave.works/kured-reboot-in-progress"),
    Mark(_AWS, "taint", "aws-node-termination-handler/spot-itn"),
    Mark(_AWS, "taint", "aws-node-termination-handler/scheduled-maintenance"),
    Mark(_AWS, "taint", "aws-node-termination-handler/asg-lifecycle-termination"),
    *_each(_AWS, "event", "SpotInterruption", "ScheduledEvent"),
    Mark("GKE", "taint", "cloud.google.com/impending-node-termination"),
    Mark("GKE", "label", "cloud.google.com/active-node-maintenance", ("ONGOING",)),
    Mark("AKS", "condition", "VMEventScheduled"),
    *_each("AKS", "event", "FreezeScheduled", "RebootScheduled", "RedeployScheduled"),
    *_each("AKS", "event", "TerminateScheduled", "PreemptScheduled"),
    Mark(
        "OpenShift",
        "annotation",
        "machineconfiguration.openshift.io/state",
        ("Working", "Rebooting"),
    ),
    Mark("medik8s", "taint", "medik8s.io/drain"),
    Mark("medik8s", "event", "BeginMaintenance"),
    NODE_MAINTENANCE,
    SHUTTING_DOWN,
    Mark(SHUTTING_DOWN.planned_by, "condition", "GracefulNodeShutdownInProgress"),
    Mark(SHUTTING_DOWN.planned_by, "event", "Shutdown"),
    *_each("Kubernetes", "condition", "MaintenancePlanned", "MaintenanceInProgress"),
    *_each("Kubernetes", "condition", "DrainInProgress", "Drained"),
    DELETING,
    CORDON,
)
"""The most telling first: nearly every tool also cordons."""

_CANCELS = {"ScaleDownFailed": "ScaleDown", "RemovedMaintenance": "BeginMaintenance"}
RESTARTS = {"Rebooted": "reboot", "Starting": "kubelet-restart"}
"""Events that tell afterwards why a node was away, and that what Events announced is over."""


class MarkTable:
    def __init__(self, settings: MaintenanceSettings) -> None:
        configured = [
            Mark(entry.planned_by, kind, key, entry.values)
            for entry in settings.marks
            for kind in MARK_KINDS
            if (key := getattr(entry, kind))
        ]
        self._rank: dict[Mark, int] = {}
        self._by_kind: dict[str, dict[str, list[Mark]]] = {kind: {} for kind in MARK_KINDS}
        for mark in dict.fromkeys((*configured, *BUILT_IN)):
            self._rank[mark] = len(self._rank)
            self._by_kind.setdefault(mark.kind, {}).setdefault(mark.key, []).append(mark)

    def most_telling(self, marks: Iterable[Mark]) -> Mark | None:
        return min(marks, key=self._rank.__getitem__, default=None)

    def on_node(self, node: Node) -> dict[Mark, float | None]:
        """Each mark that the Node bears, and when it was set if the Node tells."""
        found: dict[Mark, float | None] = {}
        meta = node.metadata
        for kind, entries in (("annotation", meta.annotations), ("label", meta.labels)):
            for key, marks in self._by_kind[kind].items():
                if entries and key in entries:
                    found.update((mark, None) for mark in marks if mark.accepts(entries[key]))
        cordoned_at = None
        for taint in node.spec.taints or ():
            if taint.key == _CORDON_TAINT:
                cordoned_at = seconds_of(taint.time_added)
            for mark in self._by_kind["taint"].get(taint.key, ()):
                if mark.accepts(taint.value):
                    found[mark] = seconds_of(taint.time_added)
        for condition in node.status.conditions or ():
            if condition.status == "True":
                for mark in self._by_kind["condition"].get(condition.type, ()):
                    found[mark] = seconds_of(condition.last_transition_time)
            elif condition.type == "Ready" and SHUTTING_DOWN.key in (condition.message or ""):
                found[SHUTTING_DOWN] = seconds_of(condition.last_transition_time)
        if meta.deletion_timestamp:
            found[DELETING] = seconds_of(meta.deletion_timestamp)
        if node.spec.unschedulable and OWN_CORDON not in (meta.annotations or ()):
            found[CORDON] = cordoned_at
        return found

    def apply_event(self, marks: dict[Mark, float], event: KubeEvent, when: float) -> bool:
        """Add to `marks` what the Event announces, or take out what it ends. False if neither."""
        reason = event.reason or ""
        announcing = self._by_kind["event"]
        if reason in RESTARTS:
            ended = [mark for mark in marks if mark.kind == "event"]
        elif reason in _CANCELS:
            ended = announcing[_CANCELS[reason]]
        elif reason == "Shutdown" and "cancel" in (event.message or "").lower():
            ended = announcing[reason]
        elif reason in announcing:
            marks[announcing[reason][0]] = when
            return True
        else:
            return False
        for mark in ended:
            marks.pop(mark, None)
        return True


def event_time(event: KubeEvent) -> float | None:
    return seconds_of(event.last_timestamp or event.event_time or event.metadata.creation_timestamp)


def is_about_node(event: KubeEvent) -> bool:
    """kube-proxy also says `Starting` of its Node, and that is no restart of the kubelet."""
    if event.reason == "Starting" and "kubelet" not in (event.message or "").lower():
        return False
    return event.involved_object.kind == "Node"
