"""Agents that probe each other over a network with loss and delay.

Each has the real meter for each partner, and sends the reports that the real one would.
"""

import random
from heapq import heapify, heapreplace
from math import inf

from zonewatch.agent.path_meter import PathMeter
from zonewatch.config.agents import AgentSettings
from zonewatch.detectors.mesh.mesh import Mesh
from zonewatch.detectors.mesh.peers import Ring, node_id
from zonewatch.detectors.mesh.report import Report

INTERVAL = 0.5
RETRY_AFTER = 0.15
TICK = 0.1


def partners_in(zones):
    ring = Ring()
    for node, zone in zones.items():
        ring.add(node, zone)
    return {node: [c.node for c in ring.peers_of(node) if c.pace == 1] for node in zones}


def nodes_of(sizes):
    return {f"{zone}-{n}": zone for zone, size in sizes.items() for n in range(1, size + 1)}


class GrayNetwork:
    """`loss` and `delay` map (from, to) to a share and to seconds. Each end is a zone, a node, or
    "*" for all outside the other end. `dropped` holds single probes: (from, to, beat)."""

    def __init__(self, sizes, seed, base_loss=0.001, heartbeat=1.0, start=0.0):
        self.rng = rng = random.Random(seed)
        self.zones = nodes_of(sizes)
        self.partners = partners_in(self.zones)
        self.loss, self.delay, self.dropped = {}, {}, set()
        self.now = start
        self._base_loss, self._heartbeat = base_loss, heartbeat
        self._meters, self._clocks = {}, {}
        for node in self.zones:
            self.restart(node)
        # The nodes' clocks differ, so their beats do.
        self._agenda = [
            (start + rng.uniform(0, period), kind, node, period)
            for node in self.zones
            for kind, period in (("beat", INTERVAL), ("report", heartbeat))
        ]
        heapify(self._agenda)
        self._led = {
            node: [peer for peer in peers if node_id(node) < node_id(peer)]
            for node, peers in self.partners.items()
        }
        self._retries = []

    def restart(self, node):
        self._clocks[node] = self.now - self.rng.random(), 1 + self.rng.uniform(-1e-4, 1e-4)
        for peer in self.partners[node]:
            self._meters[node, peer] = PathMeter(INTERVAL)
            if meter := self._meters.get((peer, node)):
                meter.new_session()

    def reports_until(self, moment):
        reports, agenda = [], self._agenda
        while agenda[0][0] <= moment:
            self.now, kind, node, period = agenda[0]
            heapreplace(agenda, (self.now + period, kind, node, period))
            while self._retries and self._retries[0][0] <= self.now:
                _, source, target = self._retries.pop(0)
                self._send(source, target, regular=False)
            if kind == "report":
                reports.append(self._report(node))
                continue
            for peer in self._led[node]:
                if self._send(node, peer):
                    self._send(peer, node)
        self.now = moment
        return reports

    def _report(self, node):
        peers = self.partners[node]
        paths = {peer: self._meters[node, peer].quality(self.now) for peer in peers}
        return Report(
            node=node,
            peers=dict.fromkeys(peers, "answers"),
            paths={peer: path for peer, path in paths.items() if path},
            lasts=3.5 * self._heartbeat,
        )

    def _clock(self, node):
        began, rate = self._clocks[node]
        return (self.now - began) * rate

    def _on(self, faults, source, target):
        def covers(end, node, other_end):
            names = (node, self.zones[node])
            return other_end not in names if end == "*" else end in names

        return sum(
            amount
            for (one, other), amount in faults.items()
            if covers(one, source, other) and covers(other, target, one)
        )

    def _send(self, source, target, regular=True):
        sender, receiver = self._meters[source, target], self._meters[target, source]
        if regular:
            sender.count_sent()
        chance = self._base_loss + (self._on(self.loss, source, target) if self.loss else 0)
        if self.rng.random() < chance or (source, target, self.now // INTERVAL) in self.dropped:
            self._retries.append((self.now + RETRY_AFTER, source, target))
            return False
        receiver.receive(sender.sent, regular, self.now)
        if regular:
            # Mostly a few milliseconds of jitter, and now and then hundreds.
            here, back = (0.0005 + 0.001 * (self.rng.paretovariate(1.2) - 1) for _ in range(2))
            if self.delay:
                here += self._on(self.delay, source, target)
                back += self._on(self.delay, target, source)
            receiver.time_round_trip(here + back, here + self._clock(target) - self._clock(source))
        return True


class Observed(GrayNetwork):
    """With a replica's mesh that hears every report."""

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.mesh = Mesh(AgentSettings())
        for node, zone in self.zones.items():
            self.mesh.place(node, zone)
        self.found = {}
        """Every impairment so far by its subject, like `zone/c`, with the time it was found."""
        self.open = set()

    def run(self, seconds, tick=TICK, until=None):
        """Returns how long it took until the subject `until` was blamed."""
        start = self.now
        for step in range(1, round(seconds / tick) + 1):
            for report in self.reports_until(start + step * tick):
                self.mesh.report(report, self.now)
            impairments = self.mesh.observation(self.now).impairments.items()
            named = {f"{key[0]}/{'->'.join(key[1:])}": found for key, found in impairments}
            self.open = set(named)
            self.found = {name: (self.now, found) for name, found in named.items()} | self.found
            if until in named:
                return self.now - start
        return inf


def both_ways(one, other, amount):
    return {(one, other): amount, (other, one): amount}
