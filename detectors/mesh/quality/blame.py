"""Which zones, links and nodes explain the faulty paths: a pure function of the paths.

A subject is blamed only if the symptom is spread over it, so that nothing smaller explains it. A
zone or a node must also be clearly worse than its like. What a subject explains counts against
no other.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Sequence
from math import inf, log

from zonewatch.detectors.mesh.quality.paths import Path, count_faults, crosses
from zonewatch.detectors.mesh.quality.symptoms import Symptom
from zonewatch.detectors.mesh_observation import Direction, Subject

_TIMES_WORSE = 3.0
_STILL_TIMES_WORSE = 2.0
_SURPRISE = 7.0
"""The log-likelihood ratio against being no worse than the others, for a single candidate."""
_ONE_WAY = 5
"""One direction is named alone if it has this many times the other's faults."""

_Part = Callable[[Path], Hashable]
"""Names the smaller thing that a path belongs to."""


def blame(
    paths: Sequence[Path], symptom: Symptom, blamed: Collection[Subject], witnesses: int
) -> dict[Subject, list[Path]]:
    """The subjects to blame, each with its paths. Those `blamed` so far need less evidence."""
    groups = _by_subject(paths)
    comparison = _Comparison(paths)
    scopes = Counter(subject[0] for subject in groups)
    faulty = (subject for subject, own in groups.items() if _count_faulty(own) >= witnesses)
    found: dict[Subject, list[Path]] = {}
    for subject in sorted(faulty, key=lambda subject: (_rank(subject, blamed), subject)):
        scope, again = subject[0], subject in blamed
        # A link that was blamed before its zone has not recovered by that.
        own = groups[subject] if again and scope == "link" else comparison.left(groups[subject])
        if _count_faulty(own) < witnesses or not symptom.lingers(own):
            continue
        rests = [_without_worst(own, part) for part in _parts(subject)]
        if any(_TIMES_WORSE * _rate(rest) < _rate(own) for rest in rests):
            continue
        times, surprise = comparison.compare(subject, own)
        no_chance = not symptom.is_random or surprise >= _SURPRISE + log(scopes[scope])
        worse = times >= (_STILL_TIMES_WORSE if again else _TIMES_WORSE)
        # Also before it is sure, so that the links of a zone are not blamed ahead of the zone.
        if worse or (scope == "zone" and times >= _STILL_TIMES_WORSE and not no_chance):
            comparison.explain(own)
        if not worse:
            continue
        if again or (no_chance and symptom.is_evident(own) and all(map(symptom.lingers, rests))):
            found[subject] = own
    return found


def direction_of(subject: Subject, paths: Sequence[Path]) -> tuple[Direction, Sequence[Path]]:
    """The direction of a zone's or a node's faults, and its paths in that direction."""
    scope, name = subject[:2]
    outbound: list[Path] = []
    inbound: list[Path] = []
    for path in paths:
        sender = path.link[0] if scope == "zone" else path.source
        (outbound if sender == name else inbound).append(path)
    if count_faults(outbound) > _ONE_WAY * count_faults(inbound):
        return "outbound", outbound
    if count_faults(inbound) > _ONE_WAY * count_faults(outbound):
        return "inbound", inbound
    return "both", paths


def _rank(subject: Subject, blamed: Collection[Subject]) -> int:
    if subject in blamed and subject[0] != "link":
        return ("zone", "node").index(subject[0])
    return 2 + ("zone", "link", "node").index(subject[0])


def _by_subject(paths: Sequence[Path]) -> dict[Subject, list[Path]]:
    groups: dict[Subject, list[Path]] = defaultdict(list)
    links: dict[tuple[str, str], list[Path]] = defaultdict(list)
    for path in paths:
        groups["node", path.source].append(path)
        groups["node", path.target].append(path)
        links[path.link].append(path)
    for (source, target), own in links.items():
        if crosses((source, target)):
            groups["link", source, target] = own
            groups["zone", source] += own
            groups["zone", target] += own
    return groups


def _count_faulty(paths: Sequence[Path]) -> int:
    return sum(bool(path.faults) for path in paths)


def _parts(subject: Subject) -> tuple[_Part, ...]:
    scope, name = subject[:2]
    if scope == "link":
        return (lambda path: path.source), (lambda path: path.target)
    if scope == "node":
        return (lambda path: path.target if path.source == name else path.source,)
    return (
        lambda path: path.source if path.link[0] == name else path.target,
        lambda path: path.link[1] if path.link[0] == name else path.link[0],
    )


def _without_worst(paths: Sequence[Path], part: _Part) -> Sequence[Path]:
    """Without the parts that have the most faults, unless there is only one part."""
    faults: Counter[Hashable] = Counter()
    for path in paths:
        faults[part(path)] += len(path.faults)
    worst = dict(faults.most_common(max(1, min(len(faults), faults.total()) // 4)))
    return [path for path in paths if part(path) not in worst] or paths


def _rate(paths: Sequence[Path]) -> float:
    return count_faults(paths) / len(paths)


class _Comparison:
    """The paths that no blamed subject explains yet, counted by link."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._explained: set[tuple[str, str]] = set()
        self._paths = Counter(path.link for path in paths)
        self._faults = Counter(path.link for path in paths for _ in path.faults)

    def left(self, paths: Sequence[Path]) -> list[Path]:
        return [path for path in paths if (path.source, path.target) not in self._explained]

    def explain(self, paths: Sequence[Path]) -> None:
        for path in self.left(paths):
            self._explained.add((path.source, path.target))
            self._paths[path.link] -= 1
            self._faults[path.link] -= len(path.faults)

    def compare(self, subject: Subject, own: Sequence[Path]) -> tuple[float, float]:
        """How many times worse these paths are than their like, and how unlikely that is by chance.

        A zone's paths are compared with all others between zones, a node's with the others on the
        same links. A link is compared with none, since all may be bad.
        """
        if subject[0] == "link":
            return inf, inf
        if subject[0] == "zone":
            _, own = direction_of(subject, own)
            links = [link for link in self._paths if crosses(link) and subject[1] not in link]
            total = count_faults(own) + sum(self._faults[link] for link in links)
            fair = total * len(own) / (len(own) + sum(self._paths[link] for link in links))
        else:
            shares = Counter(path.link for path in own).items()
            total = sum(self._faults[link] for link, _ in shares)
            fair = sum(self._faults[link] * count / self._paths[link] for link, count in shares)
        seen = count_faults(own)
        if seen <= fair:
            return 0.0, 0.0
        others, others_fair = total - seen, total - fair
        surprise = seen * log(seen / fair) + (others and others * log(others / others_fair))
        return (seen / fair) * (others_fair / others) if others else inf, surprise
