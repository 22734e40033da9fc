"""One leader's term at the journal: transitions are in the API before any sink sees them."""

import asyncio
import logging
import secrets
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from zonewatch.common.backoff import Backoff
from zonewatch.daemon.core.publisher import Publisher
from zonewatch.daemon.ha.journal_format import (
    LARGEST,
    NAME,
    JournalConfigMap,
    JournalContents,
    config_map,
    pack,
    unpack,
)
from zonewatch.detectors.events import Event, events_of
from zonewatch.detectors.open_transitions import OpenTransitions
from zonewatch.detectors.transitions import Transition
from zonewatch.kube.client.api import KubeClient
from zonewatch.kube.client.errors import ApiError
from zonewatch.kube.objects.paths import config_maps
from zonewatch.sinks.dispatcher import Dispatcher
from zonewatch.sinks.progress import Progress

log = logging.getLogger(__name__)

MOST_PENDING = 20_000
_TRIM_EVERY = 0.5
_WRITE_TIMEOUT = 3.0
_BYTES_A_SECOND = 500_000
_PACK_IN_A_THREAD_FROM = 200_000


class SupersededError(Exception):
    """Another leader has claimed the journal."""


class JournalTerm:
    def __init__(
        self,
        kube: KubeClient,
        namespace: str,
        cluster: str,
        publisher: Publisher,
        dispatcher: Dispatcher,
        is_own: Callable[[Event], bool],
    ) -> None:
        self._kube = kube
        self._collection = config_maps(namespace)
        self._cluster = cluster
        self._publisher = publisher
        self._dispatcher = dispatcher
        self._is_own = is_own
        self._progress: dict[str, Progress] = {}
        self._term = secrets.token_hex(8)
        self._outboxes_lost = 0
        self._version = ""
        self._size = 0
        self._waiting: list[Transition] = []
        self._pending: deque[tuple[int, Transition]] = deque()
        self._work = asyncio.Event()
        self._writing = asyncio.Lock()
        self.published = OpenTransitions()
        self.sent = 0
        """The sequence of the last transition that reached the outbox."""

    async def claim(self) -> list[Transition]:
        """Take the journal over, and send again what may not have arrived, which it returns."""
        stored = await self._read()
        contents = JournalContents()
        if stored is not None:
            self._version = stored.metadata.resource_version
            try:
                contents = unpack(stored)
            except ValueError as error:
                log.error("the journal is damaged; its open incidents are lost: %s", error)
        self.published = OpenTransitions(contents.open, contents.sequence)
        await self._put(pack(msgspec.json.encode(contents)))
        self._progress = contents.sinks
        self._queue_again(contents.pending)
        self.sent = self.published.sequence
        return contents.pending

    def submit(self, transitions: Sequence[Transition]) -> None:
        self._waiting += transitions
        self._work.set()

    async def run(self) -> None:
        while True:
            # Progress alone can wait, the longer the larger the journal is.
            rest = self._size / _BYTES_A_SECOND
            with suppress(TimeoutError):
                async with asyncio.timeout(_TRIM_EVERY + rest):
                    await self._work.wait()
            self._work.clear()
            had_news = bool(self._waiting)
            await self.flush()
            if had_news:
                await asyncio.sleep(self._size / _BYTES_A_SECOND)

    async def flush(self) -> None:
        """Write what is new and how far each sink has got, and leave out what all of them have."""
        async with self._writing:
            progress = self._dispatcher.progress(self.sent, self._is_own)
            if self._dispatcher.outbox.times_replaced != self._outboxes_lost:
                # The sinks have only skipped what the corrupt outbox held.
                self._queue_again([transition for _, transition in self._pending])
                progress = self._progress
            delivered, before = self._dispatcher.delivered_through(), len(self._pending)
            while self._pending and self._pending[0][0] <= delivered:
                self._pending.popleft()
            if not self._waiting and len(self._pending) == before and progress == self._progress:
                return
            fresh, self._waiting = [self.published.stamp(one) for one in self._waiting], []
            for transition in fresh:
                self.published.note(transition)
            kept = [*(transition for _, transition in self._pending), *fresh]
            packed, left_out = await self._pack(kept, progress)
            await self._put_until_sure(packed)
            self._progress = progress
            if fresh:
                position, self.sent = self._publisher.send(fresh), self.published.sequence
                self._pending.extend((position, transition) for transition in fresh)
            if left_out:
                self._drop(left_out)

    def _queue_again(self, pending: Sequence[Transition]) -> None:
        again = {event.id: event for event in self.published.open_events(self._cluster)}
        latest = set(again)
        for transition in pending:
            again |= {event.id: event for event in events_of(transition, self._cluster)}
        in_order = sorted(again.values(), key=lambda one: one.sequence)
        position = self._dispatcher.resume(self._progress, in_order, latest)
        self._pending = deque((position, transition) for transition in pending)
        self._outboxes_lost = self._dispatcher.outbox.times_replaced

    async def _pack(
        self, pending: list[Transition], sinks: dict[str, Progress]
    ) -> tuple[bytes, int]:
        """The journal's bytes, and how many of the oldest transitions had no room."""
        # A tenth at once, so that one event can tell of many.
        left_out = len(pending) - MOST_PENDING * 9 // 10 if len(pending) > MOST_PENDING else 0
        while True:
            entries = list(self.published.entries.values())
            encoded = msgspec.json.encode(
                JournalContents(self.published.sequence, entries, pending[left_out:], sinks)
            )
            small = len(encoded) < _PACK_IN_A_THREAD_FROM
            packed = pack(encoded) if small else await asyncio.to_thread(pack, encoded)
            if len(packed) > LARGEST and any(one.parked for one in sinks.values()):
                sinks = {
                    name: replace(one, parked=(), left_behind=one.left_behind + len(one.parked))
                    for name, one in sinks.items()
                }
                continue
            if len(packed) <= LARGEST or left_out == len(pending):
                return packed, left_out
            left_out += (len(pending) - left_out + 3) // 4

    def _drop(self, count: int) -> None:
        for _ in range(count):
            self._pending.popleft()
        self._dispatcher.outbox.cursors.dropped["JournalFull"] += count
        log.error(
            "the journal is full: its %d oldest undelivered transitions are now only in this"
            " replica's outbox, and are lost if it stops leading",
            count,
        )

    async def _put_until_sure(self, packed: bytes) -> None:
        backoff = Backoff()
        while True:
            try:
                return await self._put(packed)
            except ApiError as error:
                if error.status in (404, 409):
                    with suppress(ApiError):
                        await self._resume()
                else:
                    log.warning("events wait for the journal: %s", error)
                await backoff.wait(error.retry_after)

    async def _resume(self) -> None:
        """A write whose answer was lost may have happened. That is no other leader's doing."""
        stored = await self._read()
        if stored is not None and stored.term != self._term:
            raise SupersededError("another leader has written it")
        self._version = stored.metadata.resource_version if stored else ""

    async def _read(self) -> JournalConfigMap | None:
        path = f"{self._collection}/{NAME}"
        stored: JournalConfigMap | None = await self._kube.find(
            path, JournalConfigMap, timeout=_WRITE_TIMEOUT
        )
        return stored

    async def _put(self, packed: bytes) -> None:
        method, name = ("PUT", f"/{NAME}") if self._version else ("POST", "")
        body = config_map(packed, self._term, self._version)
        stored = await self._kube.request(
            method, self._collection + name, body, into=JournalConfigMap, timeout=_WRITE_TIMEOUT
        )
        self._version, self._size = stored.metadata.resource_version, len(packed)
