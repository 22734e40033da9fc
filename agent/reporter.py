"""Tells every replica what this agent hears: at once when it changes, and as a heartbeat."""

import asyncio
import random
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from msgspec.structs import replace

from zonewatch.agent.prober import Prober
from zonewatch.agent.protocol.packets import DROPS, Dropped, Kind, Packet, Receipt, Statement
from zonewatch.agent.protocol.port import Port
from zonewatch.agent.session import Session
from zonewatch.config.agents import AgentSettings
from zonewatch.detectors.mesh.peers import MOST_PEERS, node_id

MOST_REPLICAS = 16
_GATHER = 0.02
"""Peers are lost in bunches, and one report can tell of them all."""
_FIRST_RETRY = 0.1


@dataclass(slots=True, eq=False)
class ReplicaRoute:
    """The way to one replica."""

    address: str
    id: int
    due: float = 0.0
    unanswered: int = 0
    sent_stamp: int = 0
    answered_stamp: int = 0
    answered_at: float = float("-inf")
    heartbeat: float = 1.0
    receipt: Receipt | None = None

    def alive(self, now: float) -> bool:
        return now - self.answered_at < 3 * self.heartbeat


class Reporter:
    def __init__(
        self,
        settings: AgentSettings,
        session: Session,
        port: Port,
        prober: Prober,
        answered: Callable[[ReplicaRoute, Receipt], None],
    ) -> None:
        self.routes: dict[int, ReplicaRoute] = {}
        self._settings, self._session, self._port = settings, session, port
        self._prober, self._answered = prober, answered
        self._phase = random.random()
        self._loop = asyncio.get_running_loop()
        self._timer = self._loop.call_later(0, self._send_due)

    @property
    def replicas(self) -> list[str]:
        return [route.address for route in self.routes.values()]

    def use(self, replicas: Iterable[str]) -> None:
        wanted = {node_id(address): address for address in list(replicas)[:MOST_REPLICAS]}
        self.routes = {
            n: self.routes.get(n) or ReplicaRoute(address, n) for n, address in wanted.items()
        }
        self._arm()

    def report_soon(self, routes: Iterable[ReplicaRoute] | None = None) -> None:
        soon = time.monotonic() + _GATHER
        for route in self.routes.values() if routes is None else routes:
            route.due, route.unanswered = min(route.due, soon), min(route.unanswered, 1)
        self._arm()

    def receive(self, packet: Packet) -> None:
        receipt, route = Receipt.unpack(packet.body), self.routes.get(packet.sender)
        if route is None:
            return
        if packet.session != self._session.id or packet.stamp <= route.answered_stamp:
            raise Dropped("replayed")
        now = time.monotonic()
        route.answered_stamp, route.answered_at, route.receipt = packet.stamp, now, receipt
        route.heartbeat = min(max(receipt.heartbeat_ms / 1000, 0.05), 600)
        if packet.stamp > route.sent_stamp and route.due - now > _GATHER:
            # All routes share one beat, so the agent wakes once for them.
            route.due = now + route.heartbeat * (1 - (now / route.heartbeat + self._phase) % 1)
            route.unanswered = 0
            self._arm()
        self._answered(route, receipt)

    def relay(self, packet: Packet) -> None:
        """Pass on the report of a peer that cannot reach a replica itself."""
        self._prober.admit(packet)
        if route := self.routes.get(int.from_bytes(packet.body[:8])):
            self._port.send(packet.body[8:], (route.address, self._settings.controller_port))

    def say_goodbye(self) -> None:
        for route in self.routes.values():
            self._send(route, Statement([], self._drops(), leaving=True).pack())

    def close(self) -> None:
        self.routes = {}
        self._timer.cancel()

    def _arm(self) -> None:
        self._timer.cancel()
        if self.routes:
            wait = min(route.due for route in self.routes.values()) - time.monotonic()
            self._timer = self._loop.call_later(max(wait, 0), self._send_due)

    def _drops(self) -> list[int]:
        return [self._port.drops[why] for why in DROPS]

    def _statement(self, now: float) -> Statement:
        partners = [s for s in self._prober.states.values() if s.peer.pace == 1]
        heard = (s for s in partners if s.reachability in ("answers", "deaf"))
        return Statement(
            [(s.id, s.reachability) for s in partners if s.reachability],
            self._drops(),
            vanished=[s.id for s in partners if s.has_vanished],
            paths={s.id: path for s in heard if (path := s.meter.quality(now))},
        )

    def _send_due(self) -> None:
        now = time.monotonic()
        statement = self._statement(now)
        body = statement.pack()
        for route in self.routes.values():
            if route.due <= now + 0.002:
                route.sent_stamp = self._session.stamp()
                self._send(route, body)
                if route.unanswered and any(said != "answers" for _, said in statement.peers):
                    self._send_around(route, statement)
                route.due = now + min(_FIRST_RETRY * 2**route.unanswered, route.heartbeat)
                route.unanswered = min(route.unanswered + 1, 16)
        self._arm()

    def _send(self, route: ReplicaRoute, body: bytes) -> None:
        report = self._session.seal(Kind.REPORT, route.id, body)
        self._port.send(report, (route.address, self._settings.controller_port))

    def _send_around(self, route: ReplicaRoute, statement: Statement) -> None:
        """Through a zone that bridges a partial cut, so that every replica sees the same cut."""
        bridges = {
            state.peer.zone: state
            for state in self._prober.states.values()
            if state.reachability == "answers" and state.peer.pace == 1
        }
        # The paths of the largest report would not fit in a relay's packet.
        paths = statement.paths if len(statement.peers) <= MOST_PEERS // 2 else {}
        body = replace(statement, relayed=True, paths=paths).pack()
        for state in random.sample(list(bridges.values()), min(len(bridges), 3)):
            report = route.id.to_bytes(8) + self._session.seal(Kind.REPORT, route.id, body)
            wrapped = self._session.seal(Kind.RELAY, state.id, report)
            self._port.send(wrapped, (state.address, self._settings.probe_port))
