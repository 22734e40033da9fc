"""What a running install knows, laid over the verdicts that conditions alone give."""

import asyncio
import time

from msgspec import field

from zonewatch.actions.shift.resource import SHIFTS, ZoneShift
from zonewatch.config.vocabulary import Confidence, State
from zonewatch.detectors.conditions import seconds_of
from zonewatch.detectors.picture import LinkView, Picture, SubjectStatus
from zonewatch.kube.client.api import KubeClient
from zonewatch.kube.client.errors import ApiError
from zonewatch.kube.client.leases import LEADER, RENEW_EVERY, collection
from zonewatch.kube.objects.leases import Lease
from zonewatch.kube.objects.meta import ApiStruct, Condition
from zonewatch.kube.objects.paths import ZONE_HEALTHS


class _Spec(ApiStruct):
    zone: str


class _Verdict(ApiStruct):
    state: State = "healthy"
    confidence: Confidence = "confirmed"
    reason: str = ""
    message: str = ""
    incident: str = ""
    since: str | None = None


class _Impaired(_Verdict):
    """A node or a link of which only the agents know that it is not well."""

    scope: str = ""
    name: str = ""
    source: str = ""
    target: str = ""


class _ZoneStatus(_Verdict):
    conditions: list[Condition] = field(default_factory=list)
    impaired: list[_Impaired] = field(default_factory=list)


class _ZoneHealth(ApiStruct):
    spec: _Spec
    status: _ZoneStatus | None = None


async def consult_install(kube: KubeClient, namespace: str, picture: Picture) -> str:
    """Takes the install's verdicts into `picture`. Returns what the verdicts rest on."""
    alone = "Judged by Node conditions, which lag a failure by about 50 s"
    try:
        zones: list[_ZoneHealth] = await kube.items(ZONE_HEALTHS, _ZoneHealth)
        if not zones:
            return f"{alone}."
        if not await _has_leader(kube, namespace):
            return f"{alone}: no zonewatch leads in namespace {namespace}, so ZoneHealth is stale."
    except ApiError as error:
        return f"{alone}." if error.status == 404 else f"{alone}: {error.message}"
    verdicts = {one.spec.zone: one.status for one in zones if one.status}
    if any(one.status == "Unknown" for verdict in verdicts.values() for one in verdict.conditions):
        picture.blind, picture.cluster.state = True, "blind"
        picture.cluster.message = "the installed zonewatch cannot observe the cluster"
        return f"{alone}: the installed zonewatch is blind."
    for name, verdict in verdicts.items():
        if zone := picture.zones.get(name):
            _copy_verdict(zone, verdict)
            for node in (picture.nodes[one] for one in zone.nodes):
                if verdict.state == "partitioned" or node.state == "partitioned":
                    _follow(node, verdict)
        for one in verdict.impaired:
            if one.scope == "link":
                link = LinkView(name=one.name, source=one.source, target=one.target)
                _copy_verdict(picture.links.setdefault((one.source, one.target), link), one)
            elif one.name in picture.nodes:
                _copy_verdict(picture.nodes[one.name], one)
    return "Zones and links as the installed zonewatch judges them; nodes also by their conditions."


async def read_shifts(kube: KubeClient) -> list[ZoneShift] | None:
    """None if they may not be listed."""
    try:
        shifts: list[ZoneShift] = await kube.items(SHIFTS, ZoneShift)
    except ApiError as error:
        if error.status not in (403, 404):
            raise
        return [] if error.status == 404 else None
    return shifts


async def _has_leader(kube: KubeClient, namespace: str) -> bool:
    async def renewal() -> str | None:
        lease: Lease | None = await kube.find(f"{collection(namespace)}/{LEADER}", Lease)
        return lease.spec.renew_time if lease and lease.spec.holder_identity else None

    if not (renewed := await renewal()):
        return False
    if abs(time.time() - (seconds_of(renewed) or 0)) < 15:
        return True
    # Its clock or ours may be wrong, but a live leader's Lease still changes.
    await asyncio.sleep(2.5 * RENEW_EVERY)
    return await renewal() not in (None, renewed)


def _follow(node: SubjectStatus, verdict: _Verdict) -> None:
    if verdict.state in ("partitioned", "recovering"):
        _copy_verdict(node, verdict)
    else:
        node.state = "unreachable"


def _copy_verdict(status: SubjectStatus, verdict: _Verdict) -> None:
    status.state = "healthy" if verdict.state == "recovered" else verdict.state
    status.confidence = verdict.confidence
    status.reason, status.message = verdict.reason, verdict.message
    status.incident = verdict.incident
    status.since = (seconds_of(verdict.since) or 0) if verdict.incident else 0
