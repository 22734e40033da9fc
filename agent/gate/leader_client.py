"""Keeps this node's views current, and tells the leader whom it reaches when asked to."""

import asyncio
import logging
import time
from contextlib import suppress
from typing import TypeVar

import msgspec

from zonewatch.agent.agent import Agent
from zonewatch.agent.gate.view_cache import ViewCache
from zonewatch.agent.gate.wrappers import Wrappers
from zonewatch.gate import protocol
from zonewatch.gate.protocol import Listen, Message, QuorumView, ReachSurvey, ViewUpdate

log = logging.getLogger(__name__)
T = TypeVar("T")

LEADER_TIMEOUT = 2.0
_PROBE_TIMEOUT = 1.0
_SURVEY_EVERY = 1.5


class LeaderClient:
    def __init__(self, agent: Agent, wrappers: Wrappers) -> None:
        self._agent = agent
        self._wrappers = wrappers
        self._cache = ViewCache(agent.state_dir)
        self.updated = asyncio.Event()
        """Set, and replaced, when the views that we have now are out of date."""
        self._deadline: asyncio.Timeout | None = None
        self._listening_since = 0.0

    def view(self, quorum: str) -> QuorumView | None:
        return next((one for one in self._cache.update.views if one.quorum == quorum), None)

    def host(self, node: str) -> str | None:
        return self._cache.update.hosts.get(node)

    def is_placed_here(self, quorum: str, uid: str) -> bool:
        pods = (*view.view, *view.placed) if (view := self.view(quorum)) else ()
        return any((pod.uid, pod.node) == (uid, self._agent.node) for pod in pods)

    async def reach(self, nodes: frozenset[str]) -> frozenset[str]:
        addresses = {node: self.host(node) for node in nodes}
        return frozenset(await self._agent.reach(addresses, _PROBE_TIMEOUT))

    async def ask(
        self, kind: str, message: Message, into: type[T], timeout: float = LEADER_TIMEOUT
    ) -> T | None:
        answers = await self._agent.ask(kind, msgspec.json.encode(message), timeout, enough=bool)
        for answer in filter(None, answers):
            try:
                return msgspec.json.decode(answer, type=into)
            except ValueError as error:
                log.warning("cannot read a controller's answer to %s: %s", kind, error)
        return None

    def refresh(self) -> None:
        """The leader knows more than we do, so our open request may be with one that is gone."""
        old = time.monotonic() - self._listening_since > 0.5
        if self._deadline and not self._deadline.expired() and old:
            self._deadline.reschedule(0)

    async def listen(self) -> None:
        """The only writer of views, one request at a time, so none can overtake another."""
        while True:
            self._listening_since = time.monotonic()
            with suppress(TimeoutError):
                async with asyncio.timeout(None) as self._deadline:
                    if not await self._fetch():
                        await asyncio.sleep(1)

    async def survey(self) -> None:
        while True:
            updated = self.updated
            wanted = [one for one in self._cache.update.views if one.survey]
            if wanted:
                reached = await self.reach(frozenset().union(*(one.nodes for one in wanted)))
                await asyncio.gather(*(self._report(one, reached) for one in wanted))
            with suppress(TimeoutError):
                async with asyncio.timeout(_SURVEY_EVERY if wanted else None):
                    await updated.wait()

    def _running(self, view: QuorumView) -> frozenset[str]:
        own = (member.uid for member in view.view if member.node == self._agent.node)
        return frozenset(filter(self._wrappers.is_running, own))

    async def _fetch(self) -> bool:
        request = Listen(self._cache.update.edition)
        timeout = protocol.LISTEN_SECONDS + LEADER_TIMEOUT
        update = await self.ask(protocol.LISTEN, request, ViewUpdate, timeout)
        if update is None:
            return False
        if update.edition != request.edition:
            try:
                self._cache.write(update)
            except OSError as error:
                log.warning("cannot replace the quorums' stored views: %s", error)
                return False
            self.updated.set()
            self.updated = asyncio.Event()
        return True

    async def _report(self, view: QuorumView, reached: frozenset[str]) -> None:
        survey = ReachSurvey(
            node=self._agent.node,
            quorum=view.quorum,
            token=view.token,
            reached=reached & view.nodes,
            running=self._running(view),
        )
        await self.ask(protocol.SURVEY, survey, Message)
