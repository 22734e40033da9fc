"""When a maintenance signal explains a node's absence, and for how long."""

from bisect import bisect_right
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from math import inf

from zonewatch.config.detection import MaintenanceSettings
from zonewatch.detectors.maintenance_signals import MaintenanceSignal, SignalTable


@dataclass(frozen=True, slots=True)
class MaintenanceWindow:
    signal: MaintenanceSignal
    until: float


class MaintenanceWindows:
    """Nodes that got the same signal at about the same time are a batch, such as a cordoned pool.

    Each node that is done renews the signal for the rest, so a roll may take any time.
    """

    def __init__(self, settings: MaintenanceSettings, table: SignalTable) -> None:
        self._settings = settings
        self._table = table
        self._last_done: dict[tuple[MaintenanceSignal, int], float] = {}
        self._unseen_steps = [-inf]

    def open(
        self, signals: Mapping[MaintenanceSignal, float], onset: float, left: float | None = None
    ) -> MaintenanceWindow | None:
        """For trouble that showed at `onset`, on a node that was last known well at `left`."""
        step = self._unseen_steps[bisect_right(self._unseen_steps, onset) - 1]
        rolling = onset <= step + self._settings.mark_valid_for
        signal = self._table.most_specific(
            one
            for one, since in signals.items()
            if since <= onset and (rolling or onset <= self.valid_until(one, since))
        )
        if signal is None:
            return None
        return MaintenanceWindow(signal, (left or onset) + self._settings.return_within)

    def valid_until(self, signal: MaintenanceSignal, since: float) -> float:
        batch = self._batch(since)
        done = (self._last_done.get((signal, batch + step), since) for step in (-1, 0, 1))
        return max(since, *done) + self._settings.mark_valid_for

    def note_done(self, signals: Mapping[MaintenanceSignal, float], now: float) -> None:
        """A node came back with these signals, lost them, or was deleted."""
        if signals:
            stale = now - self._settings.mark_valid_for
            self._last_done = {key: at for key, at in self._last_done.items() if at > stale}
            self._last_done |= {(one, self._batch(since)): now for one, since in signals.items()}

    def note_start(self, turned_ready: Iterable[float]) -> None:
        """Any node that turned Ready before this process started may have been a step of a roll."""
        self._unseen_steps = [-inf, *sorted(turned_ready)]

    def _batch(self, since: float) -> int:
        return int(since // self._settings.mark_valid_for)
