"""One ZoneHealth object a zone, reconciled from the picture."""

import asyncio
import hashlib
import logging
import re
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from zonewatch.common.backoff import Backoff
from zonewatch.common.tasks import run_together
from zonewatch.daemon.core.view import ClusterView
from zonewatch.detectors.events import whole_seconds
from zonewatch.detectors.lifecycle import IMPAIRMENTS, PROBES_FAILED
from zonewatch.detectors.picture import Picture, SubjectStatus, ZoneView
from zonewatch.kube.client.api import KubeClient
from zonewatch.kube.client.errors import ApiError
from zonewatch.kube.client.informer import Informer
from zonewatch.kube.objects.paths import API_VERSION, ZONE_HEALTHS

log = logging.getLogger(__name__)

_MOST_IMPAIRED = 50


def object_name(zone: str) -> str:
    """The zone's name if an object may have it, else one that no other zone's can become."""
    if re.fullmatch(r"[a-z0-9]([a-z0-9-]*[a-z0-9])?", zone):
        return zone
    readable = re.sub(r"[^a-z0-9]+", "-", zone.lower()).strip("-") or "zone"
    return f"{readable}.{hashlib.sha256(zone.encode()).hexdigest()[:8]}"


def status_of(zone: ZoneView, blind: bool, old: Mapping[str, Any], now: float) -> dict[str, Any]:
    before = {condition["type"]: condition for condition in old.get("conditions", ())}
    when = whole_seconds(now)

    def condition(kind: str, holds: bool) -> dict[str, str]:
        status = "Unknown" if blind else str(holds)
        unchanged = before.get(kind, {}).get("status") == status
        return {
            "type": kind,
            "status": status,
            "reason": "Blind" if blind else zone.reason or zone.state.capitalize(),
            "message": "the cluster cannot be observed" if blind else zone.message,
            "lastTransitionTime": before[kind].get("lastTransitionTime", when)
            if unchanged
            else when,
        }

    since = old.get("since", when) if old.get("state") == zone.state else when
    return {
        "state": zone.state,
        "confidence": zone.confidence,
        "reason": zone.reason,
        "message": zone.message,
        "incident": zone.incident,
        "since": whole_seconds(zone.since) if zone.incident and zone.since else since,
        "nodes": len(zone.nodes),
        "conditions": [
            condition("Healthy", zone.state in ("healthy", "recovered")),
            condition("Partitioned", zone.state == "partitioned"),
        ],
    }


def impaired_by_zone(picture: Picture) -> dict[str | None, list[dict[str, str]]]:
    """The verdicts that Nodes alone do not show: on a zone's outbound links, and by agents."""

    def entry(scope: str, view: SubjectStatus, **ends: str) -> dict[str, str]:
        fields = ("name", "state", "confidence", "reason", "message", "incident")
        verdict = {name: getattr(view, name) for name in fields}
        return {"scope": scope, **ends, **verdict, "since": whole_seconds(view.since)}

    found = defaultdict[str | None, list[dict[str, str]]](list)
    for (source, target), link in sorted(picture.links.items()):
        if link.state != "healthy":
            found[source].append(entry("link", link, source=source, target=target))
    for node in picture.nodes.values():
        if node.reason in (*IMPAIRMENTS, PROBES_FAILED) and node.state != "partitioned":
            found[node.zone].append(entry("node", node))
    return found


async def keep_zone_health(kube: KubeClient, cluster: ClusterView) -> None:
    stored: Informer[dict[str, Any]] = Informer(kube, ZONE_HEALTHS, dict)

    async def reconcile_for_ever() -> None:
        await stored.synced.wait()
        backoff = Backoff(longest=10)
        while True:
            revision = cluster.picture.revision
            try:
                await _reconcile(kube, cluster, stored)
            except ApiError as error:
                if error.status not in (404, 409):
                    log.warning("ZoneHealth is out of date: %s", error)
                await backoff.wait(error.retry_after)
                continue
            backoff.reset()
            await asyncio.sleep(0.25)
            await cluster.changed(revision, timeout=5)

    await run_together(stored.run(), reconcile_for_ever())


async def _reconcile(
    kube: KubeClient, cluster: ClusterView, stored: Informer[dict[str, Any]]
) -> None:
    picture = cluster.picture
    zones = {object_name(name): zone for name, zone in picture.zones.items()}
    impairments = impaired_by_zone(picture)
    for name, zone in zones.items():
        current = stored.objects.get(("", name))
        if current is None:
            new = {"apiVersion": API_VERSION, "kind": "ZoneHealth", "metadata": {"name": name}}
            current = await kube.create(ZONE_HEALTHS, new | {"spec": {"zone": zone.name}})
        old = current.get("status", {})
        status = status_of(zone, picture.blind, old, cluster.now())
        if impaired := impairments.get(zone.name):
            status["impaired"] = impaired[:_MOST_IMPAIRED]
        if status != old:
            await kube.replace(f"{ZONE_HEALTHS}/{name}/status", current | {"status": status})
    for _, name in list(stored.objects):
        if name not in zones:
            await kube.delete(f"{ZONE_HEALTHS}/{name}")
