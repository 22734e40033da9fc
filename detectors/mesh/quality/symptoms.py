"""Whether a group of paths loses packets, or is slow, and by how much."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from math import log
from statistics import fmean, median
from typing import NamedTuple, Protocol

from zonewatch.detectors.lifecycle import HIGH_LATENCY, PACKET_LOSS
from zonewatch.detectors.mesh.quality.paths import Path
from zonewatch.detectors.mesh.report import WINDOW, PathQuality

SPANS = (8, 12, 16, 24, WINDOW)
"""The numbers of latest beats that are looked at: heavy loss shows in few, light loss in many."""
FEWEST_LOSSY_BEATS = 7
"""A short burst falls into two beats at most, so three bursts make no verdict."""
SURPRISE = 24.0
"""The log-likelihood ratio against the tolerated loss that a verdict needs."""
_LINGERING_BEATS, _LINGERING_SURPRISE = 4, 6.0
_TIMES_TOLERATED = 3


class Measure(NamedTuple):
    value: float
    usual: float
    beats: int
    """How long it has been seen."""


class Symptom(Protocol):
    reason: str
    is_random: bool
    """Its faults come by chance, so a difference between two groups of paths may be chance too."""

    def faults(self, quality: PathQuality) -> Sequence[int]: ...

    def is_evident(self, paths: Sequence[Path]) -> bool:
        """Enough to begin a verdict."""

    def lingers(self, paths: Sequence[Path]) -> bool:
        """Enough to keep one."""

    def measure(self, paths: Sequence[Path]) -> Measure: ...


def _beats_ago(paths: Sequence[Path]) -> Iterator[int]:
    return (path.age + beat for path in paths for beat in path.faults)


class Loss:
    reason = PACKET_LOSS
    is_random = True

    def __init__(self, tolerated: float) -> None:
        self._tolerated = tolerated

    def faults(self, quality: PathQuality) -> Sequence[int]:
        """A run of lost probes counts once, where it began."""
        if not quality.lost:
            return ()
        starts = quality.lost & ~(quality.lost >> 1)
        return [bit for bit in range(starts.bit_length()) if starts >> bit & 1]

    def is_evident(self, paths: Sequence[Path]) -> bool:
        return self._surprise(_beats_ago(paths), len(paths), FEWEST_LOSSY_BEATS)[0] >= SURPRISE

    def lingers(self, paths: Sequence[Path]) -> bool:
        """By each path's latest report, however old: between two reports, nothing has healed."""
        beats = (beat for path in paths for beat in path.faults)
        return self._surprise(beats, len(paths), _LINGERING_BEATS)[0] >= _LINGERING_SURPRISE

    def measure(self, paths: Sequence[Path]) -> Measure:
        span = self._surprise(_beats_ago(paths), len(paths), _LINGERING_BEATS)[1]
        ages = sorted(ago for ago in _beats_ago(paths) if ago < span) or [0]
        # The oldest losses are left out: around them, some paths had not yet gone bad.
        beats = max(ages[len(ages) * 3 // 4], ages[0] + 1)
        recent = [(path.quality, max(beats - path.age, 0)) for path in paths]
        probes = sum(min(quality.probes, count) for quality, count in recent)
        lost = sum((quality.lost % 2**count).bit_count() for quality, count in recent)
        usual = fmean(path.quality.usual_loss for path in paths)
        return Measure(lost / max(probes, 1), usual, ages[-1] + 1)

    def _surprise(self, beats: Iterable[int], paths: int, fewest_beats: int) -> tuple[float, int]:
        """The highest log-likelihood ratio of any span, and that span."""
        by_beat = Counter(beats)
        best = (0.0, WINDOW)
        for span in SPANS:
            counts = sorted((by_beat.get(ago, 0) for ago in range(span)), reverse=True)
            # No beat counts for more than a typical one, so a burst weighs little however wide.
            cap = min(counts[fewest_beats - 1], counts[span // 2] + 1)
            seen = sum(min(count, cap) for count in counts)
            expected = paths * span * self._tolerated
            if seen > _TIMES_TOLERATED * expected:
                best = max(best, (seen * log(seen / expected) - seen + expected, span))
        return best


class Delay:
    reason = HIGH_LATENCY
    is_random = False

    def __init__(self, tolerated: float) -> None:
        self._tolerated = tolerated

    def faults(self, quality: PathQuality) -> Sequence[int]:
        usual = quality.usual_round_trip
        slow = quality.round_trip > usual + max(self._tolerated, usual / 4)
        return (0,) if slow and not quality.slow_on_the_way_back else ()

    def is_evident(self, paths: Sequence[Path]) -> bool:
        return self._slow_share(paths) > 0.6

    def lingers(self, paths: Sequence[Path]) -> bool:
        return self._slow_share(paths) > 0.3

    def measure(self, paths: Sequence[Path]) -> Measure:
        slow = [path.quality for path in paths if path.faults]
        usual = median(quality.usual_round_trip for quality in slow)
        return Measure(median(quality.round_trip for quality in slow), usual, SPANS[0])

    @staticmethod
    def _slow_share(paths: Sequence[Path]) -> float:
        qualities = (path.quality for path in paths)
        timed = sum(one.round_trip > 0 and not one.slow_on_the_way_back for one in qualities)
        return sum(bool(path.faults) for path in paths) / max(timed, 1)
