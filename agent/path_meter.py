"""Measures the loss from one peer, and the round trip to it. No I/O: time is an argument.

Each end numbers its regular probes, so a gap in the numbers is a loss in that one direction,
however late either agent runs. The quick probes after a miss are not numbered: they follow a loss,
and would make a burst look longer than it was.
"""

from collections import deque

from zonewatch.detectors.mesh.report import WINDOW, PathQuality

NUMBERS = 2**16
_WINDOW_BITS = 2**WINDOW - 1
_LONGEST_GAP = 8
"""In probes. A longer one is a cut or a pause, and the window starts again after it."""
_ROUND_TRIPS = 10
_USUAL_LOSS_OVER = 7200
"""Probes: an hour's, by default."""
_USUAL_RISES_BY = 0.010 / 3600
"""Seconds a second. A path that stays 100 ms slower is called slow for about eight hours."""
_NEARLY_USUAL = 0.005
_CLOCKS_AGREE_FOR = 60
"""Round trips. After that, two clocks may have drifted apart by as much as a delay."""


class PathMeter:
    def __init__(self, interval: float) -> None:
        self.sent = 0
        """The number of our latest regular probe to the peer."""
        self._interval = interval
        self._number: int | None = None
        self._counted_at = float("-inf")
        self._probes = self._lost = 0
        self._older_probes, self._usual_loss = 0, 0.0
        self._round_trips: deque[float] = deque(maxlen=_ROUND_TRIPS)
        self._round_trip = self._usual_round_trip = 0.0
        self._ways_here: deque[float] = deque(maxlen=_ROUND_TRIPS)
        self._usual_way_here, self._comparable_for = 0.0, 0
        self._slow_on_the_way_back = False

    def count_sent(self) -> None:
        self.sent = (self.sent + 1) % NUMBERS

    def skip_gap(self) -> None:
        """Whatever is missing before the next packet was not lost by the network."""
        self._number = None

    def new_session(self) -> None:
        self.skip_gap()
        self._ways_here.clear()
        self._comparable_for = 0

    def receive(self, number: int, regular: bool, now: float) -> None:
        gap = int(regular) if self._number is None else (number - self._number) % NUMBERS
        self._number = number
        if not gap:
            return
        if gap > _LONGEST_GAP or self._is_stale(now):
            self._probes = self._lost = 0
        else:
            for _ in range(gap - regular):
                self._push(lost=True)
        if regular:
            self._push(lost=False)
        self._counted_at = now

    def time_round_trip(self, seconds: float, way_here: float) -> None:
        """`way_here` is from the peer's clock to ours, so only its changes mean anything."""
        self._round_trips.append(max(seconds, 1e-4))
        self._ways_here.append(way_here)
        if len(self._round_trips) == _ROUND_TRIPS:
            # Jitter only ever adds, and a step of the clock spoils two samples at most.
            self._round_trip = sorted(self._round_trips)[2]
            usual = self._usual_round_trip or self._round_trip
            self._usual_round_trip = min(self._round_trip, usual + _USUAL_RISES_BY * self._interval)
            self._locate_delay()

    def quality(self, now: float) -> PathQuality | None:
        if self._is_stale(now):
            return None
        return PathQuality(
            self._probes,
            self._lost,
            self._usual_loss,
            self._round_trip,
            self._usual_round_trip,
            self._slow_on_the_way_back,
        )

    def _locate_delay(self) -> None:
        if len(self._ways_here) < _ROUND_TRIPS:
            return
        way_here, added = sorted(self._ways_here)[2], self._round_trip - self._usual_round_trip
        if added < _NEARLY_USUAL:
            self._usual_way_here, self._comparable_for = way_here, _CLOCKS_AGREE_FOR
            self._slow_on_the_way_back = False
        elif self._comparable_for:
            self._comparable_for -= 1
            self._slow_on_the_way_back = way_here - self._usual_way_here < added / 4

    def _is_stale(self, now: float) -> bool:
        return now - self._counted_at > _LONGEST_GAP * self._interval

    def _push(self, lost: bool) -> None:
        if self._probes == WINDOW:
            self._older_probes = min(self._older_probes + 1, _USUAL_LOSS_OVER)
            oldest = self._lost >> WINDOW - 1
            self._usual_loss += (oldest - self._usual_loss) / self._older_probes
        else:
            self._probes += 1
        self._lost = (self._lost << 1 | lost) & _WINDOW_BITS
