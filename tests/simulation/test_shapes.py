"""Eight shapes of real clusters, each in sizes, orders and spacings that a seed draws.

`python -m tests.simulation.test_shapes FIRST LAST [SHAPE…]` plays more seeds.
"""

import sys
from collections import defaultdict
from math import inf

import pytest

from tests.scenarios.stage import Stage
from zonewatch.kube.objects.well_known import CLOUD_SHUTDOWN_TAINT

SEEDS = 10
ONCE_WRONG = {
    "announced_reboots": (13, 20, 49, 65),
    "parked": (254,),
    "spot_wave": (12, 14, 15, 20, 32, 100),
}
TICK = 0.25
RETURN_WITHIN, VALID_FOR = 150, 200
"""Shorter than the defaults, to save time."""
SCALE_DOWN = "ToBeDeletedByClusterAutoscaler"
CALM = {"healthy", "maintenance", "removed"}


class Trial(Stage):
    """A cluster whose zone `zone` is to be troubled, and what receivers hear of each subject."""

    def __init__(self, seed):
        super().__init__(seed)
        rng = self.rng
        names = "abcde"[: rng.randint(2, 5)]
        sizes = [f"{name}={rng.choice((1, 2, 3, rng.randint(4, 30)))}" for name in names]
        self.words = sizes + [word for word in ("agents", "in-step") if rng.random() < 0.5]
        self.do_settings(
            f"maintenance: {{return-within: {RETURN_WITHIN}s, mark-valid-for: {VALID_FOR}s}}"
        )
        self.do_cluster(*self.words, "unobserved")
        self.zone = rng.choice(names)
        self.subject = f"zone/{self.zone}"
        self.others = [name for name in names if name != self.zone]
        self.nodes = [machine.name for machine in self.cluster.select(self.zone)]
        rng.shuffle(self.nodes)
        self.stories = defaultdict(list)
        self.handover = rng.choice((None, self.do_restart, self.do_failover))
        self.handover_at, self.started = inf, -inf

    def start(self, handover_within):
        self.do_restart()
        self.started = self.cluster.now
        if self.handover == self.do_failover:
            self.do_standby()
        self.wait(25, 40)
        if self.handover:
            self.handover_at = self.cluster.now + self.rng.uniform(0, handover_within)

    def play(self, prepare, handover_within):
        """zonewatch either sees `prepare` happen, or finds it done when it starts."""
        if found := self.rng.random() < 0.3:
            prepare()
        self.start(handover_within)
        if not found:
            prepare()

    def wait(self, least, most=None):
        cluster = self.cluster
        for _ in range(round(self.rng.uniform(least, most or least) / TICK)):
            cluster.run_until(cluster.now + TICK)
            if cluster.now >= self.handover_at:
                self.handover()
                self.handover_at = inf
                if self.handover == self.do_restart:
                    self.started = cluster.now
            if self.standby:
                self.standby.step()
            for transition in self.leader.step() if self.leader else ():
                self.receivers.publish(transition)
                self.stories[transition.subject].append(transition)
                for names in transition.followers.values():
                    for name in names:
                        self.stories[f"node/{name}"].append(transition)

    def each(self, nodes, step, *words, within=20):
        """All at once, or one by one."""
        gap = self.rng.choice((0, 2 * within / len(nodes)))
        for name in nodes:
            step(name, *words)
            self.wait(0, gap)

    def some(self, nodes):
        return self.rng.sample(
            nodes, self.rng.choice((len(nodes), self.rng.randint(1, len(nodes))))
        )

    def states(self, subject):
        return [transition.state for transition in self.stories[subject]]

    def require(self, state, *subjects):
        for subject in subjects:
            told = self.states(subject)
            assert told[-1:] == [state], f"{subject} is not {state}: {told}"

    def require_calm(self, *but):
        for subject in self.stories.keys() - but:
            assert set(self.states(subject)) <= CALM, f"alarm: {subject} {self.states(subject)}"

    def require_no_alarm_elsewhere(self):
        links = [s for s in self.stories if s.startswith("link/") and self.zone in s[5:]]
        self.require_calm(self.subject, *subjects_of(self.nodes), *links)

    def require_closed(self):
        left = {
            s: told[-1].state for s, told in self.stories.items() if told and not told[-1].closes
        }
        assert not left, f"left open: {left}"


