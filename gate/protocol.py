"""What agents and the leading controller say to each other about quorums. Version 1.

Fields are only ever added, with a default that is true of a sender that lacks them.
A replica that cannot prove that it leads answers with no bytes.
"""

import hashlib
from functools import cached_property
from typing import Literal

from msgspec import Struct, field

LatchPhase = Literal["", "cut", "healing"]

LISTEN = "gate/v1/listen"
SURVEY = "gate/v1/survey"
ASK = "gate/v1/ask"
LISTEN_SECONDS = 20.0
"""How long the leader keeps a `Listen` waiting while nothing changes."""


class Message(Struct, frozen=True, rename="camel"):
    """Unknown fields are ignored, so a later version may add some."""


class Member(Message, frozen=True):
    pod: str
    uid: str
    node: str
    zone: str | None = None


class QuorumView(Message, frozen=True, dict=True):
    """All that a node needs to know of one quorum, also while no leader answers."""

    quorum: str
    """`namespace/name`."""
    token: str
    """Changes whenever `view` or `placed` does."""
    size: int
    view: tuple[Member, ...]
    """The members that count."""
    placed: tuple[Member, ...]
    """The pods that are on a node now, which the view will follow."""
    addresses: dict[str, str] = {}
    """Of the placed pods, by UID."""
    survey: bool = False
    """The leader wants to hear, again and again, which nodes this one reaches."""
    floor: int = 0
    """No member starts with fewer members than this. 0 until the quorum has been whole."""
    leaving: frozenset[str] = frozenset()
    """UIDs of the view's members whose pods are deleted, or are being deleted."""
    attached: frozenset[str] = frozenset()
    """UIDs of the pods whose wrappers take probes from their agents."""
    ready: dict[str, float] = {}
    """By UID of each Ready pod: when its container started, in Unix time on its node."""
    kept_down: frozenset[str] = frozenset()
    """Names of the pods that a cut has kept down, and that have not started since."""

    @cached_property
    def nodes(self) -> frozenset[str]:
        return frozenset(member.node for member in (*self.view, *self.placed))

    @cached_property
    def uids(self) -> frozenset[str]:
        return frozenset(member.uid for member in (*self.view, *self.placed))

    @property
    def digests(self) -> dict[str, str]:
        """Equal on two nodes that know of the same nodes and pods."""
        return {
            name: hashlib.blake2b(" ".join(sorted(words)).encode(), digest_size=16).hexdigest()
            for name, words in (("digest", self.nodes), ("pods", self.uids))
        }


class Listen(Message, frozen=True):
    edition: str = ""
    """Of the update that the agent has."""


class ViewUpdate(Message, frozen=True):
    edition: str
    views: tuple[QuorumView, ...] = field(name="briefings")
    hosts: dict[str, str | None] = {}
    """The address of the agent of each node in the views."""


class ReachSurvey(Message, frozen=True, kw_only=True):
    """The node has stored the view with this token, and has just reached these nodes."""

    node: str
    quorum: str
    token: str
    reached: frozenset[str]
    running: frozenset[str] = frozenset()
    """UIDs of the members whose wrappers run on this node."""


class Ask(ReachSurvey, frozen=True, kw_only=True):
    uid: str
    blocked: frozenset[str] = frozenset()
    """UIDs of members on reached nodes that failed the test of the quorum's port."""
    absent: frozenset[str] = frozenset()
    """UIDs of members on reached nodes that could not take that test, as when they are down."""
    started: bool = False
    """The member runs already, and has not joined yet."""
    binding: bool = True
    """False if the member will not start, or will start, whatever the answer."""
    trial: bool = False
    latch: LatchPhase = ""
    exit_code: int = 0


class Decision(Message, frozen=True):
    open: bool
    reason: str
    message: str
    cut: bool = False
    """A cut keeps the member down, so it must see a stable recovery first."""
    retry_after: float = 0.0
    """Set where asking again this soon is likely to succeed."""


def how_it_left(exit_code: int) -> str:
    """The wrapper latches -1 where it could not see the code."""
    return "may have left a minority" if exit_code < 0 else f"left with exit code {exit_code}"
