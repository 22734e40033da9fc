import random
from itertools import permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from tests.simulation.reports import reports
from zonewatch.config.agents import AgentSettings
from zonewatch.detectors.mesh.blame import find_cut
from zonewatch.detectors.mesh.mesh import Mesh
from zonewatch.detectors.mesh.report import Report

SIZES = [(1, 1, 1), (2, 2, 1), (3, 3, 3), (1, 2, 120), (120, 120, 1), (60, 60, 60)]


class Cluster:
    def __init__(self, sizes=(2, 2, 2), listener="a0", **settings):
        self.zones = {f"{z}{n}": z for z, size in zip("abcde", sizes) for n in range(size)}  # noqa: B905
        self.mesh, self.listener, self.now = Mesh(AgentSettings(**settings)), listener, 0.0
        self.told = []
        for node, zone in self.zones.items():
            self.mesh.place(node, zone)
        self.run(1)

    def round(self, dropped="", dead=(), off=()):
        """`dropped` lists directions like `ab ba`."""

        def passes(one, other):
            return one not in off and other not in off and one[0] + other[0] not in dropped.split()

        return reports(self.zones, passes, self.listener, dead)

    def play(self, timed, seconds):
        """Each (delay, report) arrives that long from now."""
        start, timed = self.now, sorted(timed, key=lambda item: item[0], reverse=True)
        for tick in range(1, round(seconds * 20) + 1):
            self.now = start + tick / 20
            while timed and timed[-1][0] <= tick / 20:
                self.mesh.report(timed.pop()[1], self.now)
            self.told.append(self.mesh.observation(self.now))
        return self.told[-1]

    def run(self, seconds, *network, edit=lambda report: report, **more):
        sent = [edit(report) for report in self.round(*network, **more)]
        return self.play([(n, one) for n in range(int(seconds + 0.99)) for one in sent], seconds)

    def blamed(self):
        return {zone for told in self.told if told.cut for zone in told.cut.blamed}


def down(observation):
    return {"".join(pair) for pair, link in observation.links.items() if link.status == "down"}


@pytest.mark.parametrize("sizes", SIZES)
def test_a_full_cut_is_told_in_a_moment_although_the_lost_zones_last_word_was_fine(sizes):
    cluster = Cluster(sizes)
    told = cluster.run(0.25, "ac ca bc cb")
    assert (told.cut.kind, told.cut.sides) == ("full", (("a", "b"), ("c",)))
    assert (told.cut.blamed, told.answering_zones, down(told)) == ({"c"}, {"a", "b"}, {"ca", "cb"})
    assert told.lost_nodes == {node for node in cluster.zones if node[0] == "c"}
    assert cluster.run(6, "ac ca bc cb").cut == told.cut
    healed = cluster.run(1)
    assert (healed.cut, healed.lost_nodes) == (None, set())


@pytest.mark.parametrize("sizes", SIZES[:4])
@pytest.mark.parametrize("listener", ["a0", "b0", "c0"])
@pytest.mark.parametrize(
    ("dropped", "kind"), [("ab ba", "partial"), ("ab", "one-way"), ("ba", "one-way")]
)
def test_every_replica_sees_the_same_broken_link(sizes, listener, dropped, kind):
    cluster = Cluster(sizes, listener)
    told = cluster.run(3, dropped)
    assert (told.cut.kind, told.cut.bridges, cluster.blamed()) == (kind, ("c",), {"b"})
    assert (down(told), told.lost_nodes) == (set(dropped.split()), set())


def test_a_zone_that_hears_nothing_but_is_heard_is_cut_one_way():
    told = Cluster(listener="b0").run(3, "ba ca")
    assert (told.cut.kind, told.cut.blamed, down(told)) == ("one-way", {"a"}, {"ba", "ca"})


def test_a_preferred_zone_is_spared():
    assert Cluster(preferred_zones="b").run(3, "ab ba").cut.blamed == {"a"}


def test_two_zones_of_five_are_blamed_together():
    dropped = " ".join(f"{x}{y} {y}{x}" for x in "ab" for y in "cde")
    assert Cluster((2,) * 5, "c0").run(0.5, dropped).cut.blamed == {"a", "b"}


@pytest.mark.parametrize("sizes", [(2, 2, 2), (2, 2), (2, 2, 2, 2)])
def test_a_replica_that_hears_no_majority_blames_nobody(sizes):
    ours = "a" if len(sizes) < 4 else "ab"
    cluster = Cluster(sizes)
    told = cluster.run(6, " ".join(f"{x}{y} {y}{x}" for x in ours for y in "bcd" if y not in ours))
    assert told.cut
    assert (told.hears_majority, cluster.blamed()) == (False, set())


@pytest.mark.parametrize("seed", range(20))
def test_a_full_cut_that_begins_and_ends_unevenly_never_blames_another_zone(seed):
    chance, cluster = random.Random(seed), Cluster((1, 1, 1), "b0")
    for dropped in ("ab ba ac ca", ""):
        cluster.play([(chance.uniform(0, 0.9), one) for one in cluster.round(dropped)], 1)
        cluster.run(3, dropped)
    assert cluster.blamed() == {"a"}
    assert {told.cut.kind for told in cluster.told if told.cut} == {"full"}


def test_old_news_from_a_zone_that_has_just_come_back_breaks_no_further_link():
    cluster = Cluster()
    cluster.run(6, "ac ca bc cb")
    cluster.listener = None
    cluster.run(0.5, "ac ca bc cb")
    cluster.run(1)
    assert set().union(*map(down, cluster.told)) == {"ca", "cb"}


