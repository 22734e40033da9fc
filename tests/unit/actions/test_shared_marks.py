from types import SimpleNamespace

import pytest

from tests.unit.actions.pictures import NOW, World
from zonewatch.actions.claims import RECORD, Claim, claims_on, value_on
from zonewatch.actions.node_diff import node_diff
from zonewatch.actions.patches import marks_patch, node_patch
from zonewatch.actions.wishes import EXCLUDE_FROM_LOAD_BALANCERS, OUT_OF_SERVICE, Mark


@pytest.mark.parametrize(
    "mark", [EXCLUDE_FROM_LOAD_BALANCERS, OUT_OF_SERVICE], ids=lambda m: m.kind
)
@pytest.mark.parametrize("still_wanted", [False, True])
def test_a_shared_mark_that_somebody_gave_another_value_is_theirs(mark, still_wanted):
    world, claim = World(), Claim("any", "zone/c", mark)
    theirs = Mark(mark.kind, mark.key, "theirs", mark.effect)
    world.write("c-1", marks_patch(world.node("c-1"), [claim], [theirs], [], NOW))
    node = world.node("c-1")

    grants = SimpleNamespace(wanted={"c-1": [claim] * still_wanted}, keeps=lambda *_: False)
    change = node_diff(world.picture.nodes["c-1"], claims_on(node, "c"), grants, pretending=False)
    world.write("c-1", node_patch(node, SimpleNamespace(changes={"c-1": change}, time=NOW)))
    assert value_on(world.node("c-1"), mark) == "theirs"
    assert RECORD not in (world.node("c-1").metadata.annotations or {})
