"""From what zones say of each other to the status of each direction between them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import islice

from zonewatch.detectors.mesh.report import Reachability
from zonewatch.detectors.mesh.tally import Count, Pair, Tally
from zonewatch.detectors.mesh_observation import LinkStatus

_STRAGGLERS = 0.1
"""The share of a large zone's word that may lag behind, in reports not yet renewed."""
_NOTHING = Count()


@dataclass(frozen=True, slots=True)
class Reading:
    statuses: dict[Pair, LinkStatus]
    """By (from, to), for the zones that probe each other."""
    zones: frozenset[str]
    """The zones that are known to have agents."""
    heard: frozenset[str]
    """Those whose reports are up to date."""
    lost_since: dict[Pair, float]
    """By (from, to): since when the receivers have called the senders silent."""


def read_links(
    tally: Tally, witnesses: int, lost_since: Mapping[Pair, float], now: float
) -> Reading:
    counts = tally.counts
    zones = frozenset(zone for pair in counts for zone in pair)
    silent = [pair for pair, count in counts.items() if _nearly_all(count, "silent")]
    # Nodes that are lost to their own zone too say nothing about the link.
    explained = tally.pairs_with_lost_nodes(silent)
    lost = {
        (source, target): lost_since.get((source, target), now)
        for target, source in silent
        if (target, source) not in explained
    }
    # A zone that still says "answers" of one that has lost it spoke either before the cut, and
    # then none of its word holds, or after it, and then the two disagree.
    outdated, disputed = set(), set()
    for (source, target), since in lost.items():
        said = counts.get((source, target), _NOTHING).said
        if said["answers"] > said["silent"] + said["deaf"]:
            if tally.zone_reported_at.get(source, since) <= since:
                outdated.add(source)
            else:
                disputed |= {(source, target), (target, source)}
    heard = frozenset(witness for witness, _ in counts) - outdated
    current = {pair: count for pair, count in counts.items() if pair[0] in heard}
    statuses: dict[Pair, LinkStatus] = {
        pair: _settle(current, *pair) if pair in disputed else _status(current, lost, *pair)
        for pair in sorted({*counts, *(pair[::-1] for pair in counts)})
    }
    down = [pair for pair, status in statuses.items() if status == "down"]
    for pair in down:
        if not _corroborated(pair, down, current, witnesses):
            statuses[pair] = "unknown"
    return Reading(statuses, zones, heard, lost)


def _nearly_all(count: Count, reachability: Reachability) -> bool:
    said, total = count.said, count.said.total()
    passing = said["answers"] + said["mute"] + (said["deaf"] if reachability == "silent" else 0)
    return said[reachability] > total / 2 and passing <= _STRAGGLERS * total


def _status(
    counts: Mapping[Pair, Count], lost: Collection[Pair], source: str, target: str
) -> LinkStatus:
    """The receivers know best. Without their word, the senders know what came back."""
    if receivers := counts.get((target, source)):
        said = receivers.said
        if (source, target) in lost:
            return "down"
        if said["answers"] or said["deaf"] or said["mute"]:
            return "up"
    else:
        senders = counts.get((source, target), _NOTHING)
        said = senders.said
        if _nearly_all(senders, "deaf"):
            return "down"
        if said["answers"] + said["mute"] > said["silent"] + said["deaf"]:
            return "up"
    return "unverified" if said["never"] and not said["silent"] else "unknown"


def _settle(counts: Mapping[Pair, Count], source: str, target: str) -> LinkStatus:
    """Agents that still hear each other prove a disputed link, however many nodes are lost."""
    ends = (counts.get(pair, _NOTHING) for pair in ((source, target), (target, source)))
    return "up" if all(count.said["answers"] for count in ends) else "unknown"


def _corroborated(link: Pair, down: list[Pair], counts: Mapping[Pair, Count], needed: int) -> bool:
    """Zones of one node have one witness a link, so those of its ends' other broken links count."""
    complainers: set[str] = set()
    for other in [link, *down]:
        if other[0] in link or other[1] in link:
            for pair in (other, other[::-1]):
                complainers.update(islice(counts.get(pair, _NOTHING).complainers, needed))
            if len(complainers) >= needed:
                return True
    return False
