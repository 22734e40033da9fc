"""The gate's component: it answers the agents on every replica, and decides on the leader."""

import asyncio
from collections.abc import Callable, Iterable
from contextlib import suppress

import msgspec

from zonewatch.actions.wishes import Mark, Wish
from zonewatch.daemon.gate.context import GateContext
from zonewatch.daemon.gate.controller import GateController
from zonewatch.daemon.gate.holds import incident_of
from zonewatch.detectors.picture import Picture
from zonewatch.gate import protocol
from zonewatch.gate.declaration import LABEL
from zonewatch.gate.pods import MemberPod
from zonewatch.kube.client.informer import Informer
from zonewatch.kube.objects.pods import PODS

NOT_LEADING = b""
_ASK_TIMEOUT = 5.0


class Gate:
    """Passes the agents' messages to this term's controller, if there is one."""

    name = "gate"

    def __init__(self, context: GateContext, address_of: Callable[[str], str | None]) -> None:
        self._context = context
        self._address_of = address_of
        self._pods_changed = asyncio.Event()
        self._pods = Informer(
            context.kube, PODS, MemberPod, on_change=self._pods_changed.set, labelSelector=LABEL
        )
        self._controller: GateController | None = None
        self.handlers = {
            protocol.LISTEN: self._listen,
            protocol.SURVEY: self._survey,
            protocol.ASK: self._ask,
        }

    async def run(self) -> None:
        await self._pods.run()

    def wishes(self, picture: Picture, now: float) -> Iterable[Wish] | None:
        """The zones that a latched member of a listed namespace taints."""
        if self._controller is None or not self._controller.ready:
            return None
        listed = self._context.settings.gate.hold.taint_namespaces
        wishes = {
            hold.zone: Wish(
                scope="zone",
                name=hold.zone,
                marks=(Mark.taint(self._context.settings.actions.taint.key),),
                confidence="confirmed",
                message=f"in quorum {key}, {hold.message}",
                incident=incident_of(hold, picture),
            )
            for key, reconciler in self._controller.reconcilers.items()
            if key.partition("/")[0] in listed
            for hold in reconciler.contents.holds
            if hold.latched
        }
        return wishes.values()

    def counters(self) -> dict[str, float]:
        reconcilers = self._controller.reconcilers.values() if self._controller else ()
        return {"gate_views_stuck": sum(one.contents.stuck for one in reconcilers)}

    async def lead(self) -> None:
        self._controller = GateController(
            self._context, self._pods, self._pods_changed, self._address_of
        )
        try:
            await self._controller.run()
        finally:
            self._controller = None

    async def _listen(self, node: str, body: bytes) -> bytes:
        request = msgspec.json.decode(body, type=protocol.Listen)
        update = await self._controller.listen(node, request) if self._controller else None
        return msgspec.json.encode(update) if update else NOT_LEADING

    async def _survey(self, node: str, body: bytes) -> bytes:
        survey = msgspec.json.decode(body, type=protocol.ReachSurvey)
        if self._controller is None or survey.node != node:
            return NOT_LEADING
        self._controller.hear(survey)
        return b"{}"

    async def _ask(self, node: str, body: bytes) -> bytes:
        ask = msgspec.json.decode(body, type=protocol.Ask)
        if self._controller and ask.node == node:
            with suppress(TimeoutError):
                async with asyncio.timeout(_ASK_TIMEOUT):
                    if decision := await self._controller.decide(ask):
                        return msgspec.json.encode(decision)
        return NOT_LEADING