def subjects_of(nodes):
    return [f"node/{name}" for name in nodes]


def cordoned_then_cut(t):
    cordoned = t.rng.choice((t.nodes, list(t.cluster.machines)))
    t.play(lambda: t.each(cordoned, t.do_cordon), 200)
    t.wait(2, 60)
    t.rng.choice((t.do_cut, t.do_power_off))(t.zone)
    stopped = t.cluster.now
    t.wait(RETURN_WITHIN + 4)
    if t.started > stopped:
        t.wait(55)  # A new process knows of the stop only what Ready=Unknown tells.
    t.require("partitioned", t.subject)
    assert "healthy" not in t.states(t.subject), t.states(t.subject)
    t.require_no_alarm_elsewhere()
    t.do_heal()
    t.each(cordoned, t.do_uncordon)
    t.wait(100)
    t.require_closed()


def zone_not_ready(t):
    t.play(lambda: t.each(t.nodes, t.do_condition, "Ready", "False"), 100)
    t.wait(15, 60)
    t.require("degraded", t.subject, *subjects_of(t.nodes))
    assert set(t.states(t.subject)) == {"degraded"}, t.states(t.subject)
    t.each(t.nodes, t.do_condition, "Ready", "True")
    t.wait(100)
    t.require_no_alarm_elsewhere()
    t.require_closed()


def fault_condition(t):
    kind, unwell = t.rng.choice(t.settings.degraded_conditions), t.some(t.nodes)
    t.play(lambda: t.each(unwell, t.do_condition, kind, "True"), 100)
    t.wait(115 if kind == "NetworkUnavailable" else 15)
    t.require("degraded", *subjects_of(unwell))
    t.each(unwell, t.do_condition, kind, "False")
    t.wait(100)
    t.require_calm(t.subject, *subjects_of(unwell))
    t.require_closed()


def relabelled(t):
    def die():
        t.do_power_off(*t.nodes)
        t.wait(35, 90)

    def relabel(name):
        t.cluster.move(name, target)

    target = t.rng.choice((*t.others, "new"))
    t.play(die, 150)
    t.require("partitioned", t.subject)
    for step in t.rng.sample((t.do_heal, relabel), 2):
        t.each(t.nodes, step)
        t.wait(0, 30)
    t.wait(140)
    t.require_closed()


def long_lease(t):
    def join():
        t.cluster.join("virtual", t.rng.choice((t.zone, "own", None)), lease=duration)
        t.do_kill_agent("virtual")

    duration = t.rng.choice((60, 120, 250, 3600))
    t.play(join, 100)
    t.wait(1, 60)
    t.do_silence("virtual")
    while t.api.ready("virtual") != "Unknown":
        t.wait(TICK)
    t.wait(max(3, t.started + 25 - t.cluster.now))  # A new process must see two misses itself.
    lost = {"unreachable", "partitioned"}
    assert lost & set(t.states("node/virtual")), t.states("node/virtual")
    t.require_calm("node/virtual", "zone/own")


def announced_reboots(t):
    """The notice is given to all at once, and the roll may outlast it."""
    notice, lift = t.rng.choice(
        (
            ((t.do_cordon,), (t.do_uncordon,)),
            ((t.do_taint, "medik8s.io/drain"), (t.do_untaint, "medik8s.io/drain")),
            (
                (t.do_condition, "RebootScheduled", "True"),
                (t.do_condition, "RebootScheduled", "False"),
            ),
        )
    )
    pool, rounds = t.some(t.nodes), t.rng.randint(1, 4)
    lifts_at_once, replaces = t.rng.random() < 0.5, t.rng.random() < 0.3
    t.play(lambda: t.each(pool, *notice, within=5), 150 * rounds)
    for batch in filter(None, (pool[first::rounds] for first in range(rounds))):
        t.wait(5, 120)
        t.do_power_off(*batch)
        t.wait(30, 90)
        t.do_heal()
        for name in batch if replaces else ():
            t.do_join(f"{name}-new", t.zone)
            t.do_delete(name)
        t.wait(15)
        if lifts_at_once:
            t.each(batch, *lift, within=2)
    t.each(pool, *lift)
    t.wait(20)
    t.require_calm()
    t.require_closed()


