"""An inventory with its verdicts, workloads and indexes: what audit, explain and drill ask."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

from zonewatch.analysis.workloads.grouping import (
    Workload,
    group_workloads,
    workload_key,
)
from zonewatch.analysis.workloads.health import is_lost, may_run_unseen
from zonewatch.analysis.workloads.inventory import Inventory
from zonewatch.analysis.workloads.membership import join_workloads
from zonewatch.analysis.workloads.node_sets import ZONE_LABELS, NodeSets
from zonewatch.analysis.workloads.pod_index import PodIndex
from zonewatch.analysis.workloads.pods import PodSummary
from zonewatch.detectors.picture import Picture
from zonewatch.detectors.zoning import in_fault_domains
from zonewatch.kube.objects.selectors import Selector
from zonewatch.kube.objects.services import Service
from zonewatch.kube.objects.volumes import Volume
from zonewatch.kube.objects.well_known import CONTROL_PLANE_ROLES

_SERVERLESS = {("eks.amazonaws.com/compute-type", "fargate"), ("type", "virtual-kubelet")}


class Survey:
    def __init__(
        self,
        inventory: Inventory,
        picture: Picture,
        zone_label: str = ZONE_LABELS[0],
        quorums: Sequence[str] = (),
    ) -> None:
        self.inventory = inventory
        self.picture = picture
        self.zone_label = zone_label
        self.in_fault_domains = in_fault_domains(inventory.nodes.values(), zone_label)
        self.zone_by_node = {
            name: None if name in self.in_fault_domains else view.zone
            for name, view in picture.nodes.items()
        }
        self.zones = sorted(set(filter(None, self.zone_by_node.values())))
        self.nodes = NodeSets(inventory.nodes)
        self.pods = [pod for pod in inventory.pods.values() if not pod.finished]
        self.index = PodIndex(self.pods)
        self._workloads = group_workloads(inventory)
        self.workloads = list(self._workloads.values())
        self.zone_nodes = {zone: self.nodes.of(picture.zones[zone].nodes) for zone in self.zones}
        self.groups, self.quorums = join_workloads(self.workloads, quorums, self.only_zone)

    def is_zone_label(self, key: str) -> bool:
        return key == self.zone_label or (key in ZONE_LABELS and self.zone_label in ZONE_LABELS)

    def zone_of(self, pod: PodSummary) -> str | None:
        return self.zone_by_node.get(pod.node or "")

    def zones_for(self, pod: PodSummary) -> list[str]:
        """The zones that have nodes which its selector and tolerations allow."""
        usable = self.nodes.usable(pod.needs) | self.nodes.bit.get(pod.node or "", 0)
        return [zone for zone, nodes in self.zone_nodes.items() if nodes & usable]

    def only_zone(self, workload: Workload) -> str | None:
        """The zone that its selector keeps it to, where there could be a choice."""
        if not (samples := workload.samples) or workload.follows_nodes:
            return None
        pod = samples[0]
        if zone := pod.needs.only_value(self.is_zone_label):
            return zone
        zones = self.zones_for(pod) if self.zones[1:] and not self.is_serverless(pod) else []
        return zones[0] if len(zones) == 1 else None

    def is_serverless(self, pod: PodSummary) -> bool:
        """Its provider makes room for it on demand."""
        return pod.node in self.serverless or pod.needs.scheduler == "fargate-scheduler"

    @cached_property
    def serverless(self) -> set[str]:
        nodes = self.inventory.nodes.items()
        return {name for name, node in nodes if _SERVERLESS & (node.metadata.labels or {}).items()}

    def by_zone(self, pods: Iterable[PodSummary]) -> Counter[str]:
        return Counter(filter(None, map(self.zone_of, pods)))

    def workload_of(self, pod: PodSummary) -> Workload:
        key = workload_key(pod, self.inventory)
        return self._workloads.get(key) or Workload(*key)

    def pods_on(self, nodes: Iterable[str]) -> list[PodSummary]:
        return [pod for node in sorted(nodes) for pod in self._by_node.get(node, ())]

    def volumes_of(self, pod: PodSummary) -> list[Volume]:
        names = (self.inventory.bound.get((pod.namespace, claim)) for claim in pod.claims)
        return [self.inventory.volumes[name] for name in names if name in self.inventory.volumes]

    def behind(self, service: Service) -> list[PodSummary]:
        selector = Selector(service.spec.selector) if service.spec.selector else None
        return self.index.select(service.metadata.namespace or "default", selector)

    @cached_property
    def lost(self) -> set[str]:
        """The nodes that are silent or not Ready."""
        return {name for name, view in self.picture.nodes.items() if is_lost(view)}

    @cached_property
    def unseen(self) -> set[str]:
        """The lost nodes whose pods may still run."""
        return {name for name in self.lost if may_run_unseen(self.picture.nodes[name])}

    @cached_property
    def control_plane(self) -> list[str]:
        """The nodes that have the role, or run an API server as a static pod."""
        nodes = self.inventory.nodes
        found = {
            name for name in nodes if CONTROL_PLANE_ROLES & set(nodes[name].metadata.labels or ())
        }
        servers = self.index.select("kube-system", Selector({"component": "kube-apiserver"}))
        found.update(pod.node for pod in servers if pod.bound_to_node and pod.node)
        return sorted(found & nodes.keys())

    @cached_property
    def free(self) -> list[dict[str, int] | None]:
        """What each node has left, in the order of `nodes.names`. None where it does not say."""
        free: list[dict[str, int] | None] = []
        for name in self.nodes.names:
            left = dict(self.inventory.allocatable[name])
            for pod in self._by_node.get(name, ()):
                for resource, amount in pod.needs.requests:
                    if resource in left:
                        left[resource] -= amount
            free.append({"pods": 10**9} | left if left else None)
        return free

    @cached_property
    def _by_node(self) -> dict[str | None, list[PodSummary]]:
        by_node: dict[str | None, list[PodSummary]] = defaultdict(list)
        for pod in self.pods:
            by_node[pod.node].append(pod)
        return by_node
