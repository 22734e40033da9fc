"""Takes each lost node through its fence: record, power off, verify, free, and let back."""

import asyncio
import functools
from collections.abc import Awaitable, Callable, Collection, Mapping

from msgspec.structs import replace

from zonewatch.actions import fence as rules
from zonewatch.actions.claims import value_on
from zonewatch.actions.fence import Fence, FenceAction, Voters
from zonewatch.actions.limits import Denial
from zonewatch.actions.operations import Batch, Intent, Job
from zonewatch.actions.wishes import OUT_OF_SERVICE
from zonewatch.config.errors import ZonewatchError
from zonewatch.daemon.actions.fence_record import FenceRecord
from zonewatch.daemon.actions.fence_steps import Steps
from zonewatch.daemon.actions.fenced_pods import StatefulHosts, force_delete, is_stuck, quorums_of
from zonewatch.daemon.actions.power import PowerError
from zonewatch.daemon.core.runner import ActionRunner
from zonewatch.detectors.maintenance_signals import is_shut_down
from zonewatch.detectors.picture import NodeView
from zonewatch.kube.client.api import KubeClient
from zonewatch.kube.client.pods import pods_on

_LOOK_AGAIN = 3.0


class Fencer:
    """One term's fences. Nothing that an earlier term read or verified is trusted."""

    def __init__(
        self,
        action: FenceAction,
        runner: ActionRunner,
        kube: KubeClient,
        record: FenceRecord,
        steps: Steps,
        verify_off: Callable[[NodeView, bool], Awaitable[None]],
        replan_marks: Callable[[], None],
    ) -> None:
        self._action = action
        self._settings = action.settings
        self._runner = runner
        self._cluster = runner.cluster
        self._kube = kube
        self._record = record
        self._steps = steps
        self._verify_off = verify_off
        self._replan_marks = replan_marks
        self._recording = asyncio.Lock()
        self._hosts = StatefulHosts(kube)
        action.fences = None
        action.verified_off.clear()

    def plan(self, now: float) -> Batch:
        picture = self._cluster.picture
        if self._action.fences is None:
            return Batch(jobs=[self._chore("read the record", self._read)])
        lost = {view.name: view for view in self._action.lost_nodes(picture)}
        views = {name: lost[name] for name in self._hosts.among(lost)}
        for fence in self._fences.values():
            if fence.phase != "closed" and (view := rules.view_of(fence, picture)):
                views[view.name] = view
        jobs = [self._job(views[name]) for name in sorted(views) if self._has_work(views[name])]
        if self._hosts.is_stale(lost, now):
            jobs.insert(0, self._chore("list pods", functools.partial(self._list, lost)))
        if self._tidied() != self._fences:
            jobs.append(self._chore("tidy the record", self._tidy))
        return Batch(jobs=jobs)

    @property
    def _fences(self) -> Mapping[str, Fence]:
        return self._action.fences or {}

    def _job(self, view: NodeView) -> Job:
        situation = f"{view.state} {view.incident} {is_shut_down(view.node)}"
        failed = functools.partial(self._steps.trouble, view)
        return Job(view.name, functools.partial(self._step, view), failed, situation)

    def _chore(self, what: str, run: Callable[[], Awaitable[float]]) -> Job:
        def failed(error: ZonewatchError) -> None:
            message = f"cannot {what}: {error}; trying again"
            self._runner.report("fence", "failed", "cluster/cluster", message, about=what)

        return Job(what, run, failed)

    async def _read(self) -> float:
        async with self._recording:
            self._action.fences = await self._record.read()
        return 0.0

    async def _list(self, lost: Collection[str]) -> float:
        await self._hosts.refresh(lost, self._cluster.now())
        return 0.0

    def _has_work(self, view: NodeView) -> bool:
        fence = self._fences.get(view.node.metadata.uid)
        if fence and fence.phase == "freed" and _is_out_of_service(view):
            return rules.is_back(view, fence)
        return True

    async def _step(self, view: NodeView) -> float:
        """Returns how long the node may be left alone."""
        fence = self._fences.get(view.node.metadata.uid)
        if denial := self._runner.denial():
            self._steps.refused(view, denial)
            return 0.0
        if fence is None or fence.phase == "closed":
            return await self._begin(view)
        if self._runner.dry_run:
            return _LOOK_AGAIN
        if rules.is_back(view, fence):
            return await self._let_back(view, fence)
        if not self._action.is_lost(view, self._cluster.picture):
            return 0.0
        if fence.phase in ("requested", "failed"):
            return await self._begin(view)
        return await self._free(view, fence)

    async def _begin(self, view: NodeView) -> float:
        by_cloud = rules.cloud_proves_off(view.node, self._settings)
        if not by_cloud and (denial := self._denial(view, [])):
            self._steps.refused(view, denial)
            return 0.0
        pods = await pods_on(self._kube, view.name)
        if not any(map(is_stuck, pods)):
            return self._settings.retry_after
        quorums = [] if by_cloud else await quorums_of(self._kube, pods)
        async with self._recording:
            if denial := self._runner.denial() if by_cloud else self._denial(view, quorums):
                self._steps.refused(view, denial)
                return _LOOK_AGAIN
            first = "" if by_cloud else "power it off, "
            wanted = f"{first}set {OUT_OF_SERVICE.key} and free its StatefulSet pods"
            intent = Intent("fence", f"node/{view.name}", wanted, view.incident)
            if not self._runner.permits(intent):
                return self._settings.retry_after
            uid, now = view.node.metadata.uid, self._cluster.now()
            fence = Fence(view.name, uid, "requested", "zonewatch", view.incident, now)
            if by_cloud:
                earlier = self._fences.get(uid)
                ours = earlier is not None and earlier.phase != "closed"
                fence = replace(fence, phase="off", by="zonewatch" if ours else "cloud")
            await self._write({**self._fences, uid: fence})
        if by_cloud:
            self._steps.proven(view, fence, "the cloud has marked it as shut down")
            return 0.0
        return await self._power_off(view, fence, quorums)

    async def _power_off(self, view: NodeView, fence: Fence, quorums: list[Voters]) -> float:
        # It cannot be undone, so nothing that a watch says is enough.
        if not await self._runner.confirm() or self._denial(view, quorums):
            return _LOOK_AGAIN
        self._steps.requested(view, fence)
        if not await self._verify(view, fence, turn_off=True):
            return self._settings.retry_after
        await self._put(replace(fence, phase="off"))
        self._steps.proven(view, fence, "its power-off is verified")
        return 0.0

    async def _verify(self, view: NodeView, fence: Fence, turn_off: bool) -> bool:
        try:
            await self._verify_off(view, turn_off)
        except PowerError as error:
            self._action.verified_off.pop(fence.uid, None)
            self._steps.failed(view, fence, str(error))
            if turn_off:
                await self._put(replace(fence, phase="failed"))
            return False
        self._action.verified_off[fence.uid] = self._cluster.now()
        return True

    async def _free(self, view: NodeView, fence: Fence) -> float:
        if not self._has_proof(view):
            return 0.0 if await self._verify(view, fence, False) else self._settings.retry_after
        if not _is_out_of_service(view):
            self._replan_marks()
            return 0.0
        if fence.phase == "freed":
            return _LOOK_AGAIN
        self._steps.out_of_service(view, fence)
        stuck = [pod for pod in await pods_on(self._kube, view.name) if is_stuck(pod)]
        for pod in stuck:
            if self._runner.denial() or not self._has_proof(view):
                return 0.0
            await force_delete(self._kube, pod)
        if held := [pod.key for pod in await pods_on(self._kube, view.name) if is_stuck(pod)]:
            self._steps.trouble(view, f"finalizers still hold {', '.join(held)}")
            return _LOOK_AGAIN
        await self._put(replace(fence, phase="freed"))
        self._steps.freed(view, fence, [pod.key for pod in stuck])
        return 0.0

    async def _let_back(self, view: NodeView, fence: Fence) -> float:
        if fence.phase in ("requested", "failed"):
            async with self._recording:
                await self._write({uid: one for uid, one in self._fences.items() if one != fence})
            return 0.0
        tainted = rules.is_out_of_service_by_us(view)
        if tainted and any(map(is_stuck, await pods_on(self._kube, view.name))):
            return _LOOK_AGAIN
        await self._close(fence)
        if tainted:
            self._steps.lifted(view, fence)
            self._replan_marks()
        return 0.0

    def _tidied(self) -> dict[str, Fence]:
        """A deleted Node's fence is closed, and a closed one goes once it spends no budget."""
        picture, now = self._cluster.picture, self._cluster.now()
        fences = (
            fence if rules.view_of(fence, picture) else replace(fence, phase="closed")
            for fence in self._fences.values()
        )
        return {
            one.uid: one for one in fences if one.phase != "closed" or self._action.counts(one, now)
        }

    async def _tidy(self) -> float:
        async with self._recording:
            if not (self._runner.denial() or self._runner.dry_run):
                await self._write(self._tidied())
                for uid in self._action.verified_off.keys() - self._fences.keys():
                    del self._action.verified_off[uid]
        return _LOOK_AGAIN

    async def _close(self, fence: Fence) -> None:
        self._action.verified_off.pop(fence.uid, None)
        await self._put(replace(fence, phase="closed"))

    async def _put(self, fence: Fence) -> None:
        async with self._recording:
            await self._write({**self._fences, fence.uid: fence})

    async def _write(self, fences: Mapping[str, Fence]) -> None:
        if self._action.fences is None:
            raise ZonewatchError("the record of fences must be read again")
        try:
            await self._record.write(fences)
        except ZonewatchError:
            self._action.fences = None
            raise
        self._action.fences = fences

    def _has_proof(self, view: NodeView) -> bool:
        return self._action.has_proof(view, self._cluster.picture, self._cluster.now())

    def _denial(self, view: NodeView, quorums: list[Voters]) -> Denial | None:
        picture, now = self._cluster.picture, self._cluster.now()
        if picture.nodes.get(view.name) is not view:
            return Denial("NotLost", "the Node was deleted")
        return self._runner.denial() or self._action.deny_power_off(view, picture, quorums, now)


def _is_out_of_service(view: NodeView) -> bool:
    return value_on(view.node, OUT_OF_SERVICE) is not None
