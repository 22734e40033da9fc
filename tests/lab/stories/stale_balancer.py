"""Zone c is cut off while b's kubelets hang on its API server: c is partitioned, and b is not."""

from tests.lab import promises
from tests.lab.layout import nodes_in
from tests.lab.stories import _mesh


def play(lab, story):
    _mesh.install(lab)
    lab.leaders.move_out_of("c")
    lab.balance("b", "c", reconnect=True)
    _mesh.until_meshed(lab)
    promises.spares(story, "a", "b")
    promises.in_order(story)

    cut = lab.cut("c")
    story.expect(
        "zone c is partitioned", lambda: _mesh.cut_of_kind(story, "c", "full", cut), 5, cut
    )
    story.expect("its nodes are tainted", lambda: lab.tainted() == nodes_in("c"), 15, cut)
    story.expect(
        "zone b has only lost the control plane",
        lambda: story.events("zone/b", "degraded", reason="ControlPlaneUnreachable"),
        within=30,
        since=cut,
    )
    story.hold("only c stays tainted", lambda: lab.tainted() == nodes_in("c"), 15)
    _mesh.heals(lab, story, "c")
