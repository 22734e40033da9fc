"""Names the workloads that have pods on given nodes, for messages meant for people."""

import asyncio
from collections.abc import Sequence

from msgspec import field

from zonewatch.daemon.kube.api import Kube
from zonewatch.detectors.objects import ApiStruct

_MOST_NODES_ASKED = 50


class _Owner(ApiStruct):
    kind: str
    name: str
    controller: bool = False


class _PodMeta(ApiStruct):
    name: str
    namespace: str = ""
    labels: dict[str, str] = field(default_factory=dict)
    owner_references: list[_Owner] = field(default_factory=list)


class _Pod(ApiStruct):
    metadata: _PodMeta


async def workloads_on(kube: Kube, nodes: Sequence[str]) -> list[str]:
    """`Kind/namespace/name`, StatefulSets first. Of a large zone, the first 50 nodes are asked."""
    lists = await asyncio.gather(
        *(
            # From the API server's cache, which has an index by node.
            kube.items(
                "/api/v1/pods", _Pod, fieldSelector=f"spec.nodeName={node}", resourceVersion="0"
            )
            for node in nodes[:_MOST_NODES_ASKED]
        )
    )
    names = {_workload(pod.metadata) for pods in lists for pod in pods}
    wanted = (name for name in names if not name.startswith(("DaemonSet/", "Node/")))
    return sorted(wanted, key=lambda name: (not name.startswith("StatefulSet/"), name))


def _workload(pod: _PodMeta) -> str:
    owner = next((one for one in pod.owner_references if one.controller), _Owner("Pod", pod.name))
    suffix = f"-{pod.labels.get('pod-template-hash')}"
    if owner.kind == "ReplicaSet" and owner.name.endswith(suffix):
        owner = _Owner("Deployment", owner.name.removesuffix(suffix))
    return f"{owner.kind}/{pod.namespace}/{owner.name}"
