"""The agents' reports in, their observation out, once it has stopped moving."""

from dataclasses import replace
from math import inf
from typing import Any

from zonewatch.config.agents import AgentSettings
from zonewatch.detectors.mesh.blame import find_cut
from zonewatch.detectors.mesh.links import Reading, read_links
from zonewatch.detectors.mesh.lost_nodes import LostNodes
from zonewatch.detectors.mesh.quality.monitor import QualityMonitor
from zonewatch.detectors.mesh.quality.paths import LinkQuality, link_qualities, measured_paths
from zonewatch.detectors.mesh.report import HEARTBEATS_A_REPORT, Report
from zonewatch.detectors.mesh.tally import Count, Pair, Tally
from zonewatch.detectors.mesh_observation import Cut, LinkReading, MeshObservation

_Shape = tuple[frozenset[Pair], Cut | None, bool]
"""What must hold still before it is emitted: the broken links, the cut, and a majority."""


class Mesh:
    def __init__(self, settings: AgentSettings) -> None:
        self._settings = settings
        self._tally = Tally()
        self._nodes = LostNodes(settings, self._tally)
        self._quality = QualityMonitor(settings, self._tally)
        self._reading = Reading({}, frozenset(), frozenset(), {})
        self._read_revision = -1
        self._news = False
        self._shape: _Shape = (frozenset(), None, False)
        self._emitted_shape: _Shape = self._shape
        self._shape_since = 0.0
        self._unsettled_since: float | None = None
        self._emitted = MeshObservation()
        self._majority_since = inf

    def report(self, report: Report, now: float) -> None:
        self._tally.take(report, now)
        if report.node in self._tally.silent_since:
            self._news = True
            self._nodes.note_report(report.node)
        elif self._reading.lost_since:
            self._news = True

    def place(self, node: str, zone: str | None) -> None:
        self._tally.place(node, zone)

    def forget(self, node: str) -> None:
        self._tally.forget(node)

    def answered_at(self, node: str) -> float | None:
        reported_at = self._tally.reported_at
        times = [
            reported_at[witness] - self._settings.timeout
            for witness, reachability in self._tally.opinions.get(node, {}).items()
            if reachability in ("answers", "deaf")
        ]
        if node in reported_at:
            times.append(reported_at[node])
        return max(times, default=None)

    @property
    def report_period(self) -> float:
        return self._tally.lasts / HEARTBEATS_A_REPORT

    @property
    def zones_heard(self) -> frozenset[str]:
        return self._reading.heard

    @property
    def hears_majority(self) -> bool:
        """As of the last reading, which the observation may still be waiting to see settle."""
        return self._shape[2]

    @property
    def agents_heard(self) -> int:
        return len(self._tally.reports)

    def link_qualities(self, now: float) -> dict[Pair, LinkQuality]:
        return link_qualities(measured_paths(self._tally, self._settings.interval, now))

    def observation(self, now: float) -> MeshObservation:
        self._tally.expire(now)
        changed = self._news or self._read_revision != self._tally.revision
        if changed:
            self._read(now)
        if self._shape == self._emitted_shape:
            self._unsettled_since = None
            if changed:
                self._emit(now)
            self._emit_vanished(now)
        elif now - self._shape_since >= self._settling_time():
            self._emitted_shape, self._unsettled_since = self._shape, None
            self._emit(now)
        elif self._unsettled_since is None:
            self._unsettled_since = now
        elif now - self._unsettled_since > 10 * self._settings.timeout:
            # Links that never hold still support no verdict, the former one included.
            self._emitted_shape, self._unsettled_since = (frozenset(), None, False), None
            self._emitted = MeshObservation()
        self._emit_quality(now)
        return self._emitted

    def _emit_quality(self, now: float) -> None:
        emitted, impairments = self._emitted, self._quality.impairments(now)
        self._majority_since = min(self._majority_since, now) if emitted.hears_majority else inf
        measured = now - self._majority_since > self._tally.lasts
        if (impairments, measured) != (emitted.impairments, emitted.has_measured):
            self._emitted = replace(emitted, impairments=impairments, has_measured=measured)

    def _read(self, now: float) -> None:
        self._news, self._read_revision = False, self._tally.revision
        reading = read_links(self._tally, self._settings.witnesses, self._reading.lost_since, now)
        self._reading = reading
        shape = (
            frozenset(pair for pair, status in reading.statuses.items() if status == "down"),
            find_cut(reading.statuses, reading.heard, self._settings.preferred_zones),
            2 * len(reading.heard) > len(reading.zones),
        )
        if shape != self._shape:
            self._shape, self._shape_since = shape, now

    def _settling_time(self) -> float:
        """A full cut begins and ends link by link, so for a moment it looks like a partial one."""
        down, cut, majority = self._shape
        if cut is None:
            return self._settings.timeout * 0.3 if self._emitted.cut else 0.0
        outbound = (
            (zone, other)
            for zone, other in self._reading.statuses
            if zone in cut.blamed and other not in cut.blamed
        )
        whole = all(pair in down for pair in outbound)
        clean = cut.kind == "full" and majority and cut.blamed and whole
        # At a heal, the lost zone's reports of the cut arrive just before those of its end.
        news = (cut, majority) != self._emitted_shape[1:]
        return self._settings.timeout * (0.15 if clean and news else 2)

    def _emit(self, now: float) -> None:
        _, cut, majority = self._shape
        reading, links = self._reading, {}
        for pair, status in reading.statuses.items():
            former = self._emitted.links.get(pair)
            if former and former.status == status:
                links[pair] = former
            else:
                since = reading.lost_since.get(pair, now) if status == "down" else now
                links[pair] = LinkReading(status, since, self._evidence(pair))
        answering = frozenset(
            zone
            for (witness, zone), count in self._tally.counts.items()
            if witness in reading.heard and count.said["answers"] > count.said["silent"]
        )
        self._nodes.update(reading, cut, now)
        emitted = replace(
            self._emitted,
            links=links,
            cut=cut,
            answering_zones=answering,
            lost_nodes=self._nodes.lost,
            hears_majority=majority,
        )
        if emitted != self._emitted:
            self._emitted = emitted

    def _emit_vanished(self, now: float) -> None:
        if (vanished := self._nodes.vanished(now)) != self._emitted.vanished_nodes:
            self._emitted = replace(self._emitted, vanished_nodes=vanished)

    def _evidence(self, pair: Pair) -> dict[str, Any]:
        by_receivers = pair[1] in self._reading.heard
        count = self._tally.counts.get(pair[::-1] if by_receivers else pair, Count())
        return {
            "reportedBy": pair[1] if by_receivers else pair[0],
            "witnesses": len(count.complainers),
            "probes": dict(sorted((+count.said).items())),
        }
