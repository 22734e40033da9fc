"""The agent: its parts wired together, and what it offers the gate."""

import asyncio
import logging
import time
from collections.abc import Callable, Mapping

from zonewatch.agent.membership import MeshMembership
from zonewatch.agent.peer_file import PeerFile, load_peers, save_peers, state_dir_of
from zonewatch.agent.prober import Prober
from zonewatch.agent.protocol.calls import CallRequest, NoAnswer, call
from zonewatch.agent.protocol.joining import Assignment, Peer
from zonewatch.agent.protocol.keys import Keyring
from zonewatch.agent.protocol.packets import DROPS, Dropped, Kind, Packet, Receipt
from zonewatch.agent.protocol.port import Port, Source, any_address
from zonewatch.agent.reporter import ReplicaRoute, Reporter
from zonewatch.agent.session import Session
from zonewatch.agent.side import AgentStatus, PeerStatus, Side, serve_status, side_of
from zonewatch.common.tasks import run_together
from zonewatch.config.errors import InputError
from zonewatch.config.settings import Settings
from zonewatch.config.text import printable

log = logging.getLogger(__name__)

_GOODBYES = 3


class Agent:
    """Made inside the event loop. It probes from then on, and `run` does the rest."""

    def __init__(self, settings: Settings) -> None:
        ours = settings.agents
        if not ours.node or not (ours.address or ours.bind):
            raise InputError(
                "an agent needs its node's name and its own address: give --node and --address"
            )
        self.settings, self.node = settings, ours.node
        self.state_dir = state_dir_of(ours)
        self._keys = Keyring(ours.key_file, ours.key_overlap)
        try:
            self.state_dir.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"agents.state-dir {self.state_dir}: {error.strerror}") from None
        address = str(ours.address or ours.bind)
        bind = str(ours.bind or any_address(address))
        self._session = Session(self.node, self._keys)
        self._news = asyncio.Event()
        self._port = Port(bind, ours.probe_port, self._keys, self._receive)
        self._prober = Prober(ours, self._session, self._port, bind, self._changed)
        self._reporter = Reporter(ours, self._session, self._port, self._prober, self._answered)
        self._membership = MeshMembership(
            ours, self._session, address, self._reporter, self._assign
        )
        self._saved = load_peers(self.state_dir, self.node)
        self._restore(self._saved)

    async def reach(self, nodes: Mapping[str, str | None], timeout: float = 0.5) -> set[str]:
        """Probe these nodes' agents now, given their addresses where known. Returns those that
        answered a probe sent after this call began, and always our own node."""
        return await self._prober.reach(nodes, timeout)

    async def ask(
        self,
        kind: str,
        body: bytes,
        timeout: float = 1.0,
        enough: Callable[[bytes], bool] | None = None,
    ) -> list[bytes]:
        """Ask every replica at once. Returns the answers so far once one of them is `enough`."""
        answers: list[bytes] = []
        calls = [
            asyncio.create_task(self.ask_one(replica, kind, body, timeout))
            for replica in self._reporter.replicas
        ]
        try:
            for coming in asyncio.as_completed(calls):
                if (answer := await coming) is not None:
                    answers.append(answer)
                    if enough and enough(answer):
                        break
        finally:
            for task in calls:
                task.cancel()
        return answers

    async def ask_one(self, replica: str, kind: str, body: bytes, timeout: float) -> bytes | None:
        question, port = CallRequest(kind, self.node, body), self.settings.agents.controller_port
        try:
            return await call(replica, port, self._keys, question, timeout)
        except NoAnswer:
            return None

    def side(self) -> Side:
        return side_of(self._membership.assignment.zone, self._prober.states.values())

    def status(self) -> AgentStatus:
        now = time.monotonic()
        return AgentStatus(
            node=self.node,
            zone=self._membership.assignment.zone,
            side=self.side(),
            peers=[
                PeerStatus(state.peer.node, state.peer.zone, state.address, state.reachability)
                for state in self._prober.states.values()
            ],
            replicas={route.address: route.alive(now) for route in self._reporter.routes.values()},
            dropped={why: self._port.drops[why] for why in DROPS},
        )

    async def run(self) -> None:
        """Until cancelled."""
        try:
            await run_together(
                self._keys.follow(),
                self._membership.run(),
                self._save_changes(),
                serve_status(self.state_dir, self.status),
            )
        finally:
            self._prober.close()
            for _ in range(_GOODBYES):
                self._prober.say_goodbye()
                self._reporter.say_goodbye()
            self._reporter.close()
            self._port.close()
            save_peers(self.state_dir, self._peer_file())

    def _receive(self, packet: Packet, key: bytes, source: Source) -> None:
        if packet.target != self._session.node_id:
            raise Dropped("replayed")
        if packet.kind in (Kind.PING, Kind.PONG, Kind.GOODBYE):
            self._prober.receive(packet, key, source)
        elif packet.kind == Kind.RECEIPT:
            self._reporter.receive(packet)
        elif packet.kind == Kind.RELAY:
            self._reporter.relay(packet)

    def _answered(self, route: ReplicaRoute, receipt: Receipt) -> None:
        self._membership.answered(route, receipt)

    def _assign(self, assignment: Assignment) -> None:
        self._prober.assign(assignment.peers)

    def _changed(self) -> None:
        self._reporter.report_soon()
        self._news.set()

    def _restore(self, stored: PeerFile) -> None:
        self._membership.assignment = stored.assignment
        self._reporter.use(stored.assignment.replicas)
        self._prober.assign(stored.assignment.peers)
        for state in self._prober.states.values():
            state.verified = state.peer.node in stored.verified
            state.left = state.peer.node in stored.left

    def _peer_file(self) -> PeerFile:
        states = self._prober.states.values()
        peers = tuple(Peer(s.peer.node, s.peer.zone, s.address, s.peer.pace) for s in states)
        zone = self._membership.assignment.zone
        return PeerFile(
            node=self.node,
            assignment=Assignment(zone, peers, tuple(self._reporter.replicas)),
            verified=[state.peer.node for state in states if state.verified],
            left=[state.peer.node for state in states if state.left],
        )

    async def _save_changes(self) -> None:
        told = None
        while True:
            await self._news.wait()
            self._news.clear()
            if (stored := self._peer_file()) != self._saved:
                self._saved = stored
                # A slow disk must not hold up the probes.
                await asyncio.to_thread(save_peers, self.state_dir, stored)
            if (side := self.side()) != told:
                told = side
                log.info("%s", printable(str(side)))
            await asyncio.sleep(self.settings.agents.interval)
