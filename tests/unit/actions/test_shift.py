"""What the simulation of the shift does not judge: timing, wording and order."""

from types import SimpleNamespace

import msgspec
import pytest

from tests.simulation.shift.kubernetes import Pod, Workload
from tests.unit.actions.pictures import World
from zonewatch.actions.shift.catalog import forecast
from zonewatch.actions.shift.planner import ShiftPlanner
from zonewatch.actions.shift.resource import ShiftSpec, ZoneShift
from zonewatch.actions.shift.selection import ShiftSelector
from zonewatch.actions.shift.state import ShiftState
from zonewatch.actions.shift.targets import targets_of
from zonewatch.kube.objects.endpoints import EndpointSlice
from zonewatch.kube.objects.meta import Meta
from zonewatch.kube.objects.services import Service

SHIFT = {"shift": {"enabled": True}}
LOST = ShiftSpec(zone="c", cause="Lost")


def objects(name, kind, nodes, namespace="shop", annotation=None):
    workload = Workload(name, kind, [Pod(f"{name}-{node}", node, 0) for node in nodes])
    found = [msgspec.convert(workload.service(), Service)]
    found += [msgspec.convert(one, EndpointSlice) for one in workload.true_slices().values()]
    for one in found:
        one.metadata.namespace = namespace
    if annotation:
        found[0].metadata.annotations = {"zonewatch.io/shift": annotation}
    return found


@pytest.mark.parametrize(("bad", "good", "most"), [(10, 50, 1), (10, 200, 2), (30, 600, 4)])
def test_loss_that_comes_and_goes_for_two_hours_hardly_swings(bad, good, most):
    world = World(SHIFT)
    world.picture.clock = SimpleNamespace(has_lasted=lambda since, span: now - since >= span)
    selector, stored, begun = ShiftSelector(world.settings), [], 0
    for now in range(0, 7200, 5):
        lossy = now % (bad + good) < bad
        world.judge("c", "degraded" if lossy else "healthy", "confirmed", "PacketLoss" * lossy)
        wanted = selector.select(world.picture, stored, now).automatic.values()
        begun += bool(wanted and not stored)
        stored = [ZoneShift(Meta("c"), spec) for spec in wanted]
        assert stored or not lossy
    assert begun == most


@pytest.mark.parametrize(
    ("kind", "annotation", "reason"),
    [
        ("stateful", "true", None),
        ("publishes", " True", None),
        ("internal local", "true", "LocalTrafficPolicy"),
        ("external local", None, None),
        ("plain", "no", "OptedOut"),
        ("foreign", None, "OtherManager"),
    ],
)
def test_why_a_service_stays_in_a_lost_zone(kind, annotation, reason):
    found = objects("web", kind, ["a-1", "c-1"], annotation=annotation)
    outcome = forecast(found, targets_of([LOST], World(SHIFT).picture), 0.3).outcome("zone/c")
    assert [stay.reason for stay in outcome.stays] == ([reason] if reason else [])
    assert bool(outcome.shifted) == (not reason)


def test_a_lost_node_goes_even_where_a_shift_by_hand_cannot_be_afforded():
    specs = [ShiftSpec(zone="c"), ShiftSpec(node="a-1", cause="Lost")]
    found = objects("web", "plain", ["a-1", "c-1"])
    catalog = forecast(found, targets_of(specs, World(SHIFT).picture), 0.3)
    assert catalog.outcome("node/a-1").shifted and catalog.outcome("zone/c").stays


def test_connections_are_reset_only_where_no_service_still_needs_them():
    def reset(cause, edited=True):
        found = [
            *objects("web", "plain", ["a-1", "c-1", "c-2"]),
            *objects("db", "stateful", ["c-2"]),
        ]
        found[-1].endpoints[0].addresses = ("web-c-2",)
        for endpoint in found[1].endpoints[1:]:
            endpoint.conditions.serving = not edited
        targets = targets_of([ShiftSpec(zone="c", cause=cause)], World(SHIFT).picture)
        return forecast(found, targets, 0.3).addresses_to_reset()

    assert reset("Lost") == {"web-c-1", "web-c-2"}
    assert reset("Impaired") == {"web-c-1"}
    assert not reset("ByHand")
    assert not reset("Lost", edited=False)


def test_our_own_services_go_first_and_then_the_clusters():
    world = World(SHIFT)
    world.judge("c", "partitioned", "confirmed")
    state = ShiftState(world.settings.shift)
    state.observe(ZoneShift(Meta("c"), LOST))
    for namespace in ("shop", "kube-system", "zonewatch"):
        for one in objects("web", "plain", ["a-1", "c-1"], namespace):
            state.observe(one)
    writes, _ = ShiftPlanner(world.settings, state, "zonewatch").plan(world.picture, world.now)
    namespaces = [write.path.split("/")[5] for write in writes if "endpointslices" in write.path]
    assert namespaces == ["zonewatch", "kube-system", "shop"]


@pytest.mark.parametrize(
    ("heard", "keeps"), [({"c-1": 3}, True), ({"c-1": 1}, False), ({"a-1": 3}, False)]
)
def test_a_replica_that_renews_from_inside_the_zone_proves_that_it_sees_the_shift(heard, keeps):
    world = World(SHIFT)
    world.judge("c", "partitioned", "confirmed")
    times = {node: world.now + after for node, after in heard.items()}
    selector, stored = ShiftSelector(world.settings, lambda: times), [ZoneShift(Meta("c"), LOST)]
    selector.select(world.picture, stored, world.now)
    [spec] = selector.select(world.picture, stored, world.now + 3).automatic.values()
    assert spec.keep_local == keeps
