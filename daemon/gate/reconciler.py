"""Keeps one quorum while this replica leads: stores what the rule proposes, then acts on it."""

import asyncio
import logging
import secrets
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

from msgspec.structs import replace

from zonewatch.daemon.gate.context import GateContext
from zonewatch.daemon.gate.holds import HoldReconciler
from zonewatch.daemon.gate.node_states import NodeStateReader
from zonewatch.gate.counting import names
from zonewatch.gate.pods import MemberPod
from zonewatch.gate.protocol import Ask, Decision, Member, QuorumView, ReachSurvey
from zonewatch.gate.quorum import Quorum
from zonewatch.gate.records import Contents, Record, record_body, records_path
from zonewatch.gate.view import Placement
from zonewatch.kube.client.errors import ApiError
from zonewatch.kube.objects.nodes import NODES

log = logging.getLogger(__name__)
_EVERY = 1.0
_TIMEOUT = 5.0


def _newest(pods: Iterable[MemberPod]) -> MemberPod | None:
    return max(pods, key=lambda pod: pod.metadata.creation_timestamp or "", default=None)


class QuorumReconciler:
    def __init__(
        self, key: str, context: GateContext, publish: Callable[[str, dict[str, QuorumView]], None]
    ) -> None:
        self.key = key
        self.pods: Sequence[MemberPod] = ()
        self.contents = Contents()
        self.resource_version = ""
        self.published = False
        self.wake = asyncio.Event()
        self._context = context
        self._publish = publish
        self._path = records_path(context.settings.kubernetes.namespace, key)
        self._lock = asyncio.Lock()
        self._quorum: Quorum | None = None
        """None while we cannot be sure of what is stored."""
        self._holds = HoldReconciler(key, context)
        self._node_states = NodeStateReader(context.settings.actions.fence)
        self._recheck = False
        self._complaint = ""

    async def run(self) -> None:
        """Ends once nothing is left of the quorum."""
        while True:
            self.wake.clear()
            try:
                async with self._lock:
                    if await self._step() and not self.pods:
                        return
                await self._holds.replace_stranded(self.pods, self.contents)
                self._complaint = ""
            except ApiError as error:
                self._recheck = True
                self._complain(error)
                await asyncio.sleep(_EVERY)
            with suppress(TimeoutError):
                async with asyncio.timeout(_EVERY):
                    await self.wake.wait()

    def recheck(self) -> None:
        """Somebody else may have written the record."""
        self._recheck = True
        self.wake.set()

    def hear(self, survey: ReachSurvey) -> None:
        if self._quorum:
            self._quorum.hear(survey, self._context.cluster.now())
            self.wake.set()

    async def decide(self, ask: Ask) -> Decision | None:
        """None if the record is out of reach. The caller must still prove the Lease."""
        async with self._lock:
            if (quorum := self._quorum) is None:
                return None
            now = self._context.cluster.now()
            self._place(quorum, now)
            decision, view = quorum.decide(ask, now)
            try:
                await self._store(quorum, replace(self.contents, view=view))
            except ApiError as error:
                self._complain(error)
                return None
            for pod in self.pods:
                if pod.metadata.uid == ask.uid and pod.node == ask.node:
                    self._holds.hear(pod, self._member(pod), ask, decision)
            if decision.retry_after:
                self.wake.set()
            return decision

    async def _step(self) -> bool:
        """True if the record was deleted."""
        if self._recheck:
            self._recheck = False
            if (await self._read())[1] != self.resource_version:
                self._quorum = None
        quorum = self._quorum or await self._take_over()
        await self._find_gone_nodes(quorum)
        now = self._context.cluster.now()
        self._place(quorum, now)
        # A hold's events keep the name that they began with.
        newest = None if self.contents.holds else _newest(self.pods)
        troubled = quorum.node_states.troubled
        contents = replace(
            self.contents,
            workload=newest.metadata.workload if newest else self.contents.workload,
            size=quorum.placement.size,
            view=quorum.next_view(now),
            stuck=quorum.is_stuck(now),
            missing=quorum.unheard(now),
            holds=self._holds.wanted(self.contents.holds, quorum.announced.placed, troubled),
        )
        await self._store(quorum, contents)
        self._publish(self.key, quorum.broadcast(self._context.cluster.now()))
        self.published = True
        self._holds.announce(contents)
        if self.pods or contents.view.members or contents.holds:
            return False
        self._quorum = None
        only_ours = {"preconditions": {"resourceVersion": self.resource_version}}
        await self._context.kube.delete(self._path, only_ours, timeout=_TIMEOUT)
        return True

    async def _take_over(self) -> Quorum:
        stored, self.resource_version = await self._read()
        if self.published and not self.resource_version:
            stored = self.contents
        if self.published and stored.opened[-1:] != self.contents.opened[-1:] and stored.opened:
            word = stored.opened[-1]
            message = f"{word.by} {word.deed}: {word.reason}"
            self._context.runner.bus.report("gate-open", "applied", f"workload/{self.key}", message)
        term = secrets.token_hex(6)
        await self._write(replace(stored, term=term))
        self._holds.begin(stored)
        stable_for = self._context.settings.gate.stable_for
        self._quorum = Quorum(self.key, term, stored.view, stable_for, self._context.cluster.now())
        return self._quorum

    async def _read(self) -> tuple[Contents, str]:
        record: Record | None = await self._context.kube.find(self._path, Record, timeout=_TIMEOUT)
        return (record.spec, record.metadata.resource_version) if record else (Contents(), "")

    async def _store(self, quorum: Quorum, contents: Contents) -> None:
        if contents == self.contents:
            return
        before, self._quorum = self.contents, None
        await self._write(contents)
        self._quorum = quorum
        quorum.adopt(contents.view, self._context.cluster.now())
        if contents.stuck and not before.stuck:
            log.warning(
                "quorum %s: the view is stuck at %s", self.key, names(contents.view.members)
            )

    async def _write(self, contents: Contents) -> None:
        kube, body = self._context.kube, record_body(self.key, contents, self.resource_version)
        if self.resource_version:
            record = await kube.replace(self._path, body, Record, timeout=_TIMEOUT)
        else:
            collection = self._path.rpartition("/")[0]
            record = await kube.create(collection, body, Record, timeout=_TIMEOUT)
        self.contents, self.resource_version = contents, record.metadata.resource_version

    async def _find_gone_nodes(self, quorum: Quorum) -> None:
        """The picture may only lag behind, so the API has the last word on a missing Node."""
        nodes = {one.node for one in quorum.view.members} | {pod.node for pod in self.pods}
        gone = set()
        for node in nodes - self._context.cluster.picture.nodes.keys() - {""}:
            query = {"fieldSelector": f"metadata.name={node}"}
            known = node in self._node_states.gone
            if known or not await self._context.kube.items(NODES, dict, **query):
                gone.add(node)
        self._node_states.gone = gone

    def _place(self, quorum: Quorum, now: float) -> None:
        pods = {pod.metadata.uid: pod for pod in self.pods if pod.node}
        known = {member.uid: member for member in quorum.view.members}
        members = tuple(known.get(uid) or self._member(pod) for uid, pod in pods.items())
        newest = _newest(pods.values())
        placement = Placement(
            pods=members,
            size=declaration.size if newest and (declaration := newest.declaration) else 0,
            terminating=frozenset(uid for uid, pod in pods.items() if pod.terminating),
            addresses={uid: pod.addresses[0] for uid, pod in pods.items() if pod.addresses},
            attached=frozenset(uid for uid, pod in pods.items() if pod.takes_probes),
            ready={uid: pod.started_at for uid, pod in pods.items() if pod.ready},
        )
        picture = self._context.cluster.picture
        quorum.place(placement, self._node_states.read((*known.values(), *members), picture), now)

    def _member(self, pod: MemberPod) -> Member:
        node = self._context.cluster.picture.nodes.get(pod.node)
        zone = node.zone if node else None
        return Member(pod.metadata.name, pod.metadata.uid, pod.node, zone)

    def _complain(self, error: ApiError) -> None:
        if error.status != 409 and str(error) != self._complaint:
            log.warning("quorum %s: %s", self.key, error)
        self._complaint = str(error)
