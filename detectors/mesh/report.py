"""One agent's word on its peers, as the detector takes it and a recording keeps it."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

Reachability = Literal["answers", "deaf", "silent", "mute", "left", "never"]
"""
answers  packets pass both ways
deaf     its packets arrive, and say that ours do not
silent   it was heard once, and now nothing arrives
mute     its agent is silent, but its kernel answers: the network is fine
left     its agent said goodbye
never    it was never heard
"""

HEARTBEATS_A_REPORT = 3.5
"""For how many of an agent's heartbeats its report counts."""
WINDOW = 32
"""How many of a peer's latest probes an agent remembers."""


class PathQuality(Struct, frozen=True, gc=False, array_like=True):
    """The way from a peer to the agent that reports it."""

    probes: Annotated[int, Meta(ge=0, le=WINDOW)]
    lost: Annotated[int, Meta(ge=0, lt=2**WINDOW)]
    """A bit for each of those probes, the latest lowest."""
    usual_loss: float
    """The share lost before them."""
    round_trip: float
    """In seconds, without the time spent in either agent. 0 while it is not known."""
    usual_round_trip: float
    slow_on_the_way_back: bool = False
    """What the round trip has gained is spent on the way to the peer, and not on this path."""


class Report(Struct, frozen=True, gc=False, kw_only=True):
    version: int = 1
    node: str
    peers: dict[str, Reachability]
    lasts: float = 3.5
    """Seconds for which this counts as evidence."""
    leaving: bool = False
    """The agent is stopping on purpose, so its silence will mean nothing."""
    vanished: tuple[str, ...] = ()
    """Silent peers whose kernel is known to refuse knocks: more is gone there than an agent."""
    paths: dict[str, PathQuality] = {}
