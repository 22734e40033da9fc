"""The watches that feed the detector, kept on an API server that is alive."""

import asyncio
import functools
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from zonewatch.common.tasks import run_together
from zonewatch.config.settings import Settings
from zonewatch.daemon.core.view import ClusterView
from zonewatch.detectors.mesh_observation import Subject
from zonewatch.kube.client.api import KubeClient
from zonewatch.kube.client.errors import ApiError
from zonewatch.kube.client.informer import Informer
from zonewatch.kube.objects.nodes import NODES
from zonewatch.kube.objects.pods import PODS

SOURCES: dict[str, tuple[str, dict[str, Any]]] = {
    "nodes": (NODES, {}),
    "leases": ("/apis/coordination.k8s.io/v1/leases", {}),
    "events": ("/api/v1/events", {"fieldSelector": "involvedObject.kind=Node"}),
    "nodemaintenances": ("/apis/nodemaintenance.medik8s.io/v1beta1/nodemaintenances", {}),
    "pods": (PODS, {}),
}
_OPTIONAL = {"nodemaintenances", "pods"}
_API_SERVERS = "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices/kubernetes"
_INSTALLED_SILENCE = 2.5
_LIST_SILENCE = 15.0
_QUICK_ANSWER = 0.25


class Watches:
    def __init__(
        self,
        kube: KubeClient,
        settings: Settings,
        kinds: Mapping[str, type],
        deliver: Callable[[str, Sequence[Any]], None],
    ) -> None:
        self._kube = kube
        self._installed = settings.ha.enabled
        self._silence = _INSTALLED_SILENCE if self._installed else settings.kubernetes.silence
        self.informers: dict[str, Informer[Any]] = {}
        for resource, kind in kinds.items():
            path, query = SOURCES[resource]
            on_frames = functools.partial(deliver, resource)
            # An Event is read once, and a busy cluster writes millions.
            self.informers[resource] = Informer(
                kube, path, kind, on_frames=on_frames, cache=resource != "events", **query
            )

    def counters(self) -> dict[str, float]:
        return {
            "malformed_objects": sum(informer.malformed for informer in self.informers.values()),
            "watch_restarts": sum(informer.restarts for informer in self.informers.values()),
            "watch_lag_seconds": time.monotonic() - self.informers["leases"].heard_at,
        }

    async def run(self) -> None:
        await run_together(
            *(informer.run(resource in _OPTIONAL) for resource, informer in self.informers.items()),
            self._fail_if_refused_at_start(),
            self._leave_silent_servers(),
            self._learn_of_other_servers(),
        )

    async def _fail_if_refused_at_start(self) -> None:
        needed = [informer for name, informer in self.informers.items() if name not in _OPTIONAL]
        while unproven := [informer for informer in needed if not informer.watched]:
            for informer in unproven:
                if informer.refused and informer.last_error:
                    raise informer.last_error
            await asyncio.sleep(0.2)

    async def _leave_silent_servers(self) -> None:
        leases = self.informers["leases"]
        moved_at = time.monotonic()

        def speaks() -> bool:
            return time.monotonic() - leases.heard_at < self._silence

        while True:
            allowed = max(self._silence, _LIST_SILENCE if leases.listing else 0)
            wait = max(leases.heard_at, moved_at) + allowed - time.monotonic()
            if wait > 0:
                await asyncio.sleep(min(wait, 1.0))
                continue
            # After a stall of our own, what the server sent meanwhile is still unread.
            await asyncio.sleep(0.1)
            if speaks():
                continue
            if await self._kube.find_live_server(unless=speaks):
                moved_at = time.monotonic()
            else:
                await asyncio.sleep(0.5)

    async def _learn_of_other_servers(self) -> None:
        if not (self._installed and self._kube.in_cluster):
            return
        # Moving to another server would break off the first lists.
        await self.informers["nodes"].synced.wait()
        await self.informers["leases"].synced.wait()
        configured = list(self._kube.other_servers)
        while True:
            with suppress(ApiError):
                listed = _server_urls(await self._kube.get(_API_SERVERS))
                is_first = bool(listed) and not self._kube.other_servers
                self._kube.other_servers = [*configured, *listed] or self._kube.other_servers
                if is_first:
                    await self._kube.find_live_server(directly=True)
            await asyncio.sleep(30)


async def leave_troubled_servers(kube: KubeClient, cluster: ClusterView) -> None:
    """Agents know of trouble long before our API server's silence shows it.

    A server behind a lossy link is never silent for long, yet too slow to keep a Lease on. One
    beyond a cut would hold up the shift, whose writes are the most urgent of all.
    """
    impaired: set[Subject] = set()
    lost: frozenset[str] = frozenset()
    while True:
        mesh, revision = cluster.picture.mesh, cluster.picture.revision
        was_impaired, impaired = impaired, {one for one in mesh.impairments if one[0] != "node"}
        was_lost, lost = lost, mesh.lost_nodes.union(mesh.cut.blamed if mesh.cut else ())
        if impaired - was_impaired or (lost - was_lost and not await _answers_at_once(kube)):
            await kube.find_live_server(directly=True)
        await cluster.changed(revision, timeout=60)


async def _answers_at_once(kube: KubeClient) -> bool:
    """Moving breaks off every request, so a server that is in reach is kept."""
    try:
        await kube.get("/version", bytes, timeout=_QUICK_ANSWER)
    except ApiError as error:
        return error.status != 0
    return True


def _server_urls(endpoint_slice: Mapping[str, Any]) -> list[str]:
    return [
        f"https://{f'[{address}]' if ':' in address else address}:{port['port']}"
        for endpoint in endpoint_slice.get("endpoints") or ()
        for address in endpoint["addresses"]
        for port in endpoint_slice.get("ports") or ()
    ]
