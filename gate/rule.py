"""The node's half of the rule: when a member may start, and go on until it has joined."""

import math

from msgspec.structs import replace

from zonewatch.config.durations import format_duration
from zonewatch.gate.attempt import Attempt, Probes, Question
from zonewatch.gate.counting import cut_off, describe_reach, names, shortfall
from zonewatch.gate.declaration import majority
from zonewatch.gate.leaderless import no_leader, without_leader
from zonewatch.gate.protocol import Ask, Decision, LatchPhase, Member, QuorumView, how_it_left

_LONGEST_GAP = 10.0
"""A waiting member asks at least this often."""
_LATCH_REASONS = {"Minority": "Latched", "Recovering": "LatchHealing"}


class Streak:
    """How long something has been true at every attempt."""

    def __init__(self) -> None:
        self._since = self._last = -math.inf

    def lasts(self, true: bool, seconds: float, now: float) -> bool:
        if now - self._last > _LONGEST_GAP:
            self._since = now
        self._last = now if true else -math.inf
        return true and now - self._since >= seconds


class StartRule:
    """For the members of one quorum on one node."""

    def __init__(self, node: str, watch_for: float) -> None:
        self._node = node
        self._watch_for = watch_for
        self._healed_at = -math.inf
        """After a refusal: the latest that the next question could show the heal."""
        self._recalled: dict[str, float] = {}
        """By UID: the last run whose word of an earlier cut was taken."""
        self._nobody_serves = Streak()
        self._hidden: set[Member] = set()
        self._majority_serves: dict[str, Streak] = {}

    def begin(
        self, question: Question, quorum: QuorumView | None, probes: Probes, now: float
    ) -> Attempt:
        found = probes.members
        ask = Ask(
            node=self._node,
            quorum=question.quorum,
            token=quorum.token if quorum else "",
            reached=probes.nodes,
            uid=question.uid,
            blocked=frozenset(uid for uid, one in found.items() if one.reach == "blocked"),
            absent=frozenset(uid for uid, one in found.items() if one.reach == "absent"),
            started=question.started and not question.trial,
            trial=question.trial,
            latch=question.latch,
            exit_code=question.exit_code,
        )
        members = quorum.view if quorum else ()
        own = next((one for one in members if one.uid == question.uid), None)
        if quorum is None or own is None:
            unknown = no_leader("this node has not been told that this member counts")
            return Attempt(question, replace(ask, binding=False), unknown, True, unknown)
        refusal = shortfall(quorum, ask)
        wait = self._unsafe_to_form(question, quorum, ask, probes, now)
        if refusal:
            ask = replace(
                ask, binding=False, latch=ask.latch if refusal.cut else _healing(question)
            )
            return Attempt(question, ask, refusal, not ask.started, refusal)
        if ask.started:
            return self._watch(question, quorum, replace(ask, binding=not wait), probes, wait, now)
        wait = self._recovering(question, quorum, own, ask, now) or wait
        # A wrapper that takes no probes times its latch by itself.
        binding = not (wait or question.trial or (question.latch and not question.run))
        ask = replace(ask, binding=binding, latch=_healing(question))
        return Attempt(question, ask, without_leader(quorum, ask, probes), True, wait)

    def conclude(self, attempt: Attempt, leaders: Decision | None, now: float) -> Decision:
        decision = leaders or attempt.alone
        if decision.open and attempt.wait:
            decision = attempt.wait
        if decision.cut:
            self._healed_at = now + _LONGEST_GAP
        question = attempt.question
        if question.latch and decision.reason in _LATCH_REASONS:
            message = f"this member {how_it_left(question.exit_code)}: {decision.message}"
            return replace(decision, reason=_LATCH_REASONS[decision.reason], message=message)
        return decision

    def _watch(
        self,
        question: Question,
        quorum: QuorumView,
        ask: Ask,
        probes: Probes,
        wait: Decision | None,
        now: float,
    ) -> Attempt:
        """A started member needs no leader while it is plain that it is not alone."""
        serving = _serving(probes, "reached")
        with_majority = question.uid in serving and len(serving) >= majority(
            max(quorum.size, len(quorum.view))
        )
        self._majority_serves = {
            uid: streak for uid, streak in self._majority_serves.items() if uid in probes.members
        }
        streak = self._majority_serves.setdefault(question.uid, Streak())
        joined = streak.lasts(with_majority, self._watch_for, now)
        joining = bool(serving) and question.uid not in serving
        reach = describe_reach(quorum.view, ask)
        serves = question.uid in serving
        if with_majority or joining or _reaches_all(quorum, ask, probes):
            return Attempt(
                question, ask, Decision(True, "Majority", reach), False, None, serves, joined
            )
        alone = no_leader(f"{reach}; without a controller it needs all")
        return Attempt(question, ask, alone, True, wait, serves)

    def _recovering(
        self, question: Question, quorum: QuorumView, own: Member, ask: Ask, now: float
    ) -> Decision | None:
        """After a cut, the heal must hold for a while. This agent may not have seen the cut: it
        may have restarted, or the member may have been kept down in an earlier pod."""
        latched = bool(question.latch and question.run)
        knows_of_cut = question.was_cut or latched or own.pod in quorum.kept_down
        if knows_of_cut and self._recalled.get(own.uid) != question.run:
            members = {member.uid for member in quorum.view}
            self._recalled = {uid: run for uid, run in self._recalled.items() if uid in members}
            self._recalled[own.uid], self._healed_at = question.run, now
        self._healed_at = min(self._healed_at, now)
        if now - self._healed_at >= question.stable_for:
            return None
        reach, span = describe_reach(quorum.view, ask), format_duration(question.stable_for)
        return Decision(False, "Recovering", f"{reach}, which must hold for {span}")

    def _unsafe_to_form(
        self, question: Question, quorum: QuorumView, ask: Ask, probes: Probes, now: float
    ) -> Decision | None:
        """A member that reaches no serving member may form a cluster. So the members that it
        cannot reach must have had time to leave theirs."""
        hidden = cut_off(quorum.view, ask)
        serving, beyond = _serving(probes, "reached"), _serving(probes, "blocked")
        quiet = not (serving or beyond) and 2 * len(hidden) < len(quorum.view)
        quiet, self._hidden = quiet and self._hidden >= set(hidden), set(hidden)
        waited = self._nobody_serves.lasts(quiet, question.stable_for, now)
        if serving or not hidden:
            return None
        if beyond:
            why = f"{names(one for one in hidden if one.uid in beyond)} still serves"
        elif len(hidden) >= (quorum.floor or majority(quorum.size or len(quorum.view))):
            why = f"{names(hidden)} are enough to serve without it"
        elif not waited:
            why = f"{names(hidden)} may do so for up to {format_duration(question.stable_for)}"
        else:
            return None
        return Decision(
            False, "OthersMayServe", f"no member that this one reaches serves, and {why}"
        )


def _healing(question: Question) -> LatchPhase:
    return "healing" if question.latch and question.run else question.latch


def _reaches_all(quorum: QuorumView, ask: Ask, probes: Probes) -> bool:
    return not cut_off(quorum.view, ask) and all(one.agrees for one in probes.members.values())


def _serving(probes: Probes, reach: str) -> set[str]:
    return {uid for uid, one in probes.members.items() if one.serving and one.reach == reach}
