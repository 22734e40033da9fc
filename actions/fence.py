"""The `fence` action's rules: what counts as proof, and which node may be powered off."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from msgspec import Struct

from zonewatch.actions.claims import carries, is_ours
from zonewatch.actions.limits import Denial, is_silent
from zonewatch.actions.wishes import OUT_OF_SERVICE, Action, Wish
from zonewatch.config.actions import ActionSettings, FenceSettings
from zonewatch.detectors.lifecycle import PROBES_FAILED
from zonewatch.detectors.maintenance_signals import is_shut_down
from zonewatch.detectors.picture import NodeView, Picture
from zonewatch.gate.declaration import majority
from zonewatch.kube.objects.nodes import Node

PROOF_LASTS = 30.0
"""Somebody may power the node on again, so an older verification is repeated before use."""
MAY_RESUME = (
    "a suspended or hibernated machine is reported the same way, and can resume;"
    " if yours never are, set actions.fence.machines-never-suspend"
)
_OFF_MEANS_OFF = ("openstack",)
"""The cloud providers known to set the shutdown taint only on a machine that has lost its memory.
vSphere's also sets it on a suspended machine, and AWS's and Azure's on a hibernated one."""
_DEFAULTS = FenceSettings()
_LOST = ("unreachable", "partitioned")
_WELL = ("healthy", "recovered")


class Fence(Struct, frozen=True, rename="camel"):
    node: str
    uid: str
    phase: Literal["requested", "failed", "off", "freed", "closed"]
    by: Literal["zonewatch", "cloud"]
    """Who powers it off."""
    incident: str
    time: float
    """When the power-off was requested, or the cloud's was noticed."""


@dataclass(frozen=True, slots=True)
class Voters:
    name: str
    size: int
    serving: Sequence[str]
    """The node of each member that is up."""


class FenceAction:
    name = "fence"

    def __init__(self, settings: FenceSettings) -> None:
        self.settings = settings
        self.fences: Mapping[str, Fence] | None = None
        """By the Node's UID. None until the record has been read."""
        self.verified_off: dict[str, float] = {}
        """When this process last verified it, by the Node's UID."""

    def wishes(self, picture: Picture, now: float) -> list[Wish] | None:
        if self.fences is None:
            return None
        return [
            Wish(
                scope="node",
                name=view.name,
                marks=(OUT_OF_SERVICE,),
                confidence="confirmed",
                message=f"{view.name} is powered off",
                incident=fence.incident,
                powered_off=True,
            )
            for fence in self.fences.values()
            if fence.phase in ("off", "freed") and (view := view_of(fence, picture))
            if is_out_of_service_by_us(view) or self.has_proof(view, picture, now)
        ]

    def lost_nodes(self, picture: Picture) -> Iterator[NodeView]:
        for view in picture.nodes.values():
            if view.state != "healthy" and self.is_lost(view, picture):
                yield view

    def is_lost(self, view: NodeView, picture: Picture) -> bool:
        """A kubelet that still renews can stop its pods itself, whatever else is cut."""
        if view.state == "unreachable" and view.reason == PROBES_FAILED:
            return False  # so far only agents miss it
        planned = view.state == "maintenance" and is_shut_down(view.node)
        return (view.state in _LOST or planned) and is_silent(view, picture, self.settings.after)

    def has_proof(self, view: NodeView, picture: Picture, now: float) -> bool:
        if not self.is_lost(view, picture):
            return False
        if cloud_proves_off(view.node, self.settings):
            return True
        verified = self.verified_off.get(view.node.metadata.uid)
        if verified is None or (view.last_heard or 0.0) > verified:
            return False
        return now - verified < PROOF_LASTS

    def deny_power_off(
        self, view: NodeView, picture: Picture, quorums: Sequence[Voters], now: float
    ) -> Denial | None:
        if not self.settings.powers_off and is_shut_down(view.node):
            return Denial("NoProof", f"the cloud calls it shut down, but {MAY_RESUME}")
        if not self.settings.powers_off:
            return Denial(
                "NoProof", "the cloud has not shut it down, and no way to power it off is set"
            )
        if not self.is_lost(view, picture):
            return Denial("NotLost", "its kubelet has been heard")
        if view.signals or view.reason == "MaintenanceOverran":
            signs = ", ".join(map(str, view.signals)) or "it has not returned"
            return Denial("Maintenance", f"it is in planned maintenance ({signs})")
        observation = picture.mesh
        witnessed = observation.hears_majority and view.name in observation.lost_nodes
        if not witnessed or view.confidence != "confirmed":
            return Denial("NotConfirmed", "agents do not confirm that it is lost")
        if picture.cluster.state == "degraded":
            return Denial("ClusterIncident", "nodes are lost across the cluster")
        etcd = etcd_of(picture, self.settings)
        for quorum in [etcd, *quorums] if view.name in etcd.serving else quorums:
            if denial := _needed_by(quorum, view, picture):
                return denial
        return self._over_budget(view, now)

    def counts(self, fence: Fence, now: float) -> bool:
        """A fence that failed may have worked, so it counts too."""
        recent = now - fence.time < self.settings.window
        return fence.by == "zonewatch" and (fence.phase != "closed" or recent)

    def _over_budget(self, view: NodeView, now: float) -> Denial | None:
        if self.fences is None:
            return Denial("Budget", "the record of fences has not been read")
        spent = sorted(
            fence.node
            for fence in self.fences.values()
            if self.counts(fence, now)
            and not (fence.uid == view.node.metadata.uid and fence.phase != "closed")
        )
        if len(spent) < self.settings.max_nodes:
            return None
        return Denial(
            "Budget", f"the budget of {self.settings.max_nodes} is spent on {', '.join(spent)}"
        )


