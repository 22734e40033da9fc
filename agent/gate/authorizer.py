"""Answers "may this member start, or go on?" from fresh probes and the leader's word."""

import asyncio
import time
from contextlib import suppress

from zonewatch.agent.gate.leader_client import LeaderClient
from zonewatch.agent.gate.member_probe import MemberProbe
from zonewatch.gate import protocol
from zonewatch.gate.attempt import Attempt, Question, permit
from zonewatch.gate.protocol import Decision
from zonewatch.gate.rule import StartRule

_SETTLE_FOR = 2.0
"""A change of members that takes longer is the asker's to wait for."""


class Answer(Decision, frozen=True):
    version: int = 1
    stable_for: float = 0.0
    peers: list[str] | None = None
    """The other members' addresses, for a wrapper that tests the port by itself."""
    permit: float = 0.0
    """From the question: how long the member may run at least, or after a refusal at most."""
    joined: bool = False
    """It need not ask again."""


class StartAuthorizer:
    def __init__(
        self, node: str, leader: LeaderClient, probe: MemberProbe, watch_for: float
    ) -> None:
        self._node = node
        self._leader = leader
        self._probe = probe
        self._watch_for = watch_for
        self._rules: dict[str, StartRule] = {}

    async def answer(self, question: Question) -> Answer:
        began = time.monotonic()
        while True:
            updated = self._leader.updated
            decision, attempt = await self._decide(question)
            if decision.retry_after:
                self._leader.refresh()
            if not decision.retry_after or time.monotonic() - began > _SETTLE_FOR:
                break
            with suppress(TimeoutError):
                await asyncio.wait_for(updated.wait(), decision.retry_after)
        return Answer(
            *(decision.open, decision.reason, decision.message, decision.cut, decision.retry_after),
            stable_for=question.stable_for,
            peers=self._peers(question),
            permit=permit(attempt, decision),
            joined=attempt.joined,
        )

    async def _decide(self, question: Question) -> tuple[Decision, Attempt]:
        rule, attempt = await self._begin(question)
        leaders = None
        if attempt.needs_leader:
            leaders = await self._leader.ask(protocol.ASK, attempt.ask, Decision)
            if leaders is None and not question.started:
                # Waiting for the leader has aged the probes, and a new view may have come.
                rule, attempt = await self._begin(question)
        return rule.conclude(attempt, leaders, time.monotonic()), attempt

    async def _begin(self, question: Question) -> tuple[StartRule, Attempt]:
        view = self._leader.view(question.quorum)
        is_member = self._leader.is_placed_here(question.quorum, question.uid)
        probes = await self._probe.probe(question, view if is_member else None)
        # Kept only for this node's quorums, and only their own members can touch it.
        self._rules = {key: one for key, one in self._rules.items() if self._leader.view(key)}
        rule = StartRule(self._node, self._watch_for)
        if is_member:
            rule = self._rules.setdefault(question.quorum, rule)
        return rule, rule.begin(question, view if is_member else None, probes, time.monotonic())

    def _peers(self, question: Question) -> list[str] | None:
        view = self._leader.view(question.quorum)
        if view is None or question.uid not in view.addresses:
            return None
        return [address for uid, address in view.addresses.items() if uid != question.uid]
