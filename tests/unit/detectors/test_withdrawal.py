import pytest

from tests.unit.detectors.playing import staged

WITHDRAWN, NEVER_CUT = ["partitioned", "degraded"], ["degraded"]


@pytest.mark.parametrize(
    ("size", "survivors", "agents", "expected"),
    [
        (100, 1, "", WITHDRAWN),
        (6, 1, "agents", NEVER_CUT),
        (20, 2, "agents", WITHDRAWN),
        (20, 3, "agents", WITHDRAWN),
    ],
)
def test_survivors_refute_a_cut_once_and_nothing_recovers(size, survivors, agents, expected):
    lost = [f"c-{number}" for number in range(survivors + 1, size + 1)]
    stage = staged(
        f"cluster a=20 b=20 c={size} {agents}; wait 25s; power-off {' '.join(lost)}; wait 35s",
        seed=1,
    )
    published = stage.receivers.published
    story = [t.state for t in published if t.subject == "zone/c"]
    assert [s for s in story if s not in ("suspect", "healthy")] == expected
    assert "recovering" not in {t.state for t in published if t.scope != "link"}
    nodes = stage.leader.detector.picture.nodes.values()
    assert {one.name: one.state for one in nodes if one.state != "healthy"} == dict.fromkeys(
        lost, "unreachable"
    )


def wave(sizes, survivors):
    stage = staged(f"cluster {sizes} agents; wait 25s")
    lost = [machine.name for machine in stage.cluster.select("c")[survivors:]]
    return staged(f"power-off {' '.join(lost)}; wait 50s", stage)


def troubled(stage):
    picture = stage.leader.detector.picture
    views = (*picture.zones.values(), *picture.links.values())
    return {view.name: view.state for view in views if view.state != "healthy"}


@pytest.mark.parametrize("survivors", [1, 3])
@pytest.mark.parametrize("sizes", ["a=2 b=3 c=12", "a=1 b=1 c=30", "a=3 b=2 c=20 d=2 e=1"])
def test_dead_nodes_without_a_neighbour_left_break_no_link(sizes, survivors):
    stage = wave(sizes, survivors)
    assert troubled(stage) == {"c": "degraded"}
    before = len(stage.receivers.published)
    staged("restart; wait 15s", stage)
    assert "partitioned" not in {t.state for t in stage.receivers.published[before:]}


def test_a_cut_of_the_survivors_is_still_seen():
    stage = staged("cut-pods c; wait 5s", wave("a=3 b=3 c=12", 3))
    assert troubled(stage)["c"] == "partitioned"
