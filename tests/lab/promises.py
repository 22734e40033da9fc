"""Promises that many stories share. Each is judged over the whole record when the story ends."""

from tests.lab.layout import TAINT

VERDICTS = ("partitioned", "unreachable")


def spares(story, *zones):
    """These zones are never called partitioned, and none of their nodes is tainted."""
    names = " or ".join(zones)
    story.never(
        f"a verdict against zone {names}",
        lambda: story.events(scope="zone", name=zones, state=VERDICTS),
    )
    story.never(
        f"a taint in zone {names}", lambda: story.changes(key=TAINT, zone=zones, added=True)
    )


def _successive(story):
    latest = {}
    for event in story.events():
        if event.subject in latest:
            yield latest[event.subject], event
        latest[event.subject] = event


def in_order(story):
    """Repeats aside, each subject's events arrive by rising sequence."""
    story.never(
        "an event out of order",
        lambda: [(old, new) for old, new in _successive(story) if new.sequence <= old.sequence],
    )


def nothing_lost(story):
    """Each event starts from the state in which the one before it left its subject.

    Not so for a replica's own blindness, which is in no journal.
    """

    def at_rest(state):
        return "healthy" if state == "recovered" else state

    story.never(
        "a transition is missing",
        lambda: [
            (old, new.previous, new)
            for old, new in _successive(story)
            if new.scope != "cluster" and at_rest(new.previous) != at_rest(old.state)
        ],
    )


def one_incident(story, subject):
    story.never(
        f"a second incident of {subject}",
        lambda: len(ids := {e.incident for e in story.events(subject, VERDICTS)}) > 1 and ids,
    )


def no_restarts(lab, story):
    story.never("a replica restarted", lambda: [pod for pod in lab.replicas() if pod.restarts])


def heals(lab, story, zone, **same):
    """Heals the lab: the zone recovers, in an event that matches `same`, and no mark is left."""
    heal = lab.heal()
    story.expect(
        f"zone {zone} has recovered" + "".join(f", in the same {field}" for field in same),
        lambda: story.events(f"zone/{zone}", "recovered", after=heal, **same),
        within=120,
        since=heal,
    )
    story.expect("every mark is lifted", lambda: not lab.marked(), within=120, since=heal)
    return heal
