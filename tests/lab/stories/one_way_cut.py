"""Packets from a no longer reach b, while b's still reach a: the event names that direction."""

from tests.lab import promises
from tests.lab.layout import nodes_in
from tests.lab.stories import _mesh


def play(lab, story):
    _mesh.install(lab)
    lab.leaders.move_etcd("c")
    promises.spares(story, "a", "c")
    promises.in_order(story)
    story.never("another link is blamed", lambda: _mesh.broken_links(story) - {"a->b"})

    cut = lab.cut("a", "b", one_way=True)
    story.expect(
        "the link from a to b is cut", lambda: story.events("link/a->b", "partitioned"), 6, cut
    )
    story.expect(
        "a one-way cut is blamed on b", lambda: _mesh.cut_of_kind(story, "b", "one-way", cut)
    )
    story.expect("b's nodes are tainted", lambda: lab.tainted() == nodes_in("b"), 10, cut)
    story.hold("and stay so", lambda: lab.tainted() == nodes_in("b"), 10)
    _mesh.heals(lab, story, "b")
