"""What an agent knows of one peer, and when to probe it next. No I/O: time is an argument."""

from dataclasses import dataclass

from zonewatch.agent.path_meter import PathMeter
from zonewatch.agent.protocol.joining import Peer
from zonewatch.detectors.mesh.report import Reachability

TRIES = 8
"""Silence is counted in unanswered probes, so an agent that is paused itself accuses nobody."""
_KNOCK_HOLDS = 5.0
_KNOCK_EVERY = 1.2
"""Linux refuses at most once a second to one address."""
_TRY_KNOCK_AFTER = 60.0
_TRY_KNOCK_AGAIN = 5.0
_KNOCKS_TRUSTED_FOR = 90.0


class Timing:
    def __init__(self, interval: float, timeout: float) -> None:
        self.interval, self.timeout = interval, timeout
        self.retry = (timeout - interval) / (TRIES + 2)
        self.slack = 2 * self.retry


@dataclass(slots=True, eq=False)
class PeerState:
    peer: Peer
    id: int
    address: str
    """Where it was last heard, which is news to the replicas if it restarted during a cut."""
    leads: bool
    """Of two partners one pings and the other answers."""
    heard_at: float
    meter: PathMeter
    verified: bool = False
    """A round trip has worked, in this run or a former one."""
    left: bool = False
    reachability: Reachability | None = None
    """None until the first answer, or the first silence."""
    session: int = 0
    stamp: int = 0
    arrived_at: float = 0.0
    """When the packet with that stamp reached our kernel."""
    echoed: int = 0
    misses: int = 0
    pinged_at: float = float("-inf")
    knocked_at: float = float("-inf")
    knock_answered_at: float = float("-inf")
    """The last answer to a knock while the agent was missing."""
    knock_worked_at: float = float("-inf")
    """The last answer to any knock."""

    @property
    def has_vanished(self) -> bool:
        """Where knocks are filtered, a dead agent is as silent as a dead node."""
        knocks_work = self.heard_at - self.knock_worked_at < _KNOCKS_TRUSTED_FOR
        return self.reachability == "silent" and knocks_work

    def hear(self, now: float, lost_us: bool) -> None:
        self.heard_at, self.misses = now, 0
        self.verified, self.left = True, False
        self.reachability = "deaf" if lost_us else "answers"

    def hear_refusal(self, now: float) -> None:
        self.knock_worked_at = now
        if self.misses:
            self.knock_answered_at = now

    def hear_goodbye(self) -> None:
        self.left, self.reachability, self.misses = True, "left", TRIES + 1

    def doubt(self) -> None:
        """Our own process stood still: what we missed meanwhile is our fault."""
        if self.misses <= TRIES:
            self.misses = 0

    def retry_at(self, timing: Timing) -> float:
        """When a quick probe is due, unless it is heard first."""
        if self.misses > TRIES:
            return float("inf")
        if self.misses:
            return self.pinged_at + timing.retry
        return self.heard_at + timing.interval * self.peer.pace + timing.slack

    def step(self, now: float, beat: bool, timing: Timing) -> bool:
        """Judge it, and say whether to ping it now."""
        if now >= self.retry_at(timing):
            self.misses += 1
            ping = True
        else:
            waited = now - self.pinged_at > timing.interval * (self.peer.pace - 1)
            ping = beat and waited and (self.leads or self.reachability not in ("answers", "deaf"))
        if self.misses > TRIES:
            self.reachability = self._why_unheard(now)
        if ping:
            self.pinged_at = now
        return ping

    def wants_knock(self, now: float) -> bool:
        missing = self.verified and not self.left and self.misses > 1
        return missing and now - self.knock_answered_at > _KNOCK_EVERY

    def wants_trial_knock(self, now: float) -> bool:
        """A healthy partner is knocked on now and then, to learn whether knocks get through."""
        if self.reachability != "answers" or self.peer.pace > 1:
            return False
        due = max(self.knock_worked_at + _TRY_KNOCK_AFTER, self.knocked_at + _TRY_KNOCK_AGAIN)
        return now >= due

    def _why_unheard(self, now: float) -> Reachability:
        if self.left:
            return "left"
        if not self.verified:
            return "never"
        return "mute" if now - self.knock_answered_at < _KNOCK_HOLDS else "silent"
