"""The current reports, counted by pair of zones as they come and go."""

import heapq
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from zonewatch.detectors.mesh.report import Reachability, Report

Pair = tuple[str, str]

_FOUND_WITHIN = 30.0
"""How long witnesses may go on probing the former address of an agent that was replaced."""


@dataclass(slots=True)
class Count:
    """What the agents of one zone say about their partners in another."""

    said: Counter[Reachability] = field(default_factory=Counter)
    complainers: Counter[str] = field(default_factory=Counter)
    """The agents that say `silent` or `deaf`."""
    lost_at_home: int = 0
    """How often `silent` is said of a node that its own zone has lost too."""


class Tally:
    def __init__(self) -> None:
        self.zone_of: dict[str, str | None] = {}
        self.counts: dict[Pair, Count] = {}
        """By (the witnesses' zone, their partners' zone)."""
        self.opinions: dict[str, dict[str, Reachability]] = {}
        """By node, what each witness says of it."""
        self.silent_since: dict[str, float] = {}
        """Nodes that some witness calls silent."""
        self.reports: dict[str, Report] = {}
        self.reported_at: dict[str, float] = {}
        self.zone_reported_at: dict[str, float] = {}
        self.departed: dict[str, float | None] = {}
        """Agents that said goodbye, with the time of their return. Their silence is excused."""
        self.lasts = 0.0
        """How long the latest report counts, which grows with the cluster."""
        self.revision = 0
        """Rises when what is said changes, and not when it is merely repeated."""
        self._counted: dict[str, list[tuple[Pair, Reachability, bool]]] = {}
        self._expiries: list[tuple[float, str]] = []

    def take(self, report: Report, now: float) -> None:
        node = report.node
        former = self.reports.get(node)
        if former is None:
            heapq.heappush(self._expiries, (now + report.lasts, node))
        self.reports[node], self.lasts = report, report.lasts
        self.reported_at[node] = now
        if (zone := self.zone_of.get(node)) is not None:
            self.zone_reported_at[zone] = now
        if former is None or former.peers != report.peers:
            self._replace_opinions(node, former.peers if former else {}, report.peers, now)
        if report.leaving:
            self.departed[node] = None
            self._recount(self.opinions.get(node, ()))
        elif node in self.departed:
            returned = self.departed[node] = self.departed[node] or now
            found = "answers" in report.peers.values() and node not in self.silent_since
            if found or now - returned > _FOUND_WITHIN:
                del self.departed[node]
                self._recount(self.opinions.get(node, ()))

    def expire(self, now: float) -> None:
        while self._expiries and self._expiries[0][0] <= now:
            _, node = heapq.heappop(self._expiries)
            end = self.reported_at[node] + self.reports[node].lasts
            if end > now:
                heapq.heappush(self._expiries, (end, node))
                continue
            self._replace_opinions(node, self.reports.pop(node).peers, {}, now)
            if node not in self.zone_of:
                self._drop(node)

    def place(self, node: str, zone: str | None) -> None:
        if node not in self.zone_of or self.zone_of[node] != zone:
            self.zone_of[node] = zone
            self._recount([node, *self.opinions.get(node, ())])

    def forget(self, node: str) -> None:
        self.zone_of.pop(node, None)
        self._recount([node, *self.opinions.get(node, ())])
        if node not in self.reports:
            self._drop(node)

    def spoke_since_silent(self, node: str) -> bool:
        """Of a node that some witness calls silent."""
        return node in self.reports and self.reported_at[node] > self.silent_since[node]

    def _drop(self, node: str) -> None:
        self.reported_at.pop(node, None)
        self.departed.pop(node, None)

    def _replace_opinions(
        self, witness: str, old: dict[str, Reachability], new: dict[str, Reachability], now: float
    ) -> None:
        affected = {witness}
        for peer in old.keys() | new.keys():
            if old.get(peer) == new.get(peer):
                continue
            opinions = self.opinions.setdefault(peer, {})
            if "silent" in (old.get(peer), new.get(peer)) and self._are_neighbours(witness, peer):
                affected.update(opinions)
            if peer in new:
                opinions[witness] = new[peer]
            else:
                del opinions[witness]
            if "silent" in opinions.values():
                self.silent_since.setdefault(peer, now)
            else:
                self.silent_since.pop(peer, None)
            if not opinions:
                del self.opinions[peer]
        self._recount(sorted(affected))

    def _are_neighbours(self, one: str, other: str) -> bool:
        return self.zone_of.get(one) == self.zone_of.get(other)

    def _is_lost_at_home(self, node: str) -> bool:
        return any(
            reachability == "silent" and self._are_neighbours(witness, node)
            for witness, reachability in self.opinions.get(node, {}).items()
        )

    def _recount(self, witnesses: Iterable[str]) -> None:
        self.revision += 1
        for witness in witnesses:
            for opinion in self._counted.pop(witness, ()):
                self._add(witness, *opinion, -1)
            home = self.zone_of.get(witness)
            if home is None or witness not in self.reports:
                continue
            counted = self._counted[witness] = []
            for peer, said in self.reports[witness].peers.items():
                if (zone := self.zone_of.get(peer)) is not None and zone != home:
                    reachability = "left" if said == "silent" and peer in self.departed else said
                    at_home = reachability == "silent" and self._is_lost_at_home(peer)
                    counted.append(((home, zone), reachability, at_home))
                    self._add(witness, *counted[-1], 1)

    def _add(
        self, witness: str, pair: Pair, reachability: Reachability, at_home: bool, step: int
    ) -> None:
        count = self.counts.get(pair) or self.counts.setdefault(pair, Count())
        count.said[reachability] += step
        count.lost_at_home += step * at_home
        if reachability in ("silent", "deaf"):
            count.complainers[witness] += step
            if not count.complainers[witness]:
                del count.complainers[witness]
        if step < 0 and not count.said.total():
            del self.counts[pair]
