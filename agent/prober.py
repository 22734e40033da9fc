"""Probes the peers, answers their probes, and says when what it hears changes."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from zonewatch.agent.closed_port import ClosedPortProbe
from zonewatch.agent.path_meter import PathMeter
from zonewatch.agent.peer_state import PeerState, Timing
from zonewatch.agent.protocol.joining import Peer
from zonewatch.agent.protocol.packets import Dropped, Kind, Metering, Packet, Probe
from zonewatch.agent.protocol.port import Port, Source
from zonewatch.agent.session import Session
from zonewatch.config.agents import AgentSettings
from zonewatch.detectors.mesh.peers import MOST_PEERS, node_id

_MOST_STRANGERS = 4096
_REACH_AGAIN = 0.05


@dataclass(slots=True, eq=False)
class _Search:
    """A call of `reach` that is under way."""

    since: int
    missing: dict[int, str]
    done: asyncio.Event = field(default_factory=asyncio.Event)


def _metering(state: PeerState, regular: bool) -> Metering:
    """For the packet that is about to go to this peer."""
    if regular:
        state.meter.count_sent()
    held = time.monotonic() - state.arrived_at
    return Metering(state.meter.sent, regular, max(round(held * 1e6), 0))


class Prober:
    def __init__(
        self,
        settings: AgentSettings,
        session: Session,
        port: Port,
        bind: str,
        changed: Callable[[], None],
    ) -> None:
        self.states: dict[int, PeerState] = {}
        self._session, self._port, self._changed = session, port, changed
        self._probe_port = settings.probe_port
        self._timing = Timing(settings.interval, settings.timeout)
        self._closed_port = ClosedPortProbe(bind, settings.knock_port, self._knock_answered)
        self._former: dict[int, PeerState] = {}
        self._stamps: dict[tuple[int, int], int] = {}
        """By sender and session, the last stamp of those that are not a peer's."""
        self._seen_at: dict[int, str] = {}
        self._searches: set[_Search] = set()
        self._loop = asyncio.get_running_loop()
        self._beat_at = self._tick_at = time.monotonic()
        self._timer = self._loop.call_later(0, self._tick)

    def assign(self, peers: Iterable[Peer]) -> None:
        now, former = time.monotonic(), self._former | self.states
        states = {}
        for peer in peers:
            number = node_id(peer.node)
            leads = peer.pace > 1 or self._session.node_id < number
            state = self.states.get(number)
            if state is None:
                meter = PathMeter(self._timing.interval)
                state = PeerState(peer, number, peer.address, leads, now, meter)
                if number in former:
                    state.verified, state.left = former[number].verified, former[number].left
            elif peer.address != state.peer.address and state.reachability != "answers":
                state.address = peer.address
            state.peer, state.leads = peer, leads
            states[number] = state
        self.states = states
        gone = [item for item in former.items() if item[0] not in states]
        self._former = dict(gone[-MOST_PEERS:])
        self._changed()

    def receive(self, packet: Packet, key: bytes, source: Source) -> None:
        probe = Probe.unpack(packet.body)
        state = self.states.get(packet.sender)
        fresh = probe.echo_session == self._session.id
        metering = None
        if state and state.session == packet.session:
            self.admit(packet)
            self._hear(state, packet, probe)
            if probe.metering:
                self._measure(state, probe.metering, probe.echo_stamp if fresh else None)
                if packet.kind == Kind.PING:
                    metering = _metering(state, probe.metering.regular)
        else:
            self._admit_stranger(packet, source[0])
            if state and fresh and self._proves_new_session(state, probe):
                state.session, state.stamp = packet.session, packet.stamp
                state.address, state.arrived_at = source[0], self._arrived_at()
                state.meter.new_session()
                self._hear(state, packet, probe)
                self._changed()
                if packet.kind == Kind.PONG:
                    self._ping(state)  # So that it can trust our session at once, too.
        if packet.kind == Kind.PING:
            echo = Probe(packet.session, packet.stamp, metering=metering).pack()
            self._port.send(self._session.seal(Kind.PONG, packet.sender, echo, key), source)
        elif packet.kind == Kind.PONG and fresh:
            for search in self._searches:
                if probe.echo_stamp > search.since:
                    search.missing.pop(packet.sender, None)
                    if not search.missing:
                        search.done.set()

    def admit(self, packet: Packet) -> None:
        """Raises unless it is a new packet of a peer's proven session."""
        state = self.states.get(packet.sender)
        if not state or state.session != packet.session or packet.stamp <= state.stamp:
            raise Dropped("replayed")
        state.stamp, state.arrived_at = packet.stamp, self._arrived_at()

    async def reach(self, nodes: Mapping[str, str | None], timeout: float) -> set[str]:
        others = {node_id(node): node for node in nodes if node != self._session.node}
        search = _Search(self._session.stamp(), others)
        self._searches.add(search)
        deadline = time.monotonic() + timeout
        try:
            while search.missing and (left := deadline - time.monotonic()) > 0:
                for number, node in search.missing.items():
                    self._ping_anywhere(number, nodes[node])
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(min(left, _REACH_AGAIN)):
                        await search.done.wait()
        finally:
            self._searches.remove(search)
        return {self._session.node, *nodes} - set(search.missing.values())

    def close(self) -> None:
        self._timer.cancel()
        self._closed_port.close()

    def say_goodbye(self) -> None:
        for state in self.states.values():
            self._ping(state, Kind.GOODBYE)

    def _ping_anywhere(self, number: int, address: str | None) -> None:
        state = self.states.get(number)
        for place in {address, self._seen_at.get(number), state.address if state else None}:
            if place:
                ping = self._session.seal(Kind.PING, number, Probe(0, 0).pack())
                self._port.send(ping, (place, self._probe_port))

    def _admit_stranger(self, packet: Packet, address: str) -> None:
        sender = (packet.sender, packet.session)
        if packet.stamp <= self._stamps.get(sender, 0):
            raise Dropped("replayed")
        self._stamps.pop(sender, None)
        self._stamps[sender] = packet.stamp
        self._seen_at.pop(packet.sender, None)
        self._seen_at[packet.sender] = address
        if len(self._stamps) > _MOST_STRANGERS:
            del self._stamps[next(iter(self._stamps))]
        if len(self._seen_at) > _MOST_STRANGERS:
            del self._seen_at[next(iter(self._seen_at))]

    def _proves_new_session(self, state: PeerState, probe: Probe) -> bool:
        recent = self._session.age(probe.echo_stamp) < 2 * self._timing.timeout
        return recent and probe.echo_stamp > state.echoed

    def _hear(self, state: PeerState, packet: Packet, probe: Probe) -> None:
        if probe.echo_session == self._session.id:
            state.echoed = max(state.echoed, probe.echo_stamp)
        before = state.reachability
        if packet.kind == Kind.GOODBYE:
            state.hear_goodbye()
        else:
            state.hear(time.monotonic(), probe.lost)
        if state.reachability != before:
            self._changed()
            if state.wants_trial_knock(state.heard_at):
                self._knock(state, state.heard_at)

    def _arrived_at(self) -> float:
        return time.monotonic() - self._port.waited

    def _measure(self, state: PeerState, metering: Metering, echo_stamp: int | None) -> None:
        meter, waited = state.meter, self._port.waited
        meter.receive(metering.number, metering.regular, state.arrived_at)
        if metering.regular and echo_stamp is not None:
            round_trip = self._session.age(echo_stamp) - waited - metering.held_us / 1e6
            meter.time_round_trip(round_trip, state.arrived_at - state.stamp / 1e6)
        if waited > self._timing.timeout:
            meter.skip_gap()  # Our own queue may have overflowed behind this packet.

    def _ping(self, state: PeerState, kind: Kind = Kind.PING, regular: bool = False) -> None:
        lost = state.reachability == "silent"
        probe = Probe(state.session, state.stamp, lost, _metering(state, regular))
        ping = self._session.seal(kind, state.id, probe.pack())
        self._port.send(ping, (state.address, self._probe_port))

    def _knock(self, state: PeerState, now: float) -> None:
        state.knocked_at = now
        self._closed_port.knock(state.address)

    def _knock_answered(self, address: str) -> None:
        for state in self.states.values():
            if state.address == address:
                state.hear_refusal(time.monotonic())

    def _tick(self) -> None:
        now, timing = time.monotonic(), self._timing
        stood_still = now - self._tick_at > timing.timeout / 4
        if beat := now >= self._beat_at:
            # Where the nodes' clocks agree, their probes arrive together and cost fewer wake-ups.
            past_the_beat = (time.time() + timing.retry) % timing.interval - timing.retry
            self._beat_at = now + timing.interval - past_the_beat
        self._tick_at = self._beat_at
        for state in self.states.values():
            before = state.reachability
            if stood_still:
                state.doubt()
            if pings := state.step(now, beat, timing):
                self._ping(state, regular=beat and state.leads)
            if (pings and state.wants_knock(now)) or state.wants_trial_knock(now):
                self._knock(state, now)
            if state.reachability != before:
                self._changed()
            self._tick_at = min(self._tick_at, state.retry_at(timing))
        self._timer = self._loop.call_later(self._tick_at - now, self._tick)
