"""Loss, one-way loss, delay, a lossy node and a lost node: each is named, and nothing else is."""

from functools import partial
from typing import NamedTuple

from tests.lab import promises
from tests.lab.lab import Lab
from tests.lab.stories import _mesh

WARM_UP = 8
"""Agents need ten round trips to know what is usual."""


class Fault(NamedTuple):
    what: str
    begin: partial
    subject: str
    reason: str
    within: float
    direction: str | None = None
    measure: tuple[str, float, float] | None = None
    """A field of the verdict's `quality`, and its bounds."""


def _loss(what, share, subject, within, *ends, direction="both", **how):
    begin = partial(Lab.cut, these=ends[0], those=ends[1:], loss=share, **how)
    measure = ("loss", share / 250, share / 40)
    return Fault(what, begin, subject, "PacketLoss", within, direction, measure)


FAULTS = [
    _loss("20 % loss on zone c", 20, "zone/c", 5, "c"),
    _loss("5 % loss on zone b", 5, "zone/b", 15, "b", pods_only=True),
    _loss("50 % loss on zone a", 50, "zone/a", 5, "a", pods_only=True),
    Fault(
        "100 ms more delay from zone c",
        partial(Lab.delay, zone="c", seconds=0.1),
        *("zone/c", "HighLatency", 10, "outbound", ("roundTripMs", 95, 150)),
    ),
    _loss(
        *("20 % loss from a to b only", 20, "link/a->b", 15, "a", "b"),
        direction="outbound",
        one_way=True,
        pods_only=True,
    ),
    _loss("20 % loss on node c1", 20, "node/c1", 15, "c1", pods_only=True),
    Fault("node c2 cut off", partial(Lab.cut, these="c2"), "node/c2", "ProbesFailed", 3),
]


def warm_up(lab, story):
    _mesh.install(lab)
    lab.leaders.move_out_of("c")
    start = _mesh.until_meshed(lab)
    story.hold("all is calm", lambda: not story.events(reason="PacketLoss", after=start), WARM_UP)


def inflict(lab, story, fault, promise=True):
    """Returns the verdict's event and how long it took, once the fault is healed."""
    began = fault.begin(lab)
    told = story.expect(
        f"{fault.what} is blamed on {fault.subject}",
        lambda: story.events(fault.subject, reason=fault.reason, after=began),
        fault.within if promise else None,
        began,
    )[0]
    story.note(told.data["message"])
    if fault.measure:
        quality, (field, least, most) = told.data["quality"], fault.measure
        right = quality["direction"] == fault.direction and least < quality[field] < most
        story.check("with its direction and its size", right, quality)
    story.expect(
        "`status` shows it", lambda: told.data["message"] in lab.zonewatch("status").stdout
    )
    heal = lab.heal()
    story.expect("and it ends", lambda: story.events(fault.subject, "recovering", after=heal))
    reasons = ("PacketLoss", "HighLatency", "ProbesFailed")
    blamed = {event.subject for event in story.events(reason=reasons, after=began)}
    story.check("nothing else was blamed", blamed == {fault.subject}, blamed)
    return told, told.time - began


def play(lab, story):
    warm_up(lab, story)
    promises.spares(story, "a", "b", "c")
    promises.in_order(story)
    for fault in FAULTS:
        inflict(lab, story, fault)
    story.expect(
        "every incident is closed",
        lambda: all(story.events(fault.subject)[-1].state == "recovered" for fault in FAULTS),
    )
