"""Which incident a subject joins when its trouble begins: one cause gives one incident."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from zonewatch.config.detection import DetectionSettings
from zonewatch.config.vocabulary import Scope
from zonewatch.detectors import lifecycle
from zonewatch.detectors.picture import LinkView, NodeView, Picture, SubjectStatus
from zonewatch.detectors.transitions import Transition

TOGETHER = 30.0
"""Faults of a zone and its links that begin within so many seconds have one cause."""
RELAPSE_WITHIN = 10
"""A fault that returns within so many `stable-for` periods continues its incident."""

_CUT = ("partitioned", "recovering")
_TAKES_ITS_NODES = (lifecycle.NODES_LOST, lifecycle.CONTROL_PLANE_UNREACHABLE)


class Recovery(NamedTuple):
    time: float
    subject: str
    incident: str


class IncidentMatcher:
    def __init__(self, recoveries: Iterable[Recovery] = ()) -> None:
        self._recovered = {one.subject: one for one in sorted(recoveries)}
        """By subject, oldest first."""

    def note(self, transition: Transition, settings: DetectionSettings) -> None:
        if transition.state != "recovered":
            return
        recovered = self._recovered
        recovered.pop(transition.subject, None)
        recovery = Recovery(transition.time, transition.subject, transition.incident)
        recovered[transition.subject] = recovery
        while not _is_recent(oldest := next(iter(recovered.values())), transition.time, settings):
            del recovered[oldest.subject]

    def match(
        self,
        scope: Scope,
        status: SubjectStatus,
        since: float,
        picture: Picture,
        settings: DetectionSettings,
    ) -> str:
        """Empty if the trouble is a new incident."""
        if causes := list(_causes(scope, status, since, picture)):
            return max(causes, key=lambda one: (one.state == "partitioned", one.since)).incident
        last = self._recovered.get(f"{scope}/{status.name}")
        return last.incident if last and _is_recent(last, since, settings) else ""


def _is_recent(recovery: Recovery, now: float, settings: DetectionSettings) -> bool:
    return now - recovery.time <= RELAPSE_WITHIN * settings.stable_for


def _causes(
    scope: Scope, status: SubjectStatus, since: float, picture: Picture
) -> Iterator[SubjectStatus]:
    def began_with_it(other: SubjectStatus) -> bool:
        troubled = other.state in ("suspect", "partitioned", "degraded")
        return troubled and abs(other.since - since) <= TOGETHER

    if isinstance(status, NodeView):
        zone = picture.zones.get(status.zone or "")
        if zone and (zone.state in _CUT or zone.reason in _TAKES_ITS_NODES):
            yield zone
    elif scope in ("zone", "link"):
        ends = {status.source, status.target} if isinstance(status, LinkView) else {status.name}
        zones = filter(None, map(picture.zones.get, sorted(ends)))
        yield from (zone for zone in zones if zone.state in _CUT or began_with_it(zone))
        links = (link for pair, link in picture.links.items() if not ends.isdisjoint(pair))
        yield from filter(began_with_it, links)
