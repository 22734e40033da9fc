"""Who may publish and act. `Leadership` is a replica that runs alone; `ha` elects one of many."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from zonewatch.common.tasks import Work, run_together
from zonewatch.config.settings import Settings
from zonewatch.daemon.core.clock import TICK, Clock
from zonewatch.daemon.core.publisher import Publisher
from zonewatch.detectors.events import Event
from zonewatch.detectors.open_transitions import OpenTransitions
from zonewatch.detectors.transitions import Transition

TakeOver = Callable[[Sequence[Transition]], None]
"""Gets the open transitions at the start of each elected term."""


@dataclass(frozen=True, slots=True)
class ReplicaStatus:
    """A replica, this one included, as its own Lease describes it."""

    identity: str
    address: str | None
    node: str | None
    leading: bool
    heard_at: float
    notes: Mapping[str, str]


class Leadership:
    def __init__(
        self, settings: Settings, identity: str, clock: Clock, publisher: Publisher
    ) -> None:
        self.identity = identity
        self.notes: dict[str, str] = {}
        """Short texts that the other replicas see in `ReplicaStatus.notes`."""
        self.fit = True
        """While False, this replica gives up the Lease and does not ask for it."""
        self.alone = False
        """It has lost the API, and reaches none of the other replicas either."""
        self._settings = settings
        self._clock = clock
        self._publisher = publisher

    @property
    def term(self) -> int | None:
        """The term that this replica is leading now, if any."""
        return 0

    @property
    def leading(self) -> bool:
        """True only while no other replica can hold the Lease."""
        return self.term is not None

    @property
    def published(self) -> OpenTransitions:
        """What the leader has published and not yet closed."""
        return self._publisher.published

    def peers(self) -> Sequence[ReplicaStatus]:
        ha = self._settings.ha
        return [
            ReplicaStatus(self.identity, ha.address, ha.node, True, self._clock.now(), self.notes)
        ]

    def announce(self, *transitions: Transition) -> None:
        """Publish as the leader. A follower's transitions are discarded."""
        self._submit(self._clock.on_the_wall(transitions))

    def open_transitions(self) -> Sequence[Transition]:
        """The last published transition of each subject with something open, zones' followers
        folded into their zone's."""
        return [one for kept in self._all_published() for one in kept.open_transitions()]

    @property
    def edition(self) -> list[int]:
        """Changes whenever what is open does."""
        return [kept.sequence for kept in self._all_published()]

    def open_events(self) -> list[Event]:
        cluster = self._settings.cluster
        return [event for kept in self._all_published() for event in kept.open_events(cluster)]

    async def prove(self) -> bool:
        """Write the Lease now: True if this replica led at some moment after the call began."""
        return True

    async def while_leading(self, works: Sequence[Work]) -> None:
        """For ever: start the works on becoming the leader, and cancel them on ceasing to be."""
        while works:
            await self._until_the_term_is_not(None)
            ended = self._until_the_term_is_not(self.term)
            await run_together(*(work() for work in works), ended, first=True)
            await asyncio.sleep(TICK)

    async def run(self, take_over: TakeOver) -> None:
        await asyncio.Event().wait()

    async def settle(self) -> None:
        """Before an exit: spare the next leader what has already been delivered."""

    async def leave(self) -> None:
        """Give up the Leases, so that the next leader need not wait for them to expire."""

    def _submit(self, transitions: Sequence[Transition]) -> None:
        self._publisher.publish(transitions)

    def _all_published(self) -> list[OpenTransitions]:
        return list(dict.fromkeys([self.published, self._publisher.published]))

    async def _until_the_term_is_not(self, term: int | None) -> None:
        while self.term == term:
            await asyncio.sleep(TICK)
