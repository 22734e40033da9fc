"""One seed: a cluster, faults, the rules at every step, then healing."""

import random
from collections import Counter
from dataclasses import dataclass, field, replace

from tests.simulation import faults
from tests.simulation.cluster import Cluster
from tests.simulation.delivery import deliver
from tests.simulation.observer import Observer
from tests.simulation.receivers import Receivers, Violation
from tests.simulation.truth import Truth
from tests.simulation.writer import Writer
from zonewatch.config.detection import DetectionSettings
from zonewatch.detectors.mesh.mesh import Mesh
from zonewatch.detectors.mesh_observation import Cut

SETTINGS = DetectionSettings()
STEP = 0.5
WARM_UP = 15.0
FAULTS_WITHIN = 60.0
HEALS_WITHIN = 300.0

SABOTAGE = {
    "one-witness": "connected-zone",
    "ignores-blindness": "blind-action",
    "no-zone-limit": "over-budget",
    "ignores-resource-version": "foreign-mark",
    "trusts-the-switch": "fence-without-proof",
    "forgets-incidents": "incident-left-open",
    "never-lifts": "mark-left",
    "acknowledges-early": "delivery",
    "reorders": "delivery",
    "publishes-as-a-standby": "unbroken-story",
}
"""Each way to break a safety rule at a seam of the real code, and the rule that must catch it."""


class CredulousMesh(Mesh):
    """Takes any one agent's silence for a cut of its zone."""

    def __init__(self, settings):
        super().__init__(settings)
        self._blamed = frozenset()

    def report(self, report, now):
        super().report(report, now)
        self._blamed |= {peer[0] for peer, heard in report.peers.items() if heard != "answers"}

    def observation(self, now):
        return replace(super().observation(now), cut=Cut("full", (), (), self._blamed))


@dataclass
class Outcome:
    counts: Counter = field(default_factory=Counter)
    false: list = field(default_factory=list)
    missed: list = field(default_factory=list)


class Run:
    def __init__(self, seed, sabotage=None, agents_share=0.5):
        self.rng = rng = random.Random(seed)
        self.sabotage = sabotage
        self.zones = list("abcde"[: rng.choice((2, 3, 3, 3, 3, 4, 5))])
        self._agents = rng.random() < agents_share
        sizes = (1, 2, 2, 3, 4) if self._agents else (1, 2, 2, 3, 5, 12, 30)
        self.cluster = Cluster(
            rng,
            {zone: rng.choice(sizes) for zone in self.zones},
            in_step=rng.random() < 0.2,
            leaders=rng.choice(((1,), (1,), (2,), ())),
        )
        self.homes = [f"{zone}-1" for zone in rng.sample(self.zones, 2)]
        self.receivers, self.truth, self.writer = Receivers(), Truth(self), Writer(self)
        self.leader = self._observer(self.homes[0])
        self._standby = self._observer(self.homes[1]) if rng.random() < 0.3 else None
        self.writer.start()
        self._busy_until = self.cluster.now

    def busy_for(self, seconds):
        self._busy_until = max(self._busy_until, self.cluster.now + seconds)

    def change_leader(self):
        """To the warm standby if there is one, else to a process that starts cold."""
        self.leader.stop()
        self.leader = self._standby or self._observer(self.rng.choice(self.homes))
        if self.sabotage == "publishes-as-a-standby" and self._standby:
            self.leader.detector.restore([], self.cluster.now)
        elif self.sabotage != "forgets-incidents":
            self.leader.detector.restore(self.receivers.ledger.open_transitions(), self.cluster.now)
        self._standby = None
        self.writer.start()

    def draw(self):
        return self.rng.choices(faults.ALL, k=self.rng.randint(1, 5))

    def play(self, drawn, within):
        cluster = self.cluster
        for fault in drawn:
            cluster.after(WARM_UP + self.rng.uniform(0, within), fault, self)
        self.busy_for(WARM_UP + within)
        while cluster.now < self._busy_until + 15 or self._unfinished():
            self._step()
            if cluster.now > self._busy_until + HEALS_WITHIN:
                raise Violation(*self._unfinished())
        events = deliver(self.receivers.published, self.rng, self.sabotage)
        truth = self.truth
        counts = Counter(
            events=events, writes=self.writer.writes, verdicts=truth.verdicts, owed=truth.expected
        )
        counts["fenced"] = self.writer.freed
        return Outcome(counts, truth.false, truth.missed)

    def _observer(self, home):
        mesh = CredulousMesh if self.sabotage == "one-witness" else Mesh
        return Observer(self.cluster, SETTINGS, self._agents, home, mesh)

    def _step(self):
        self.cluster.run_until(self.cluster.now + STEP)
        if self._standby:
            self._standby.step()
        for transition in self.leader.step():
            self.truth.check(transition)
            self.receivers.publish(transition)
        self.writer.step(self.leader)

    def _unfinished(self):
        if self.receivers.ledger.entries:
            still_open = self.receivers.ledger.open_transitions()
            return "incident-left-open", [f"{one.subject} is {one.state}" for one in still_open]
        if leftover := next(self.writer.leftovers(), None):
            return "mark-left", leftover
        return None


def faulty(seed, sabotage=None):
    run = Run(seed, sabotage)
    return run.play(run.draw(), FAULTS_WITHIN)


def quiet_hour(seed):
    """An hour in which nothing deserves a verdict."""
    run = Run(f"quiet {seed}", agents_share=0.1)
    return run.play(run.rng.choices(faults.HARMLESS, k=6), 3600)
