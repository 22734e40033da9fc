"""Our leader, etcd's and the controller manager's are all in the zone that is cut off."""

from tests.lab import layout, promises
from tests.lab.lab import QUICK_RECOVERY
from tests.lab.layout import nodes_in
from tests.lab.stories import _slack
from tests.servers.receiver import Receiver

TIDY = True


def play(lab, story):
    with Receiver(address=layout.OBSERVER) as slack:
        lab.install(QUICK_RECOVERY | _slack.settings(slack))
        _cut_and_heal(lab, story)
        _slack.expect(story, slack, "Zone c is partitioned", "Zone c has recovered")


def _cut_and_heal(lab, story):
    lab.leaders.move_all("c")
    old = lab.leaders.zonewatch()
    leaders = (old.zone, lab.leaders.etcd(), lab.leaders.controller_manager())
    story.check("all three leaders are in zone c", leaders == ("c", "c", "c"), leaders)
    promises.spares(story, "a", "b")
    promises.one_incident(story, "zone/c")
    promises.in_order(story)
    story.never(
        "the cut-off leader blames anyone",
        lambda: [
            e for e in lab.printed(old.name, story.start) if e["data"]["state"] in promises.VERDICTS
        ],
    )

    cut = lab.cut("c")
    story.expect("etcd takes writes again", lambda: lab.leaders.etcd_takes_writes("a"), since=cut)
    writable = lab.record.note("lab", "etcd has a new leader")
    [verdict, *_] = story.expect(
        "zone c is partitioned", lambda: story.events("zone/c", "partitioned"), 25, writable
    )
    story.expect("its nodes are tainted", lambda: lab.tainted() == nodes_in("c"), 25, writable)
    story.expect(
        "Kubernetes notices too",
        lambda: story.changes(zone="c", value="Unknown", added=True),
        since=cut,
    )

    promises.heals(lab, story, "c", incident=verdict.incident)
    story.expect(
        "the old leader reports that it was blind",
        lambda: [e for e in story.events(scope="cluster", state="blind") if old.name in e.name],
    )
    promises.no_restarts(lab, story)
