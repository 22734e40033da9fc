"""Finds the replicas, joins each, and takes its peers from the one that leads."""

import asyncio
import ipaddress
import logging
import random
import socket
import time
from collections.abc import Callable

import msgspec

from zonewatch.agent.protocol.calls import CallRequest, NoAnswer, call
from zonewatch.agent.protocol.joining import JOIN, Assignment, Join, Welcome
from zonewatch.agent.protocol.packets import Receipt
from zonewatch.agent.protocol.port import family_of
from zonewatch.agent.reporter import ReplicaRoute, Reporter
from zonewatch.agent.session import Session
from zonewatch.common.decoding import UNREADABLE
from zonewatch.config.agents import AgentSettings

log = logging.getLogger(__name__)

_JOIN_WITHIN = 3.0
_SEEK_EVERY = 2.0


class MeshMembership:
    def __init__(
        self,
        settings: AgentSettings,
        session: Session,
        address: str,
        reporter: Reporter,
        assigned: Callable[[Assignment], None],
    ) -> None:
        self.assignment = Assignment()
        self._settings, self._session, self._address = settings, session, address
        self._reporter, self._assigned = reporter, assigned
        self._digest = 0
        self._joining: dict[str, asyncio.Task[None]] = {}
        self._complaints: dict[str, str] = {}

    def answered(self, route: ReplicaRoute, receipt: Receipt) -> None:
        outdated = receipt.digest not in (0, self._digest) and self._guides(route, receipt.leading)
        if (receipt.stranger or outdated) and route.address not in self._joining:
            self._joining[route.address] = asyncio.create_task(self._join_again(route))

    async def run(self) -> None:
        """Without word of a leader, ask at the addresses in the settings: replicas move."""
        try:
            while True:
                if self.leader() is None:
                    await self._seek()
                beats = [route.heartbeat for route in self._reporter.routes.values()]
                await asyncio.sleep(max([_SEEK_EVERY, *beats]) * random.uniform(0.5, 1.5))
        finally:
            for task in self._joining.values():
                task.cancel()

    def _alive(self) -> list[ReplicaRoute]:
        now = time.monotonic()
        return [route for route in self._reporter.routes.values() if route.alive(now)]

    def leader(self) -> ReplicaRoute | None:
        return next((one for one in self._alive() if one.receipt and one.receipt.leading), None)

    def _guides(self, route: ReplicaRoute, leading: bool) -> bool:
        """Replicas may differ for a moment, so only one is followed."""
        if leading or self.leader():
            return leading
        able = [one.address for one in self._alive() if one.receipt and one.receipt.digest]
        return route.address == min(able, default=None)

    async def _seek(self) -> None:
        for name in self._settings.controllers:
            for address in await self._resolve(name):
                if welcome := await self._join(address):
                    named = welcome.assignment.replicas or (address,)
                    # Those that we knew stay for now: they may be beyond a cut.
                    self._reporter.use(dict.fromkeys([*named, *self._reporter.replicas]))
                    if welcome.digest and (welcome.leading or not self.assignment.peers):
                        self._adopt(welcome, address)
                    return

    async def _resolve(self, name: str) -> list[str]:
        try:
            return [str(ipaddress.ip_address(name))]
        except ValueError:
            pass
        try:
            found = await asyncio.get_running_loop().getaddrinfo(
                name, None, family=family_of(self._address), type=socket.SOCK_STREAM
            )
        except (OSError, UnicodeError) as error:
            self._complain(name, str(error))
            return []
        return [str(entry[4][0]) for entry in found]

    async def _join_again(self, route: ReplicaRoute) -> None:
        try:
            if welcome := await self._join(route.address):
                self._reporter.report_soon([route])
                if welcome.digest and self._guides(route, welcome.leading):
                    self._adopt(welcome, route.address)
            await asyncio.sleep(self._settings.interval)
        finally:
            del self._joining[route.address]

    async def _join(self, address: str) -> Welcome | None:
        session = self._session
        join = Join(self._address, session.id, session.stamp(), list(self.assignment.peers))
        question = CallRequest(JOIN, session.node, msgspec.msgpack.encode(join))
        port = self._settings.controller_port
        try:
            answer = await call(address, port, session.keys, question, _JOIN_WITHIN)
            welcome = msgspec.msgpack.decode(answer, type=Welcome)
        except (NoAnswer, *UNREADABLE) as error:
            self._complain(address, str(error))
            return None
        self._complaints.pop(address, None)
        return welcome

    def _adopt(self, welcome: Welcome, source: str) -> None:
        named = welcome.assignment.replicas or (source,)
        # A replica that does not lead may be cut off, and have lost sight of the others.
        kept = self._alive() if welcome.leading else self._reporter.routes.values()
        self._reporter.use(dict.fromkeys([*named, *(route.address for route in kept)]))
        self._digest, self.assignment = welcome.digest, welcome.assignment
        self._assigned(welcome.assignment)

    def _complain(self, address: str, why: str) -> None:
        if self._complaints.get(address) != why:
            log.warning("cannot join a replica at %s: %s", address, why)
            if len(self._complaints) > 64:
                self._complaints.clear()
            self._complaints[address] = why
