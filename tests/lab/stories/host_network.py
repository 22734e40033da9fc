"""The agents roll over to the nodes' network, which is no incident, and see a cut from there."""

from tests.lab import layout, promises
from tests.lab.stories import _mesh


def play(lab, story):
    _mesh.install(lab)
    promises.spares(story, "a", "b")
    start = lab.record.note("lab", "roll the agents over to the host network")
    _mesh.install(lab, values={"agent": {"hostNetwork": True}})
    addresses = {pod.node: pod.raw["status"]["podIP"] for pod in lab.agents()}
    on_hosts = addresses == {node: layout.address(node) for node in layout.NODES}
    story.check("each agent has its node's address", on_hosts, addresses)
    told = story.events(after=start, scope=("zone", "link", "node"))
    story.check("the rollout is no incident", not told, told)

    lab.leaders.move_out_of("c")
    _mesh.until_meshed(lab)
    cut = lab.cut("c")
    story.expect("agents confirm a cut", lambda: _mesh.cut_of_kind(story, "c", "full", cut), 5, cut)
    story.expect("zone c is tainted", lambda: lab.tainted() == layout.nodes_in("c"))
    _mesh.heals(lab, story, "c")
