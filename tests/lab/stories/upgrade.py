"""An upgrade and a rollback during an incident lose and lift nothing. An uninstall lifts all."""

from tests.lab import images, promises
from tests.lab.lab import QUICK_RECOVERY
from tests.lab.layout import TAINT, nodes_in

TIDY = True


def prepare():
    return images.image("zonewatch-next", images.zonewatch(), {"/next": __file__})


def play(lab, story):
    lab.install(QUICK_RECOVERY)
    lab.leaders.move_out_of("c")
    promises.spares(story, "a", "b")
    promises.in_order(story)
    promises.nothing_lost(story)

    def running():
        return {pod.raw["spec"]["containers"][0]["image"] for pod in lab.replicas() if pod.ready}

    def cut_zone():
        cut = lab.cut("c")
        story.expect("zone c is tainted", lambda: lab.tainted() == nodes_in("c"), since=cut)
        return story.expect(
            "and reported", lambda: story.events("zone/c", "partitioned", after=cut)
        )

    incident = cut_zone()[0].incident
    repository, tag = prepare().split(":")
    lab.install(QUICK_RECOVERY, values={"image": {"repository": repository, "tag": tag}})
    story.check("the new image runs", running() == {prepare()}, running())
    lab.helm("rollback", "zonewatch")
    lab.wait_until_installed()
    lab.record.note("lab", "rolled back")
    story.check("the old image runs", running() == {images.zonewatch()}, running())
    story.hold("the taints stay", lambda: lab.tainted() == nodes_in("c"), 5)

    heal = lab.heal()
    story.expect("zone c has recovered", lambda: story.events("zone/c", "recovered"), 120, heal)
    story.expect("every mark is lifted", lambda: not lab.marked())
    incidents = {event.incident for event in story.events("zone/c")}
    story.check("it was one incident", incidents == {incident}, incidents)
    story.never(
        "a taint lifted, or a recovery reported, before the heal",
        lambda: [
            fact
            for fact in story.changes(key=TAINT, added=False)
            + story.events(zone="c", state=("recovering", "recovered"))
            if fact.time < heal
        ],
    )

    lab.leaders.move_out_of("c")
    cut_zone()
    lab.helm("uninstall", "zonewatch")
    lab.record.note("lab", "uninstalled during a second cut")
    story.expect("no mark is left", lambda: not lab.marked())
    lab.heal()
    story.expect("no replica is left", lambda: not lab.replicas())
    story.hold("and no mark returns", lambda: not lab.marked(), 3)
