"""Zone c's pods are cut off while its kubelets are fine: only the agents notice.

Our leader is in zone c and still reaches the API, so it has to give up the lead by itself.
"""

from tests.lab import promises
from tests.lab.layout import nodes_in
from tests.lab.stories import _mesh


def play(lab, story):
    _mesh.install(lab)
    lab.leaders.move_zonewatch("c")
    _mesh.until_meshed(lab)
    promises.spares(story, "a", "b")
    promises.in_order(story)
    promises.one_incident(story, "zone/c")
    story.never("a guess at what gets in", lambda: _mesh.broken_links(story) - {"c->a", "c->b"})
    story.never("Kubernetes notices", lambda: story.changes(value="Unknown", added=True))

    cut = lab.cut("c", pods_only=True)
    [event, *_] = story.expect(
        "zone c is partitioned", lambda: _mesh.cut_of_kind(story, "c", "full", cut), 15, cut
    )
    story.check(
        "the sides are named", event.data["cut"]["sides"] == [["a", "b"], ["c"]], event.data
    )
    story.expect("its nodes are tainted", lambda: lab.tainted() == nodes_in("c"), 20, cut)

    [old] = [pod for pod in lab.agents() if pod.node == "c1"]
    lab.delete(old)
    story.expect(
        "an agent that is replaced during the cut knows its side",
        lambda: any(
            _mesh.side(lab, pod) == "minority: reaches c; has lost a, b"
            for pod in lab.agents()
            if pod.node == "c1" and pod.name != old.name
        ),
    )
    story.hold("the taints outlast Kubernetes' grace", lambda: lab.tainted() == nodes_in("c"), 50)
    _mesh.heals(lab, story, "c")
    _mesh.until_meshed(lab)
