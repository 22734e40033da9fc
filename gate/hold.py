"""Which zones a workload's new pods are kept out of."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from zonewatch.config.gate import HoldSettings
from zonewatch.gate.protocol import Ask, Decision, Member, Message, how_it_left

_SILENCE = 10.0
"""A waiting member asks every few seconds. After a longer gap its story starts anew."""


class Hold(Message, frozen=True):
    zone: str
    member: Member
    reason: str
    """`MemberLatched` or `MemberGated`."""
    message: str
    since: float

    @property
    def latched(self) -> bool:
        return self.reason == "MemberLatched"


@dataclass(slots=True)
class _Waiting:
    hold: Hold
    heard_at: float
    cut_since: float | None = None
    """None while the member only waits for its recovery to prove stable."""


class Holds:
    """Only what a member says now counts: an exit code that the API delivers late holds nothing."""

    def __init__(self, settings: HoldSettings, standing: Iterable[Hold], now: float) -> None:
        self._settings = settings
        self._waiting = {hold.member.uid: _Waiting(hold, now) for hold in standing}

    def hear(self, member: Member, ask: Ask, decision: Decision, now: float) -> None:
        if ask.trial or member.zone is None:
            return
        known = self._waiting.get(member.uid)
        if ask.latch == "cut":
            reason = "MemberLatched"
            why = f"{how_it_left(ask.exit_code)}, and reaches no majority on its port"
        elif decision.cut:
            reason, why = "MemberGated", f"is kept down: {decision.message}"
        else:
            if decision.open and ask.binding:
                self._waiting.pop(member.uid, None)
            elif known:
                known.heard_at, known.cut_since = now, None
            return
        since = known.cut_since if known and now - known.heard_at < _SILENCE else None
        since = now if since is None else since
        hold = Hold(member.zone, member, reason, f"{member.pod} {why}", since)
        self._waiting[member.uid] = _Waiting(hold, now, since)

    def wanted(
        self, standing: Sequence[Hold], well: Iterable[Member], now: float
    ) -> tuple[Hold, ...]:
        """`well` are the members on nodes that no incident touches."""
        oldest = now - max(self._settings.linger, _SILENCE)
        self._waiting = {uid: one for uid, one in self._waiting.items() if one.heard_at >= oldest}
        held = {hold.zone: hold for hold in standing}
        wanted: dict[str, Hold] = {}
        for one in self._waiting.values():
            zone = one.hold.zone
            if zone in held:
                # The cause is kept as it was told, unless a latch has come to back it.
                promoted = one.hold.latched and not held[zone].latched and self._is_due(one)
                held[zone] = wanted[zone] = one.hold if promoted else held[zone]
            elif self._is_due(one):
                held[zone] = wanted[zone] = one.hold
        # A zone that has a member proves that the workload's own constraints allow it.
        if all(member.zone is None or member.zone in wanted for member in well):
            return ()
        return tuple(wanted[zone] for zone in sorted(wanted))

    def _is_due(self, one: _Waiting) -> bool:
        return one.cut_since is not None and one.heard_at - one.cut_since >= self._settings.after
