"""The watches that feed the detector, kept on an API server that is alive."""

import asyncio
import functools
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from zonewatch.common.tasks import run_together
from zonewatch.config.settings import Settings
from zonewatch.daemon.core.api_servers import choose_servers
from zonewatch.kube.client.api import KubeClient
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
_INSTALLED_SILENCE = 2.5
_LIST_SILENCE = 15.0


class Watches:
    def __init__(
        self,
        kube: KubeClient,
        settings: Settings,
        kinds: Mapping[str, type],
        deliver: Callable[[str, Sequence[Any]], None],
        preferred_addresses: Callable[[], Collection[str]] = frozenset,
    ) -> None:
        self._kube = kube
        self._preferred = preferred_addresses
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
            self._choose_servers(),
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

    async def _choose_servers(self) -> None:
        if not (self._installed and self._kube.in_cluster):
            return
        # Moving to another server would break off the first lists.
        await self.informers["nodes"].synced.wait()
        await self.informers["leases"].synced.wait()
        await choose_servers(self._kube, self._preferred)
