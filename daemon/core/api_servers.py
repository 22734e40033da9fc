"""Which API server an installed replica uses: one in its own zone, and none that is in trouble."""

import asyncio
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from zonewatch.daemon.core.view import ClusterView
from zonewatch.detectors.lifecycle import is_cut
from zonewatch.detectors.mesh_observation import Subject
from zonewatch.detectors.picture import Picture
from zonewatch.kube.client.api import KubeClient
from zonewatch.kube.client.errors import ApiError

_API_SERVERS = "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices/kubernetes"
_LOOK_EVERY = 30.0
_LOOKS_BEFORE_RETURN = 4
"""A server that we left may fail again, and each move breaks off every request."""
_QUICK_ANSWER = 0.25


async def choose_servers(kube: KubeClient, preferred: Callable[[], Collection[str]]) -> None:
    """Learn each server's own address, and keep to one at a `preferred` address."""
    configured, looks_away = list(kube.other_servers), 0
    while True:
        with suppress(ApiError):
            listed = _server_urls(await kube.get(_API_SERVERS))
            is_first = bool(listed) and not kube.other_servers
            kube.other_servers = [*configured, *listed] or kube.other_servers
            addresses = preferred()
            near = [url for url in listed if urlsplit(url).hostname in addresses]
            if is_first:
                if not (near and await kube.find_live_server(near)):
                    await kube.find_live_server(listed)
            elif not near or kube.server in near:
                looks_away = 0
            elif looks_away < _LOOKS_BEFORE_RETURN:
                looks_away += 1
            else:
                looks_away = 0
                await kube.find_live_server(near)
        await asyncio.sleep(_LOOK_EVERY)


def own_zone_addresses(picture: Picture, node: str | None) -> set[str]:
    """Those of the healthy nodes in this node's zone: another zone's cut cannot silence them.

    There are none while any zone is in trouble, which is no time to move for a preference.
    """
    own = picture.nodes.get(node or "")
    troubled = any(zone.state == "suspect" or is_cut(zone) for zone in picture.zones.values())
    if own is None or own.zone is None or picture.blind or troubled or _impaired(picture):
        return set()
    return {
        address.address
        for view in picture.nodes.values()
        if view.zone == own.zone and view.state == "healthy"
        for address in view.node.status.addresses or ()
    }


async def leave_troubled_servers(kube: KubeClient, cluster: ClusterView) -> None:
    """Agents know of trouble long before our API server's silence shows it.

    A server behind a lossy link is never silent for long, yet too slow to keep a Lease on. One
    beyond a cut would hold up the shift, whose writes are the most urgent of all.
    """
    impaired: set[Subject] = set()
    lost: frozenset[str] = frozenset()
    while True:
        mesh, revision = cluster.picture.mesh, cluster.picture.revision
        was_impaired, impaired = impaired, _impaired(cluster.picture)
        was_lost, lost = lost, mesh.lost_nodes.union(mesh.cut.blamed if mesh.cut else ())
        if impaired - was_impaired or (lost - was_lost and not await _answers_at_once(kube)):
            await kube.find_live_server(kube.other_servers)
        await cluster.changed(revision, timeout=60)


def _impaired(picture: Picture) -> set[Subject]:
    return {subject for subject in picture.mesh.impairments if subject[0] != "node"}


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
