"""etcd loses its quorum for a minute: zonewatch says that it is blind, and does nothing else."""

import time

from tests.lab import layout, promises
from tests.lab.stories import _slack
from tests.servers.receiver import Receiver

TIDY = True
OUTAGE = 60
# Kubelets that lost their connection may stay silent for 45 s more.
AFTERMATH = 50


def play(lab, story):
    with Receiver(address=layout.OBSERVER) as slack:
        lab.install(_slack.settings(slack))
        _lose_the_quorum(lab, story)
        _slack.expect(story, slack, "is blind", "[RESOLVED]")


def _lose_the_quorum(lab, story):
    story.never("a verdict", lambda: story.events(state=promises.VERDICTS))
    story.never("a write to a Node", lambda: story.changes(ours=True))
    promises.in_order(story)

    def blind():
        latest = {event.subject: event for event in story.events(scope="cluster")}
        return [event for event in latest.values() if event.state == "blind"]

    members = [lab.hosts["b-cp"], lab.hosts["c-cp"]]
    for host in members:
        host.stop("etcd")
    lost = lab.record.note("lab", "kill two of three etcd members")
    story.expect("each replica says that it is blind", lambda: len(blind()) == 3, 20, lost)
    story.hold("they stay blind", lambda: len(blind()) == 3, lost + OUTAGE - time.time())

    for host in members:
        host.start("etcd")
    back = lab.record.note("lab", "etcd is back")
    story.expect("each sees again", lambda: not blind(), within=60, since=back)
    lab.wait_until_installed()
    story.hold("no node is marked", lambda: not lab.marked(), AFTERMATH)
    promises.no_restarts(lab, story)
