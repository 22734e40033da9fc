"""The current reports, counted by pair of zones as they come and go."""

import heapq
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from math import inf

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
        self._counted: dict[str, list[tuple[Pair, Reachability]]] = {}
        self._missing_a_neighbour: dict[str, str] = {}
        """The agents that call a node of their own zone silent, and that zone."""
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

    def pairs_with_lost_nodes(self, pairs: Iterable[Pair]) -> set[Pair]:
        """Those of `counts` whose silent nodes are lost to their own zone too.

        Where most of a zone dies, few of the dead have a neighbour left to say so. It is enough
        that they stopped reporting while a survivor goes on, and misses a neighbour of its own.
        """
        survived: dict[str, float] = {}
        for witness, zone in self._missing_a_neighbour.items():
            survived[zone] = max(self.reported_at[witness], survived.get(zone, -inf))

        def is_lost(node: str, zone: str) -> bool:
            if self._is_lost_at_home(node):
                return True
            outlived = node not in self.reported_at or survived[zone] > self.silent_since[node]
            return outlived and not self._heard_since_silent(node)

        return {
            (home, zone)
            for home, zone in pairs
            if zone in survived
            and all(
                is_lost(peer, zone)
                for witness in self.counts[home, zone].complainers
                for peer, said in self.reports[witness].peers.items()
                if said == "silent" and self.zone_of.get(peer) == zone and peer not in self.departed
            )
        }

    def _drop(self, node: str) -> None:
        self.reported_at.pop(node, None)
        self.departed.pop(node, None)

    def _replace_opinions(
        self, witness: str, old: dict[str, Reachability], new: dict[str, Reachability], now: float
    ) -> None:
        for peer in old.keys() | new.keys():
            if old.get(peer) == new.get(peer):
                continue
            opinions = self.opinions.setdefault(peer, {})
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
        self._recount([witness])

    def _are_neighbours(self, one: str, other: str) -> bool:
        return self.zone_of.get(one) == self.zone_of.get(other)

    def _is_lost_at_home(self, node: str) -> bool:
        return any(
            reachability == "silent" and self._are_neighbours(witness, node)
            for witness, reachability in self.opinions.get(node, {}).items()
        )

    def _heard_since_silent(self, node: str) -> bool:
        return self.spoke_since_silent(node) or any(
            reachability in ("answers", "deaf", "mute")
            and self.reported_at[witness] > self.silent_since[node]
            for witness, reachability in self.opinions[node].items()
        )

    def _recount(self, witnesses: Iterable[str]) -> None:
        self.revision += 1
        for witness in witnesses:
            for opinion in self._counted.pop(witness, ()):
                self._add(witness, *opinion, -1)
            self._missing_a_neighbour.pop(witness, None)
            home = self.zone_of.get(witness)
            if home is None or witness not in self.reports:
                continue
            counted = self._counted[witness] = []
            for peer, said in self.reports[witness].peers.items():
                reachability = "left" if said == "silent" and peer in self.departed else said
                if (zone := self.zone_of.get(peer)) is not None and zone != home:
                    counted.append(((home, zone), reachability))
                    self._add(witness, *counted[-1], 1)
                elif zone == home and reachability == "silent":
                    self._missing_a_neighbour[witness] = home

    def _add(self, witness: str, pair: Pair, reachability: Reachability, step: int) -> None:
        count = self.counts.get(pair) or self.counts.setdefault(pair, Count())
        count.said[reachability] += step
        if reachability in ("silent", "deaf"):
            count.complainers[witness] += step
            if not count.complainers[witness]:
                del count.complainers[witness]
        if step < 0 and not count.said.total():
            del self.counts[pair]
