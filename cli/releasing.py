"""Removes our marks by hand, and finds out whether a controller would put them back."""

import asyncio
import time
from collections.abc import Callable, Sequence

from zonewatch.actions.claims import claims_on
from zonewatch.actions.patches import Patch
from zonewatch.actions.release import our_marks, release_patch
from zonewatch.actions.wishes import Mark
from zonewatch.config.errors import InputError, ZonewatchError
from zonewatch.daemon.actions.fence_record import FENCES
from zonewatch.daemon.actions.pause import PAUSE
from zonewatch.daemon.ha import journal_format
from zonewatch.detectors.maintenance_signals import DRILL
from zonewatch.kube.client import leases
from zonewatch.kube.client.api import KubeClient
from zonewatch.kube.client.errors import ApiError
from zonewatch.kube.objects.leases import Lease
from zonewatch.kube.objects.nodes import NODES, Node
from zonewatch.kube.objects.paths import config_maps

LONGER_THAN_A_ROUND = 3.0
_AT_ONCE = 8


async def find_nodes(kube: KubeClient, names: Sequence[str] = ()) -> list[Node]:
    """These, or all."""
    nodes: list[Node] = await kube.items(NODES, Node)
    if missing := set(names) - {node.metadata.name for node in nodes}:
        raise InputError(f"there is no node called {', '.join(sorted(missing))}")
    return [node for node in nodes if not names or node.metadata.name in names]


def marked(nodes: Sequence[Node]) -> list[Node]:
    return [node for node in nodes if release_patch(node)]


def in_a_drill(nodes: Sequence[Node]) -> bool:
    return any(DRILL in (node.metadata.annotations or ()) for node in nodes)


async def release_nodes(
    kube: KubeClient, nodes: Sequence[Node], done: Callable[[Node, list[Mark]], None]
) -> list[str]:
    """Returns what failed. One node's failure does not keep the others marked."""
    queue, failures = iter(nodes), []

    async def work() -> None:
        for node in queue:
            try:
                done(node, await _release(kube, node))
            except ZonewatchError as error:
                failures.append(f"node/{node.metadata.name}: {error}")

    await asyncio.gather(*(work() for _ in range(_AT_ONCE)))
    return failures


async def _release(kube: KubeClient, node: Node) -> list[Mark]:
    def change(stored: Node) -> Patch | None:
        if claims_on(stored, None) is None:
            raise ZonewatchError("a later version of zonewatch marked it; release it with that one")
        return release_patch(stored)

    path = f"{NODES}/{node.metadata.name}"
    try:
        before = await kube.update(path, Node, change, node, fieldManager="zonewatch")
    except ApiError as error:
        if error.status != 404:
            raise
        return []
    return our_marks(before) if before else []


async def running_replicas(kube: KubeClient, namespace: str) -> list[str]:
    """Those seen to renew a Lease. Their clocks are not trusted."""
    if not (before := await _renewals(kube, namespace)):
        return []
    await asyncio.sleep(LONGER_THAN_A_ROUND)
    after = await _renewals(kube, namespace)
    renewed = (spec for name, spec in after.items() if spec != before.get(name))
    return sorted({holder for holder, _ in renewed if holder})


async def until_stopped(kube: KubeClient, namespace: str, timeout: float) -> None:
    deadline = time.monotonic() + timeout
    while running := await running_replicas(kube, namespace):
        if time.monotonic() > deadline:
            raise ZonewatchError(f"{', '.join(running)} did not stop, so nothing was released")


async def forget(kube: KubeClient, namespace: str) -> None:
    """Delete what the controllers keep in their namespace."""
    paths = [f"{leases.collection(namespace)}/{name}" for name in await _renewals(kube, namespace)]
    paths += [f"{config_maps(namespace)}/{name}" for name in (journal_format.NAME, FENCES, PAUSE)]
    for path in paths:
        try:
            await kube.delete(path)
        except ApiError as error:
            if error.status != 404:
                raise


async def _renewals(kube: KubeClient, namespace: str) -> dict[str, tuple[str | None, str | None]]:
    return {
        name: (lease.spec.holder_identity, lease.spec.renew_time)
        for lease in await kube.items(leases.collection(namespace), Lease)
        if (name := lease.metadata.name) == leases.LEADER or name.startswith(leases.REPLICA_PREFIX)
    }
