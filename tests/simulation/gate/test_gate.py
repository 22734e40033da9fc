import pytest

from tests.simulation.gate.rules import BROKEN
from tests.simulation.gate.run import failures


def test_the_rule_keeps_every_promise():
    assert not [f"seed {seed}: {violation}" for seed, violation in failures(range(200))]


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_rule_is_caught(name):
    rules, promise = BROKEN[name]
    assert any(violation.promise == promise for _, violation in failures(range(1000), rules))
