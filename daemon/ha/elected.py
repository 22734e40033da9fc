"""An installed replica's two roles: leading a term at the journal, and following it."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import suppress

from zonewatch.common.tasks import run_together
from zonewatch.config.settings import Settings
from zonewatch.config.web import split_address
from zonewatch.daemon.core.clock import Clock
from zonewatch.daemon.core.leadership import Leadership, ReplicaStatus, TakeOver
from zonewatch.daemon.core.publisher import Publisher
from zonewatch.daemon.core.subjects import Subjects
from zonewatch.daemon.core.view import ClusterView
from zonewatch.daemon.ha import journal_format
from zonewatch.daemon.ha.election import Election
from zonewatch.daemon.ha.journal import JournalTerm, SupersededError
from zonewatch.daemon.ha.journal_format import JournalConfigMap, NewerJournalError
from zonewatch.daemon.ha.reachability import is_reachable
from zonewatch.daemon.ha.replica_lease import ReplicaLease
from zonewatch.detectors.events import Event
from zonewatch.detectors.open_transitions import OpenTransitions
from zonewatch.detectors.transitions import Transition
from zonewatch.kube.client import leases
from zonewatch.kube.client.api import KubeClient
from zonewatch.kube.client.errors import ApiError
from zonewatch.kube.client.informer import Informer
from zonewatch.kube.objects.leases import Lease
from zonewatch.kube.objects.paths import config_maps
from zonewatch.sinks.dispatcher import Dispatcher

log = logging.getLogger(__name__)

_LOOK_EVERY = 0.1
_API_SILENCE = 3.0


class ElectedLeadership(Leadership):
    def __init__(
        self,
        settings: Settings,
        identity: str,
        clock: Clock,
        publisher: Publisher,
        kube: KubeClient,
        dispatcher: Dispatcher,
        cluster: ClusterView,
    ) -> None:
        super().__init__(settings, identity, clock, publisher)
        namespace = settings.kubernetes.namespace
        self._kube = kube
        self._subjects = Subjects(settings.cluster, identity)
        self._dispatcher = dispatcher
        self._replica_lease = ReplicaLease(
            kube, namespace, identity, settings.ha, clock.now, lambda: self.leading, self._departed
        )
        self._leases = Informer(
            kube, leases.collection(namespace), Lease, on_frames=self._replica_lease.observe
        )
        self._stored = Informer(
            kube,
            config_maps(namespace),
            JournalConfigMap,
            on_change=self._follow,
            fieldSelector=f"metadata.name={journal_format.NAME}",
        )
        self._election = Election(
            kube,
            namespace,
            identity,
            settings.ha,
            self._leases,
            lambda: self._readable and self.fit and cluster.picture.synced,
        )
        self._journal: JournalTerm | None = None
        self._term = 0
        self._readable = True
        self._followed = OpenTransitions()
        self._told = 0
        self._withdraw()

    @property
    def term(self) -> int | None:
        current = self._election.holding and self._election.term == self._term
        return self._term if current and self._journal else None

    @property
    def published(self) -> OpenTransitions:
        return self._journal.published if self._journal else self._followed

    def peers(self) -> list[ReplicaStatus]:
        return self._replica_lease.peers(self._election.holder)

    def _submit(self, transitions: Sequence[Transition]) -> None:
        """A follower's are discarded: the next term starts from the journal and the picture."""
        if self._journal is not None and self.term is not None:
            self._journal.submit(transitions)

    async def prove(self) -> bool:
        term = self.term
        return term is not None and await self._election.prove() and self.term == term

    async def run(self, take_over: TakeOver) -> None:
        await run_together(
            self._leases.run(),
            self._stored.run(),
            self._replica_lease.run(self.notes),
            self._election.run(),
            self._look_for_the_others(),
            self._lead_when_elected(take_over),
        )

    async def settle(self) -> None:
        if self._journal is not None and self.term is not None:
            with suppress(SupersededError):
                await self._journal.flush()

    async def leave(self) -> None:
        for goodbye in (self._election.resign, self._replica_lease.leave):
            with suppress(ApiError):
                await goodbye()

    async def _lead_when_elected(self, take_over: TakeOver) -> None:
        while True:
            await asyncio.sleep(_LOOK_EVERY)
            if not self._election.holding:
                continue
            self._term = self._election.term
            try:
                await run_together(self._lead(take_over), self._until_the_term_ends(), first=True)
            except (ApiError, SupersededError) as error:
                log.warning("cannot take over the journal: %s", error)
                await asyncio.sleep(0.3)
            finally:
                self._step_down()

    async def _lead(self, take_over: TakeOver) -> None:
        namespace, cluster = self._settings.kubernetes.namespace, self._settings.cluster
        journal = JournalTerm(
            self._kube, namespace, cluster, self._publisher, self._dispatcher, self._is_own
        )
        try:
            self._tell(await journal.claim(), journal.published.sequence)
        except NewerJournalError as error:
            self._cannot_read(error)
            return
        self._journal = journal
        log.info("leading, with %d open entries in the journal", len(journal.published.entries))
        take_over(journal.published.open_transitions())
        await journal.run()

    async def _look_for_the_others(self) -> None:
        """Tells a cut around this replica from an outage of the API, which all replicas meet."""
        listen = self._settings.web.listen
        while True:
            await asyncio.sleep(1)
            peers, now = self.peers(), self._clock.now()
            others = [one.address for one in peers if one.address and one.identity != self.identity]
            if listen and others and all(now - one.heard_at > _API_SILENCE for one in peers):
                tries = (is_reachable(address, split_address(listen)[1]) for address in others)
                self.alone = not any(await asyncio.gather(*tries))
            else:
                self.alone = False

    async def _until_the_term_ends(self) -> None:
        while self._election.holding and self._election.term == self._term:
            await asyncio.sleep(min(_LOOK_EVERY, self._election.time_left))

    def _step_down(self) -> None:
        if self._journal is not None:
            log.info("no longer leading")
            self._told = self._journal.sent
            self._journal = None
            self._follow()
        self._withdraw()

    def _withdraw(self) -> None:
        """What is journalled is the next leader's to send. A late copy could land after newer."""
        self._dispatcher.withdraw(self._is_own)

    def _is_own(self, event: Event) -> bool:
        return event.subject == self._subjects.observer

    def _departed(self, peer: ReplicaStatus) -> None:
        self.announce(self._subjects.gone(peer.identity, peer.notes, self._clock.now()))

    def _follow(self) -> None:
        if self._journal is not None:
            return
        stored = next(iter(self._stored.objects.values()), None)
        try:
            contents = journal_format.unpack(stored) if stored else journal_format.JournalContents()
        except NewerJournalError as error:
            self._cannot_read(error)
        except ValueError:
            self._readable = True
        else:
            self._readable = True
            self._followed = OpenTransitions(contents.open, contents.sequence)
            self._tell(contents.pending, contents.sequence)

    def _tell(self, pending: Sequence[Transition], sequence: int) -> None:
        for transition in pending:
            if transition.sequence > self._told:
                self._publisher.relay(transition)
        self._told = max(self._told, sequence)

    def _cannot_read(self, error: NewerJournalError) -> None:
        if self._readable:
            log.error("this replica will not lead: %s", error)
        self._readable = False
