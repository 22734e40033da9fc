from collections import Counter

import pytest

from tests.simulation.__main__ import report
from tests.simulation.receivers import Violation
from tests.simulation.run import SABOTAGE, Outcome, faulty, quiet_hour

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
