from collections import Counter

import pytest

from tests.simulation.__main__ import report
from tests.simulation.receivers import Violation
from tests.simulation.run import FAULTS_WITHIN, SABOTAGE, Outcome, Run, faulty, quiet_hour

SEEDS = 300
BATCH = 50


@pytest.mark.parametrize("first", range(0, SEEDS, BATCH))
def test_no_seed_breaks_a_rule_or_misses_a_cut(first):
    counts, false = Counter(), []
    for seed in range(first, first + BATCH):
        try:
            outcome = faulty(seed)
        except Exception as error:
            error.add_note(f"again: python -m tests.simulation --faulty {seed}")
            raise
        assert outcome.missed == [], f"seed {seed}"
        counts += outcome.counts
        false += [(seed, verdict) for verdict in outcome.false[:1]]
    # Some overlaps of faults cannot be told from a cut: docs/detection.md lists them.
    assert len(false) <= 1, false
    assert counts["verdicts"] and counts["writes"] and counts["events"]


@pytest.mark.parametrize("seed", [1397, 8296])
def test_long_gaps_between_rounds_delay_no_verdict(seed):
    outcome = faulty(seed)
    assert outcome.counts["owed"] and not outcome.missed


def test_misses_from_before_a_pause_do_not_make_it_a_stall():
    run = Run(4148)
    began = run.cluster.now
    run.play(run.draw(), FAULTS_WITHIN)
    told = next(one for one in run.receivers.published if one.state == "partitioned")
    # Zone b is cut at 34.5 s, and the second round without it is at 53.7 s.
    assert told.subject == "zone/b" and told.time - began < 55


def test_a_cut_inside_an_outage_cannot_be_told_from_kubelets_that_hang():
    def watched(healthy):
        run, frames = Run(9851), []
        cluster, began = run.cluster, run.cluster.now
        cluster.api.watches.append(lambda *frame: frames.append((cluster.now - began, *frame)))

        def hang(kind, zone):
            # The outage ends at 69.4 s, and kubelets may hang for 40 s after it.
            for machine in cluster.select(zone):
                machine.hangs_until = began + 109

        if healthy:
            cluster.begin = hang
        outcome = run.play(run.draw(), FAULTS_WITHIN)
        return outcome, [frame for frame in frames if frame[0] < 109]

    # The cut is at 60.7 s, so a verdict within 40 s would also fall on the healthy zone.
    (_, when_cut), (outcome, when_healthy) = watched(False), watched(True)
    assert when_cut == when_healthy and when_cut[-1][0] > 101
    assert outcome.counts["verdicts"] == 0


def test_a_node_that_is_powered_off_just_before_the_heal_is_let_back():
    assert faulty(2066).counts["writes"]


@pytest.mark.parametrize("seed", [*range(4), 822])
def test_a_quiet_hour_has_no_verdict(seed):
    assert quiet_hour(seed).counts["verdicts"] == 0


def test_some_seed_takes_a_fence_through_all_its_steps():
    assert any(faulty(seed).counts["fenced"] for seed in range(SEEDS))


def rules_broken(sabotage):
    for seed in range(SEEDS):
        try:
            faulty(seed, sabotage)
        except Violation as violation:
            yield violation.rule


@pytest.mark.parametrize(("sabotage", "rule"), SABOTAGE.items())
def test_each_broken_safety_rule_is_caught(sabotage, rule):
    assert rule in rules_broken(sabotage)


def test_a_failure_prints_its_seed(capsys):
    assert report([("faulty", 17)], [(Outcome(), "mark-left: c-1")])
    assert "--faulty 17: mark-left: c-1" in capsys.readouterr().out
