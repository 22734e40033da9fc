"""The leading controller's answers to the agents, for one term of leadership."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from zonewatch.daemon.gate.broadcaster import ViewBroadcaster
from zonewatch.daemon.gate.context import GateContext
from zonewatch.daemon.gate.reconciler import QuorumReconciler
from zonewatch.gate import declaration as declared
from zonewatch.gate.pods import MemberPod
from zonewatch.gate.protocol import Ask, Decision, Listen, ReachSurvey, ViewUpdate
from zonewatch.gate.records import Record, records_path
from zonewatch.kube.client.informer import Informer
from zonewatch.kube.objects.frames import Added, Deleted, Modified

log = logging.getLogger(__name__)
MAX_QUORUMS_PER_NAMESPACE = 200


class GateController:
    def __init__(
        self,
        context: GateContext,
        pods: Informer[MemberPod],
        pods_changed: asyncio.Event,
        address_of: Callable[[str], str | None],
    ) -> None:
        self.reconcilers: dict[str, QuorumReconciler] = {}
        self._context = context
        self._pods = pods
        namespace = context.settings.kubernetes.namespace
        self._records = Informer(
            context.kube, records_path(namespace), Record, on_frames=self._records_changed
        )
        self._broadcaster = ViewBroadcaster(address_of)
        self._tasks = asyncio.TaskGroup()
        self._ready = False
        self._pods_changed = pods_changed
        self._warned = False

    @property
    def ready(self) -> bool:
        """No node may be told to forget a quorum merely because it has not been read yet."""
        return self._ready and self._context.leadership.leading

    async def run(self) -> None:
        try:
            async with self._tasks:
                self._tasks.create_task(self._records.run())
                await self._records.synced.wait()
                await self._pods.synced.wait()
                while not self._context.cluster.picture.synced:
                    await asyncio.sleep(0.1)
                self._assign(self._remembered())
                self._tasks.create_task(self._become_ready(list(self.reconcilers.values())))
                while True:
                    await self._pods_changed.wait()
                    self._pods_changed.clear()
                    self._assign()
        finally:
            self._ready = False
            self._broadcaster.close()

    async def listen(self, node: str, request: Listen) -> ViewUpdate | None:
        if self.ready:
            await self._broadcaster.wait(node, request.edition)
        return self._broadcaster.update_for(node) if self.ready else None

    def hear(self, survey: ReachSurvey) -> None:
        if reconciler := self.reconcilers.get(survey.quorum):
            reconciler.hear(survey)

    async def decide(self, ask: Ask) -> Decision | None:
        """None where this replica has no right to answer."""
        if not self.ready:
            return None
        if (reconciler := self.reconcilers.get(ask.quorum)) is None:
            return Decision(False, "UnknownMember", f"the controller knows no quorum {ask.quorum}")
        if not reconciler.published:
            return Decision(False, "Announcing", "the quorum's record is being made", False, 0.1)
        decision = await reconciler.decide(ask)
        if decision and decision.open and ask.binding:
            return decision if await self._context.leadership.prove() and self.ready else None
        return decision

    async def _become_ready(self, reconcilers: Sequence[QuorumReconciler]) -> None:
        while not all(reconciler.published for reconciler in reconcilers):
            await asyncio.sleep(0.02)
        self._ready = True

    def _remembered(self) -> list[str]:
        """Quorums that may have no pods left, but a record to delete or a release to announce."""
        held = [
            one for one in self._context.leadership.open_transitions() if one.scope == "workload"
        ]
        recorded = [record.quorum for record in self._records.objects.values()]
        return recorded + [one.details["quorum"] for one in held if "quorum" in one.details]

    def _assign(self, recorded: Iterable[str] = ()) -> None:
        pods: dict[str, list[MemberPod]] = defaultdict(list)
        for pod in self._pods.objects.values():
            if not pod.finished:
                pods[pod.quorum].append(pod)
        for key in (*recorded, *pods):
            if key not in self.reconcilers and self._admits(key):
                self.reconcilers[key] = reconciler = QuorumReconciler(
                    key, self._context, self._broadcaster.publish
                )
                self._tasks.create_task(self._reconcile(reconciler))
        for key, reconciler in self.reconcilers.items():
            if reconciler.pods != (own := pods.get(key, [])):
                reconciler.pods = own
                reconciler.wake.set()

    def _admits(self, key: str) -> bool:
        namespace, _, name = key.partition("/")
        if not declared.is_name(name):
            return False
        count = sum(other.startswith(f"{namespace}/") for other in self.reconcilers)
        if count >= MAX_QUORUMS_PER_NAMESPACE and not self._warned:
            self._warned = True
            log.warning("%s waits: its namespace has %d quorums already", key, count)
        return count < MAX_QUORUMS_PER_NAMESPACE

    async def _reconcile(self, reconciler: QuorumReconciler) -> None:
        await reconciler.run()
        del self.reconcilers[reconciler.key]
        self._pods_changed.set()

    def _records_changed(self, frames: Sequence[Any]) -> None:
        for frame in frames:
            if isinstance(frame, Added | Modified | Deleted):
                record: Record = frame.object
                reconciler = self.reconcilers.get(record.quorum)
                if reconciler and reconciler.resource_version != record.metadata.resource_version:
                    reconciler.recheck()
