"""Zones a and b lose each other while c reaches both: one end is tainted, and c is the bridge."""

from tests.lab import promises
from tests.lab.layout import nodes_in
from tests.lab.stories import _mesh


def play(lab, story):
    _mesh.install(lab)
    lab.leaders.move_etcd("c")
    promises.spares(story, "a", "c")
    promises.in_order(story)
    story.never("another link is blamed", lambda: _mesh.broken_links(story) - {"a->b", "b->a"})

    cut = lab.cut("a", "b")
    [event, *_] = story.expect(
        "a partial cut is blamed on b",
        lambda: _mesh.cut_of_kind(story, "b", "partial", cut),
        6,
        cut,
    )
    story.check("c bridges it", event.data["cut"]["bridges"] == ["c"], event.data)
    story.expect("both directions are named", lambda: len(_mesh.broken_links(story)) == 2)
    story.expect("b's nodes are tainted", lambda: lab.tainted() == nodes_in("b"), 10, cut)
    story.hold("and stay so", lambda: lab.tainted() == nodes_in("b"), 10)
    _mesh.heals(lab, story, "b")