def parked(t):
    def park():
        t.each(idle, t.do_taint, SCALE_DOWN)
        t.wait(2, 30)
        if graceful := t.rng.random() < 0.3:
            t.each(idle, t.do_condition, "Ready", "False", "node is shutting down", within=2)
        t.each(idle, t.do_power_off)
        t.wait(5 if graceful else 56, 70)  # The cloud taints no node that is Ready.
        t.each(idle, t.do_taint, CLOUD_SHUTDOWN_TAINT, within=5)
        if t.rng.random() < 0.5:
            t.each(idle, t.do_untaint, SCALE_DOWN)

    idle = t.some(t.nodes)
    t.play(park, 300)
    t.wait(RETURN_WITHIN + 20)
    t.require_calm()
    t.require("maintenance", *subjects_of(idle))
    if running := [name for name in t.nodes if name not in idle]:
        t.do_power_off(*running)
        t.wait(60)
        t.each(running, t.do_taint, CLOUD_SHUTDOWN_TAINT)
        t.wait(30)
        t.require("partitioned", t.subject, *subjects_of(running))
        t.require("maintenance", *subjects_of(idle))
    t.each(t.nodes, t.do_untaint, CLOUD_SHUTDOWN_TAINT)
    t.each(t.nodes, t.do_untaint, SCALE_DOWN)
    t.each(t.nodes, t.do_heal)
    t.wait(120)
    t.require_closed()


def spot_wave(t):
    def vanish():
        t.each(lost, t.do_power_off, within=2)

    for number in range(len(t.nodes), t.rng.randint(3, 30)):
        t.nodes.append(f"spot-{number}")
        t.do_join(t.nodes[-1], t.zone)
        t.wait(0, 0 if "in-step" in t.words else 2)
    lost = t.nodes[t.rng.randint(1, max(1, len(t.nodes) // 4)) :]
    t.play(vanish, 40)
    t.wait(80)
    t.require("degraded", t.subject)
    t.require("unreachable", *subjects_of(lost))
    told = [one for one in t.stories[t.subject] if one.state not in ("suspect", "healthy")]
    assert "recovering" not in t.states(t.subject), t.states(t.subject)
    cut = [one.time for one in told if one.state == "partitioned"]
    assert not cut or told[-1].time < max(cut[0], t.started) + 12, "withdrawn late"
    for subject in t.stories.keys() - {t.subject, *subjects_of(lost)}:
        assert t.stories[subject][-1].closes, f"left open: {subject} {t.states(subject)}"
    t.each(lost, t.rng.choice((t.do_delete, t.do_heal)))
    t.wait(110)
    t.require_closed()


SHAPES = (
    cordoned_then_cut,
    zone_not_ready,
    fault_condition,
    relabelled,
    long_lease,
    announced_reboots,
    parked,
    spot_wave,
)


def failures(shape, seeds):
    for seed in seeds:
        trial = Trial(f"{shape.__name__} {seed}")
        try:
            shape(trial)
        except AssertionError as error:
            handover = trial.handover and trial.handover.__name__
            yield f"{shape.__name__} {seed} {trial.words} {trial.zone} {handover}: {error}"


@pytest.mark.parametrize("shape", SHAPES, ids=lambda shape: shape.__name__)
def test_the_verdicts_are_right_in_any_variation(shape):
    seeds = (*range(SEEDS), *ONCE_WRONG.get(shape.__name__, ()))
    assert list(failures(shape, seeds)) == []


if __name__ == "__main__":
    for one in SHAPES:
        if one.__name__ in sys.argv[3:] or len(sys.argv) == 3:
            for failure in failures(one, range(int(sys.argv[1]), int(sys.argv[2]) + 1)):
                print(failure)
