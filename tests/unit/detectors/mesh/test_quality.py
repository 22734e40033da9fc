import re

import pytest

from tests.simulation.gray_network import Observed, both_ways
from tests.simulation.quiet_network import false_verdicts
from tests.unit.detectors.playing import staged

SMALL = {"a": 3, "b": 3, "c": 3}


def warm(sizes=SMALL, seed=0, **options):
    network = Observed(sizes, seed, **options)
    network.run(7, tick=0.5)
    return network


@pytest.mark.parametrize(
    ("loss", "subject", "direction", "within"),
    [
        (both_ways("c", "*", 0.5), "zone/c", "both", 5),
        (both_ways("c", "*", 0.2), "zone/c", "both", 5),
        (both_ways("c", "*", 0.05), "zone/c", "both", 15),
        ({("c", "*"): 0.2}, "zone/c", "outbound", 10),
        ({("*", "c"): 0.2}, "zone/c", "inbound", 10),
        ({("a", "b"): 0.2}, "link/a->b", "outbound", 10),
        (both_ways("c-1", "*", 0.2), "node/c-1", "both", 10),
        ({("*", "c-1"): 0.3}, "node/c-1", "inbound", 10),
    ],
)
def test_loss_is_blamed_on_the_smallest_thing_that_explains_it(loss, subject, direction, within):
    for seed in range(3):
        network = warm(seed=seed)
        network.loss = loss
        assert network.run(within, until=subject) <= within
        impairment, share = network.found[subject][1], max(loss.values())
        assert (impairment.reason, impairment.direction) == ("PacketLoss", direction)
        assert share / 2 < impairment.value < share * 2
        for _ in range(5):
            network.run(4, tick=0.5)
            assert network.open == {subject}
        network.loss = {}
        network.run(18, tick=0.5)
        assert (set(network.found), network.open) == ({subject}, set())


def test_one_percent_is_seen_with_thirty_nodes_a_zone():
    network = warm(dict.fromkeys("abc", 30))
    network.loss = both_ways("c", "*", 0.01)
    assert network.run(15, tick=0.5, until="zone/c") <= 15
    assert set(network.found) == {"zone/c"}


def test_a_few_bad_nodes_are_no_bad_zone():
    network = warm(dict.fromkeys("abc", 12))
    network.loss = both_ways("c-1", "*", 0.3) | both_ways("c-7", "*", 0.3)
    network.run(15, tick=0.5)
    assert set(network.found) == {"node/c-1", "node/c-7"}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("fault", ["loss", "delay"])
def test_when_all_links_are_bad_alike_no_zone_or_node_is_blamed(fault, seed):
    network = warm(seed=seed)
    setattr(network, fault, {(zone, "*"): 0.1 for zone in "abc"})
    network.run(30, tick=0.5)
    assert set(network.found) == {f"link/{x}->{y}" for x in "abc" for y in "abc" if x != y}


def test_a_zone_is_no_longer_blamed_once_the_others_are_as_bad():
    network = warm()
    network.loss = both_ways("c", "*", 0.2)
    network.run(10, tick=0.5)
    network.loss |= both_ways("a", "b", 0.2)
    network.run(20, tick=0.5)
    assert "zone/c" in network.found.keys() - network.open


def test_a_zones_unluckiest_link_is_not_blamed_ahead_of_the_zone():
    network = Observed(dict.fromkeys("abc", 30), 4)
    network.run(7, tick=0.5)
    network.loss = both_ways("c", "*", 0.01)
    network.run(15, until="zone/c")
    assert set(network.found) == {"zone/c"}


def test_a_bad_link_between_two_large_zones_blames_neither():
    network = warm({"a": 1, "b": 20, "c": 20})
    network.loss = both_ways("b", "c", 0.2)
    network.run(15, tick=0.5)
    assert set(network.found) == {"link/b->c", "link/c->b"}


@pytest.mark.parametrize(
    ("ways", "directions"),
    [
        (["c *"], {"zone/c": "outbound"}),
        (["* c"], {"zone/c": "inbound"}),
        (["c *", "* c"], {"zone/c": "both"}),
        (["c-1 *"], {"node/c-1": "outbound"}),
        (["a b"], {"link/a->b": "outbound"}),
        (["a b", "b a"], {"link/a->b": "outbound", "link/b->a": "outbound"}),
    ],
)
def test_more_delay_is_blamed_and_a_link_that_was_always_long_is_not(ways, directions):
    network = Observed(SMALL, 0)
    network.delay = both_ways("a", "c", 0.04)
    network.run(20, tick=0.5)
    network.delay |= {tuple(ends.split()): 0.1 / len(ways) for ends in ways}
    network.run(10, tick=0.5)
    assert {name: found.direction for name, (_, found) in network.found.items()} == directions
    assert all(0.09 < found.value - found.usual < 0.15 for _, found in network.found.values())
    assert {found.reason for _, found in network.found.values()} == {"HighLatency"}


def test_clocks_that_drift_apart_do_not_turn_a_delay_round():
    network = warm()
    network.delay = {("a", "b"): 0.05}
    network.run(900, tick=5)
    assert network.open == network.found.keys() == {"link/a->b"}


def test_bursts_jitter_and_restarts_give_no_verdict():
    found, seconds_played = false_verdicts(SMALL, hours=30, seed=0)
    assert seconds_played > 60
    assert not found


def told_of(fault, amounts):
    stage = staged("cluster a=3 b=3 c=3 agents; wait 1s")
    network = Observed(SMALL, 0, start=stage.cluster.now)
    stage.cluster.reports = lambda _: network.reports_until(stage.cluster.now)
    staged("wait 20s", stage)
    setattr(network, fault, amounts)
    staged("wait 15s; restart; wait 15s", stage)
    setattr(network, fault, {})
    staged("wait 70s", stage)
    return stage.receivers.published


@pytest.mark.parametrize(
    ("subject", "loss"),
    [
        ("zone/c", both_ways("c", "*", 0.2)),
        ("node/c-1", both_ways("c-1", "*", 0.2)),
        ("link/a->b", {("a", "b"): 0.2}),
    ],
)
def test_loss_is_one_incident_also_across_a_restart(subject, loss):
    told = told_of("loss", loss)
    assert [(one.subject, one.state, one.reason) for one in told] == [
        (subject, "degraded", "PacketLoss"),
        (subject, "recovering", "QualityRestored"),
        (subject, "recovered", "Stable"),
    ]
    assert not told[0].followers
    assert 0.1 < told[0].details["quality"]["loss"] < 0.4


def test_a_leader_that_starts_during_a_delay_does_not_take_it_for_usual():
    told = told_of("delay", {("c", "*"): 0.1})
    assert [one.state for one in told] == ["degraded", "recovering", "recovered"]
    said = r"packets from c are delayed: a round trip takes 10\d ms; 1\.\d ms is usual"
    assert re.fullmatch(said, told[0].message)