def test_missing_reports_are_no_evidence():
    told = Cluster().play([], 10)
    assert (told.cut, told.lost_nodes, told.answering_zones) == (None, set(), set())
    assert not told.hears_majority


def test_dead_agents_on_living_nodes_are_not_lost():
    told = Cluster().run(6, dead={"c0", "c1"})
    assert (told.cut, told.lost_nodes, told.answering_zones) == (None, set(), {"a", "b"})


def test_one_lost_node_is_no_cut_even_while_its_neighbours_agent_is_replaced():
    cluster = Cluster()
    cluster.mesh.report(Report(node="c1", peers={}, leaving=True), cluster.now)
    told = cluster.run(6, off={"c0", "c1"})
    assert (told.lost_nodes, cluster.blamed()) == ({"c0"}, set())
    assert cluster.mesh.answered_at("c0") < 1 < cluster.mesh.answered_at("b0")


def test_a_replaced_agent_is_excused_until_witnesses_that_missed_its_goodbye_have_found_it():
    cluster = Cluster((1, 1, 1))
    cluster.mesh.report(Report(node="c0", peers={}, leaving=True), cluster.now)
    cluster.run(5, off={"c0"})
    cluster.mesh.report(Report(node="c0", peers={}), cluster.now)
    cluster.run(2, off={"c0"})
    cluster.run(2)
    assert cluster.blamed() == set()
    assert cluster.run(1, off={"c0"}).cut.blamed == {"c"}


@pytest.mark.parametrize("sizes", [(2, 2, 2), (3, 3, 3), (60, 60, 60)])
def test_a_lost_node_has_vanished_in_a_moment_and_until_it_is_heard(sizes):
    cluster = Cluster(sizes)
    told = cluster.run(0.5, off={"c0"})
    assert (set(told.vanished_nodes), told.cut) == ({"c0"}, None)
    assert not cluster.run(0.1).vanished_nodes


def test_the_last_report_of_a_neighbour_that_is_lost_too_hides_nothing():
    assert set(Cluster((3, 3, 3)).run(0.5, off={"c0", "c1"}).vanished_nodes) == {"c0", "c1"}


@pytest.mark.parametrize("vouching", ["", "c", "ab"])
def test_a_node_vanishes_only_if_knocks_worked_at_home_and_from_elsewhere(vouching):
    def filtered(report):
        return report if report.node[0] in vouching else replace(report, vanished=())

    told = Cluster((3, 3, 3)).run(6, off={"c0"}, edit=filtered)
    assert (told.lost_nodes, told.vanished_nodes) == ({"c0"}, {})


def test_no_node_vanishes_in_a_cut_or_with_its_agent():
    cluster = Cluster((3, 3, 3))
    for fault in ({"dead": {"c0"}}, {"dropped": "ac ca bc cb"}, {"dropped": "ac ca"}):
        cluster.run(6, **fault)
        cluster.run(4)
    cluster.mesh.report(Report(node="c0", peers={}, leaving=True), cluster.now)
    cluster.run(6, off={"c0"})
    assert not any(told.vanished_nodes for told in cluster.told)


def test_the_survivors_of_a_zone_prove_its_links():
    told = Cluster((30, 30, 30)).run(8, off={f"c{number}" for number in range(2, 30)})
    assert {link.status for link in told.links.values()} == {"up"}


def test_one_witness_is_not_enough():
    def paranoid(report):
        peers = dict.fromkeys(report.peers, "silent") if report.node == "b0" else {}
        return Report(node=report.node, peers=peers)

    told = Cluster((1, 1, 3)).run(6, edit=paranoid)
    assert (told.cut, told.lost_nodes) == (None, set())


def test_a_link_that_never_worked_is_unverified():
    def firewalled(report):
        peers = {n: "never" if said == "silent" else said for n, said in report.peers.items()}
        return Report(node=report.node, peers=peers)

    told = Cluster().run(3, "ab ba", edit=firewalled)
    assert told.cut is None
    assert told.links["a", "b"].status == told.links["b", "a"].status == "unverified"


def test_repeated_reports_leave_the_same_object():
    cluster = Cluster()
    assert cluster.run(4) is cluster.run(5)
    assert cluster.run(5, "ab ba") is cluster.run(5, "ab ba")


def test_reports_may_come_before_their_nodes_and_nothing_outlives_them():
    cluster, mesh = Cluster(), Mesh(AgentSettings())
    for report in cluster.round("ac ca bc cb"):
        mesh.report(report, 0)
    for node, zone in cluster.zones.items():
        mesh.place(node, zone)
    mesh.observation(0)
    assert mesh.observation(1).cut.blamed == {"c"}
    for node in cluster.zones:
        mesh.forget(node)
    mesh.observation(60)
    assert not mesh.observation(61).links
    assert (mesh.agents_heard, mesh.answered_at("a0")) == (0, None)


PAIRS = list(permutations("abcde", 2))


@given(st.sets(st.sampled_from(PAIRS), min_size=1, max_size=10), st.sets(st.sampled_from("abcde")))
def test_blame_takes_a_minority_and_never_both_ends_of_a_link(broken, heard):
    cut = find_cut({pair: "down" if pair in broken else "up" for pair in PAIRS}, heard)
    assert len(cut.blamed) <= 2
    assert not any(set(pair) <= cut.blamed for pair in broken)
    assert cut.blamed <= {zone for pair in broken for zone in pair}
    assert sorted(zone for side in cut.sides for zone in side) == list("abcde")
