"""One agent's word on its peers, as the detector takes it and a recording keeps it."""

from typing import Literal

from msgspec import Struct

Hearing = Literal["answers", "deaf", "silent", "mute", "left", "never"]
"""
answers  packets pass both ways
deaf     its packets arrive, and say that ours do not
silent   it was heard once, and now nothing arrives
mute     its agent is silent, but its kernel answers: the network is fine
left     its agent said goodbye
never    it was never heard
"""


class Report(Struct, frozen=True, gc=False, kw_only=True):
    version: int = 1
    node: str
    peers: dict[str, Hearing]
    lasts: float = 3.5
    """Seconds for which this counts as evidence."""
    leaving: bool = False
    """The agent is stopping on purpose, so its silence will mean nothing."""
