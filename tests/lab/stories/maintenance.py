"""A whole zone is drained and rebooted: it is maintenance, with no partition and no taint."""

from tests.lab import promises
from tests.lab.layout import nodes_in


def play(lab, story):
    lab.install()
    lab.leaders.move_out_of("c")
    promises.spares(story, "a", "b", "c")
    promises.in_order(story)
    story.never("a mark of ours on a node", lambda: story.changes(ours=True))
    nodes = sorted(nodes_in("c"))

    def last_states():
        return {event.name: event.state for event in story.events(scope="node", zone="c")}

    lab.kubectl("drain", *nodes, "--ignore-daemonsets", "--delete-emptydir-data", zone="a")
    story.expect(
        "each drained node is in maintenance",
        lambda: last_states() == dict.fromkeys(nodes, "maintenance"),
        within=10,
    )
    planned = story.events(scope="node", state="maintenance")
    story.check("the events say who planned it", all(e.data.get("plannedBy") for e in planned))

    off = lab.power.off("c")
    story.expect(
        "it is off for so long that Kubernetes calls every node Unknown",
        lambda: (
            {c.node for c in story.changes(zone="c", value="Unknown", added=True)} == set(nodes)
        ),
        since=off,
    )
    story.check("it is still maintenance", set(last_states().values()) == {"maintenance"})

    on = lab.power.on("c")
    story.expect(
        "the nodes are Ready again",
        lambda: (
            {c.node for c in story.changes(after=on, zone="c", value="True", added=True)}
            == set(nodes)
        ),
        since=on,
    )
    lab.kubectl("uncordon", *nodes, zone="a")
    story.expect(
        "the maintenance is closed as healthy",
        lambda: last_states() == dict.fromkeys(nodes, "healthy"),
        within=60,
    )
