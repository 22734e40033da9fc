"""Has the detector decide at each tick, and publishes its transitions."""

import asyncio
import secrets
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from zonewatch.daemon.core.clock import TICK, Clock
from zonewatch.daemon.core.leadership import Leadership
from zonewatch.daemon.core.publisher import Publisher
from zonewatch.daemon.core.subjects import NEXT_BLINDNESS, Subjects
from zonewatch.daemon.core.view import ClusterView
from zonewatch.detectors.transitions import Transition
from zonewatch.detectors.verdicts.incidents import Recovery


class Controller:
    def __init__(
        self,
        cluster: ClusterView,
        leadership: Leadership,
        publisher: Publisher,
        subjects: Subjects,
        clock: Clock,
        recoveries: Callable[[], Sequence[Recovery]],
    ) -> None:
        self._cluster = cluster
        self._leadership = leadership
        self._publisher = publisher
        self._subjects = subjects
        self._clock = clock
        self._recoveries = recoveries
        blind = publisher.published.last(subjects.observer)
        leadership.notes[NEXT_BLINDNESS] = blind.incident if blind else secrets.token_hex(8)
        if leadership.leading:
            self._restore(leadership.published.open_transitions())

    async def run(self) -> None:
        while True:
            self.advance()
            await asyncio.sleep(TICK)

    def advance(self) -> None:
        now = self._clock.now()
        transitions = self._subjects.outward(self._cluster.advance(now))
        observed = self._publisher.published.last(self._subjects.observer)
        picture = self._cluster.picture
        sighted = picture.synced and not picture.blind
        own, others = self._subjects.split_off_blindness(transitions, observed, sighted, now)
        if own:
            self._publisher.publish(self._clock.on_the_wall([*map(self._as_own, own)]))
        if others:
            self._leadership.announce(*others)

    def take_over(self, published: Sequence[Transition]) -> None:
        self._restore(published)
        # The picture now shows the journal's state. No action may see it before it is judged anew.
        self.advance()

    def close_blindness(self) -> None:
        """An installed replica's successor has another name, so nobody else could close this."""
        if blind := self._publisher.published.last(self._subjects.observer):
            stopped = self._subjects.shutdown(blind, self._clock.now())
            self._publisher.publish(self._clock.on_the_wall([stopped]))

    def _as_own(self, transition: Transition) -> Transition:
        notes = self._leadership.notes
        transition = replace(transition, incident=notes[NEXT_BLINDNESS])
        if transition.closes:
            notes[NEXT_BLINDNESS] = secrets.token_hex(8)
        elif self._seems_isolated():
            isolated = {"source": "replicas", "isolated": True}
            transition = replace(transition, evidence=(*transition.evidence, isolated))
        return transition

    def _seems_isolated(self) -> bool:
        """Whether it is likely that another replica can tell people what is wrong."""
        identity, mesh = self._leadership.identity, self._cluster.mesh
        others = [peer for peer in self._leadership.peers() if peer.identity != identity]
        if any(peer.leading for peer in others):
            return True
        if mesh and mesh.agents_heard:
            return bool(others) and not mesh.hears_majority
        return self._leadership.alone

    def _restore(self, published: Sequence[Transition]) -> None:
        still_open = self._subjects.inward(published)
        self._cluster.detector.restore(still_open, self._clock.now(), self._recoveries())
