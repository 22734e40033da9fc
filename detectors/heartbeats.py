"""Node Leases as heartbeats: who renewed, and who missed a renewal."""

from bisect import insort
from collections import Counter
from math import ceil, inf

from zonewatch.config.detection import DetectionSettings
from zonewatch.detectors.conditions import seconds_of
from zonewatch.detectors.maintenance_signals import end_announcements
from zonewatch.detectors.maintenance_windows import MaintenanceWindows
from zonewatch.detectors.records import NodeRecord, ZoneRecord
from zonewatch.detectors.stream import StreamClock
from zonewatch.detectors.timers import TimerQueue
from zonewatch.kube.objects.leases import LeaseSpec

_DEFAULT_DURATION = 40
_KUBELET_PERIOD = _DEFAULT_DURATION / 4
_LONGEST_DURATION = 86400
_GAPS_THAT_SHOW_A_PERIOD = 3
_JITTER = 1.04
"""In periods. The latest that a kubelet sends its renewal."""
_ALLOWANCE = 1.105
"""In periods. A slow API server adds some more."""
_LONGEST_HEALTHY_GAP = 1.75
"""In periods. An etcd election can leave 17 s between a healthy node's renewals."""
_LOST_MARGIN = 2.0


class Heartbeats:
    def __init__(
        self, settings: DetectionSettings, stream: StreamClock, windows: MaintenanceWindows
    ) -> None:
        self._settings = settings
        self._stream = stream
        self._windows = windows
        self._deadlines: TimerQueue[NodeRecord] = TimerQueue()
        self._periods: Counter[float] = Counter()
        self._pause = stream.pause
        self.heard = -inf
        self.on_time = 0
        self.renewals = 0
        self.stray_misses = 0
        """Misses after which the same zone was heard: loss that is no cut."""
        self.changed: dict[NodeRecord, None] = {}
        """Nodes to be evaluated again, in the order in which they changed."""
        self.stirred: dict[ZoneRecord, None] = {}

    def renewed(self, record: NodeRecord, spec: LeaseSpec, now: float) -> None:
        """The hot path: once a node and period."""
        if spec.renew_time == record.stamp or not record.period:
            self._stream.tick(now, -inf)
            self.listed(record, spec, now)
            return
        before = record.heard
        self._stream.tick(now, before + record.period)
        zone = record.zone
        if zone.run:
            self.stray_misses += len(zone.run)
            zone.run = []
            if record.view.last_heard == before and now - before <= record.period * _ALLOWANCE:
                zone.survived = now
        record.heard = record.view.last_heard = zone.heard = self.heard = now
        self.renewals += 1
        duration = spec.lease_duration_seconds
        if duration != record.duration or (duration and duration > _DEFAULT_DURATION):
            old, new = seconds_of(record.stamp), seconds_of(spec.renew_time)
            if old and new:
                record.gaps = (new - old, *record.gaps)[:_GAPS_THAT_SHOW_A_PERIOD]
            record.duration = duration
            self.set_period(record)
        record.stamp = spec.renew_time
        if now >= record.wake_at:
            self._wake(record, before, now)

    def listed(self, record: NodeRecord, spec: LeaseSpec, now: float) -> None:
        """A listed Lease may have been renewed at any time: it resets a deadline, at most."""
        if not record.period:
            record.heard = record.view.listed_at = now
            record.duration = spec.lease_duration_seconds
            self.set_period(record)
            self._count(record, 1)
            if record.view.state != "healthy":
                self.changed[record] = None
        elif spec.renew_time != record.stamp:
            record.heard = record.view.listed_at = now
            record.zone.run = []
            if record.late:
                record.proof_after, record.steady_since = now, inf
                self._expect_again(record, now)
        record.stamp = spec.renew_time

    def sweep(self) -> None:
        """Find the nodes whose deadline the stream has passed."""
        position = self._stream.position
        if self._stream.pause != self._pause:
            self._examine_pause()
        add = self._check_at
        for record in self._deadlines.take(position):
            if record.gone or record.check_at > position:
                continue
            due = record.heard + record.period * _ALLOWANCE
            if due > position:
                add(due, record)
            elif (due := self._stream.postponed(record.heard, record.period, due)) > position:
                add(min(due, position + record.period), record)
            else:
                self._miss(record, due)

    def set_period(self, record: NodeRecord) -> None:
        """A quarter of its Lease, unless it holds a long Lease and renews more often."""
        duration = record.duration
        if duration is None or not 0 < duration <= _LONGEST_DURATION:
            duration = _DEFAULT_DURATION
        period = duration / 4
        if record.status == "Unknown":
            period = min(period, _KUBELET_PERIOD)
        elif len(record.gaps) == _GAPS_THAT_SHOW_A_PERIOD:
            period = min(period, max(_KUBELET_PERIOD, ceil(max(record.gaps))))
        if period == record.period:
            return
        self._count_period(record.period, -1)
        record.period = record.view.renews_every = period
        self._count_period(period, 1)
        if record.late:
            record.due = min(record.due, record.heard + period * _ALLOWANCE)
        else:
            self._check_at(record.heard + period * _ALLOWANCE, record)

    def overran(self, record: NodeRecord) -> None:
        """Its maintenance window is over, so from now on its silence counts."""
        self._count(record, -1)
        record.missing = True
        self._count(record, 1)
        self._add_to_run(record)

    def enter(self, record: NodeRecord) -> None:
        if record.period:
            self._count(record, 1)

    def leave(self, record: NodeRecord) -> None:
        if record.period:
            self._count(record, -1)
        if record.missing and record in record.zone.run:
            record.zone.run.remove(record)
        if record.gone:
            self._count_period(record.period, -1)

    def suspect_at(self, record: NodeRecord) -> float:
        deadline = record.due + record.period * (_LONGEST_HEALTHY_GAP - _ALLOWANCE)
        return self._stream.after_grace(record.heard, deadline)

    def lost_at(self, record: NodeRecord) -> float:
        further = record.period * (self._settings.missed_renewals - 1) + _LOST_MARGIN
        deadline = self._stream.after_stall(record.due, record.period, record.due + further)
        return self._stream.after_grace(record.heard, deadline)

    def stable_at(self, record: NodeRecord, since: float) -> float:
        """A renewal from this time on completes `stable-for` of unbroken renewals."""
        start = max(since, record.steady_since, self._stream.reconnecting_since)
        return start + self._settings.stable_for

    def is_stable(self, record: NodeRecord, since: float) -> bool:
        if not record.period:
            start = max(since, self._stream.reconnecting_since)
            return self._stream.position >= start + self._settings.stable_for
        return not record.late and record.heard_after(self.stable_at(record, since))

    def _examine_pause(self) -> None:
        """A pause in which several zones' renewals fell due, and none came, was a stall."""
        start, end = self._pause = self._stream.pause
        if end - start >= self._stream.shortest_period:
            return  # it may be the usual gap between two rounds of renewals
        overdue = [
            record
            for record in self._deadlines.peek(end)
            if not record.gone and record.heard == record.view.last_heard
            if start < record.heard + record.period * _ALLOWANCE < end
        ]
        # A zone that was missing renewals before the pause began says nothing about the pause.
        earlier = {one.zone for one in overdue if one.heard + one.period * _JITTER < start}
        if len({one.zone for one in overdue} - earlier) > 1:
            self._stream.note_stall()

    def _wake(self, record: NodeRecord, before: float, now: float) -> None:
        first = record.steady_since == inf
        if first or now - before > record.period * _LONGEST_HEALTHY_GAP:
            record.steady_since = now
        if record.late:
            if record.window is not None and now >= self.lost_at(record):
                self._windows.note_done(record.view.signals, now)
                end_announcements(record.view.signals)
            if not self.on_time:
                # All nodes were silent, so the others get time to reconnect too.
                self._stream.reconnecting_since = now
            self._expect_again(record, now)
        elif first and record.view.state == "healthy" and record.status == "True":
            record.wake_at = self.stable_at(record, now)
            if not record.joined_in_cut:
                return
        record.wake_at = inf
        self.changed[record] = None

    def _expect_again(self, record: NodeRecord, now: float) -> None:
        self._count(record, -1)
        record.late = record.missing = False
        self._count(record, 1)
        self._check_at(now + record.period * _ALLOWANCE, record)

    def _check_at(self, when: float, record: NodeRecord) -> None:
        record.check_at = when
        self._deadlines.add(when, record)

    def _miss(self, record: NodeRecord, due: float) -> None:
        onset, left = due, record.heard
        if record.view.last_heard is None and record.silent_when_listed is not None:
            onset = left = record.silent_when_listed
        if record.window is None or record.window.until <= due:
            record.window = self._windows.open(record.view.signals, onset, left)
        self._count(record, -1)
        record.late, record.missing = True, record.window is None
        record.due, record.wake_at, record.check_at = due, -inf, inf
        self._count(record, 1)
        self.changed[record] = None
        if record.missing:
            self._add_to_run(record)

    def _add_to_run(self, record: NodeRecord) -> None:
        zone = record.zone
        self.stirred[zone] = None
        if zone.heard > record.due:
            self.stray_misses += 1
            return
        if not zone.run:
            zone.counts_before_run = (self.renewals, self.stray_misses)
        insort(zone.run, record, key=lambda one: one.due)

    def _count(self, record: NodeRecord, step: int) -> None:
        if not record.late:
            record.zone.on_time += step
            self.on_time += step
        elif record.missing:
            record.zone.missing += step

    def _count_period(self, period: float, step: int) -> None:
        if period:
            self._periods[period] += step
            if not self._periods[period]:
                del self._periods[period]
            self._stream.shortest_period = min(self._periods, default=0.0)
