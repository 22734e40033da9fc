"""Looks at the measured paths now and then, and keeps the impairments that it has found."""

from collections.abc import Sequence

from zonewatch.config.agents import AgentSettings
from zonewatch.detectors.mesh.quality.blame import blame, direction_of
from zonewatch.detectors.mesh.quality.paths import Path, measured_paths
from zonewatch.detectors.mesh.quality.symptoms import Delay, Loss, Symptom
from zonewatch.detectors.mesh.tally import Tally
from zonewatch.detectors.mesh_observation import Direction, Impairment, Subject

_PATHS_A_SECOND = 10_000
"""A large cluster is looked at less often, which bounds the cost."""


class QualityMonitor:
    def __init__(self, settings: AgentSettings, tally: Tally) -> None:
        self._settings, self._tally = settings, tally
        # A subject has one reason at a time, and the later symptom here prevails.
        self._symptoms = (Delay(settings.tolerated_delay), Loss(settings.tolerated_loss))
        self._found: dict[str, dict[Subject, Impairment]] = {s.reason: {} for s in self._symptoms}
        self._impairments: dict[Subject, Impairment] = {}
        self._slow_since: dict[Subject, float] = {}
        self._due = float("-inf")

    def impairments(self, now: float) -> dict[Subject, Impairment]:
        if now >= self._due:
            interval = self._settings.interval
            paths = list(measured_paths(self._tally, interval, now))
            self._due = now + max(interval / 2.5, len(paths) / _PATHS_A_SECOND)
            self._impairments = {}
            for symptom in self._symptoms:
                self._found[symptom.reason] = self._find(symptom, paths, now)
                self._impairments |= self._found[symptom.reason]
        return self._impairments

    def _find(self, symptom: Symptom, paths: list[Path], now: float) -> dict[Subject, Impairment]:
        before, blamed = self._found[symptom.reason], {}
        faults = [symptom.faults(path.quality) for path in paths]
        if sum(map(bool, faults)) >= self._settings.witnesses:
            marked = [Path(*p[:5], f) if f else p for p, f in zip(paths, faults, strict=True)]
            blamed = blame(marked, symptom, before, self._settings.witnesses)
        if not symptom.is_random:
            self._slow_since = {subject: self._slow_since.get(subject, now) for subject in blamed}
            blamed = {s: own for s, own in blamed.items() if s in before or self._has_held(s, now)}
        return {
            subject: before.get(subject) or self._describe(subject, own, symptom, now)
            for subject, own in blamed.items()
        }

    def _has_held(self, subject: Subject, now: float) -> bool:
        """Until every agent has reported, the first to tell of a slow zone look like slow nodes."""
        return now - self._slow_since[subject] >= self._tally.lasts / 2

    def _describe(
        self, subject: Subject, paths: Sequence[Path], symptom: Symptom, now: float
    ) -> Impairment:
        direction: Direction = "outbound"
        if subject[0] != "link":
            direction, paths = direction_of(subject, paths)
        value, usual, beats = symptom.measure(paths)
        since = self._slow_since.get(subject, now) - beats * self._settings.interval
        witnesses = len({path.target for path in paths if path.faults})
        return Impairment(symptom.reason, direction, value, usual, witnesses, since)