def etcd_of(picture: Picture, settings: FenceSettings) -> Voters:
    members = [
        name
        for name, view in picture.nodes.items()
        if any(label in (view.node.metadata.labels or ()) for label in settings.etcd_labels)
    ]
    return Voters("etcd", len(members), members)


def _needed_by(quorum: Voters, view: NodeView, picture: Picture) -> Denial | None:
    others = sum(
        node != view.name and node in picture.nodes and picture.nodes[node].state in _WELL
        for node in quorum.serving
    )
    if others >= majority(quorum.size):
        return None
    return Denial(
        "QuorumNeedsIt", f"{quorum.name} has only {others} of {quorum.size} members without it"
    )


def view_of(fence: Fence, picture: Picture) -> NodeView | None:
    """None once the Node is deleted, even if another has taken its name."""
    view = picture.nodes.get(fence.node)
    return view if view and view.node.metadata.uid == fence.uid else None


def is_back(view: NodeView, fence: Fence) -> bool:
    if not view.proven or is_shut_down(view.node):
        return False
    if view.last_heard is None:
        return view.state in _WELL
    return view.last_heard > fence.time and view.state in (*_WELL, "maintenance", "degraded")


def is_out_of_service_by_us(view: NodeView) -> bool:
    return carries(view.node, OUT_OF_SERVICE) and is_ours(view.node, OUT_OF_SERVICE)


def cloud_is_trusted(node: Node, settings: FenceSettings) -> bool:
    provider = node.spec.provider_id.partition(":")[0]
    return settings.machines_never_suspend or provider in _OFF_MEANS_OFF


def cloud_proves_off(node: Node, settings: FenceSettings) -> bool:
    return is_shut_down(node) and cloud_is_trusted(node, settings)


def is_off_for_good(node: Node, settings: FenceSettings = _DEFAULTS) -> bool:
    """A machine that its cloud calls shut down may only be suspended, with its pods in memory."""
    out_of_service = any(taint.key == OUT_OF_SERVICE.key for taint in node.spec.taints or ())
    return out_of_service or cloud_proves_off(node, settings)


def create(settings: ActionSettings) -> Action:
    return FenceAction(settings.fence)
