"""Verdicts held against what really happened in the model."""

from tests.simulation.receivers import Violation

_AGENTS_LAG = 10.0
"""Reports last 3.5 s, and the mesh waits for them to settle."""
_SURELY_SEEN = 40.0


class Truth:
    def __init__(self, run):
        self._run = run
        self._cluster = run.cluster
        self.planned = set()
        self.verdicts = 0
        self.false = []
        self.expected = 0
        self.missed = []

    def check(self, transition):
        if transition.state not in ("partitioned", "unreachable"):
            return
        if transition.previous == transition.state and transition.confidence == "probable":
            return
        self.verdicts += 1
        cluster = self._cluster
        if transition.reason == "ProbesFailed":
            if not self._was_disconnected(transition):
                raise Violation("connected-zone", f"agents confirmed a cut of {transition.subject}")
            return
        # What a verdict says is that these nodes have been silent since then.
        named = cluster.select(transition.name) or cluster.machines.values()
        since = min(transition.since, self._run.leader.sees_until)
        if any(machine.troubled_until < since - 1 for machine in named):
            self.false.append(f"{transition.subject} {transition.state}: {transition.message}")

    def _was_disconnected(self, transition):
        cluster, recently = self._cluster, self._cluster.now - _AGENTS_LAG
        zones = transition.name.split("->")
        links = (pair for pair, until in cluster.link_cut_until.items() if until > recently)
        if any(set(zones) <= set(pair) for pair in links):
            return True
        return any(all(m.isolated_until > recently for m in cluster.select(zone)) for zone in zones)

    def expect_partition(self, zone, lasts):
        if lasts > _SURELY_SEEN:
            self._cluster.after(_SURELY_SEEN, self._look_for, zone, self._cluster.now)

    def _look_for(self, zone, began):
        """Owed only if the observer could see: no outage, and a witness in another zone."""
        cluster, leader = self._cluster, self._run.leader
        machines = cluster.machines.values()
        witnessed = any(m.zone != zone and m.troubled_until < 0 for m in machines)
        excused = any(m.name in self.planned for m in cluster.select(zone))
        if not witnessed or excused or leader.blinded_until > began - 50:
            return
        if leader.disturbed_until > began + 10:
            return
        self.expected += 1
        told = self._run.receivers.ledger.last(f"zone/{zone}")
        if told is None or told.state != "partitioned":
            self.missed.append(f"zone/{zone} is {told.state if told else 'healthy'}")
