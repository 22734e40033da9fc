"""Builds a replica's components, runs them, and stops them in an order that loses nothing.

A component that the settings can switch off is imported where it is built, to keep start-up short.
"""

import asyncio
import functools
import logging
import os
import socket
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from zonewatch.actions.shift.state import ShiftState
from zonewatch.actions.wishes import Action
from zonewatch.common.tasks import Work, run_together, until_signalled
from zonewatch.config.errors import InputError
from zonewatch.config.settings import Settings
from zonewatch.daemon.actions.component import NodeActions
from zonewatch.daemon.actions.pause import PauseWatch
from zonewatch.daemon.core.api_servers import leave_troubled_servers, own_zone_addresses
from zonewatch.daemon.core.bus import EventBus
from zonewatch.daemon.core.clock import Clock
from zonewatch.daemon.core.controller import Controller
from zonewatch.daemon.core.drops import DropReporter
from zonewatch.daemon.core.leadership import Leadership
from zonewatch.daemon.core.memory import freeze_what_is_loaded, tidy_memory
from zonewatch.daemon.core.publisher import Publisher
from zonewatch.daemon.core.runner import ActionRunner
from zonewatch.daemon.core.subjects import Subjects
from zonewatch.daemon.core.view import ClusterView
from zonewatch.daemon.core.watching import Watches
from zonewatch.daemon.core.workloads import workloads_on
from zonewatch.daemon.ha.elected import ElectedLeadership
from zonewatch.daemon.history.archive import Archive, ClusterArchive, DirectoryArchive
from zonewatch.daemon.history.history import History
from zonewatch.daemon.telemetry import component as telemetry
from zonewatch.daemon.telemetry.readings import readings
from zonewatch.kube.client.api import KubeClient, connect
from zonewatch.kube.objects.kinds import KINDS
from zonewatch.sinks.base import no_workloads
from zonewatch.sinks.dispatcher import Dispatcher
from zonewatch.sinks.outbox.outbox import Outbox

if TYPE_CHECKING:
    from zonewatch.daemon.admission.server import Handler as AdmissionHandler
    from zonewatch.daemon.agents.server import Handler as AgentHandler

log = logging.getLogger(__name__)

_DRAIN = 2.0
_GOODBYE = 1.5


class App:
    """Without `kube`, as in the demo, the caller feeds `cluster` and advances `controller`."""

    def __init__(
        self,
        settings: Settings,
        outbox: Outbox,
        kube: KubeClient | None = None,
        output: Literal["text", "jsonl"] = "jsonl",
        clock: Clock | None = None,
    ) -> None:
        self.settings = settings
        self.always: list[Work] = []
        self.leader_only: list[Work] = []
        """Started at the beginning of each term, and cancelled at its end."""
        self._counters: list[Callable[[], Mapping[str, float]]] = []

        clock = clock or Clock()
        identity = settings.ha.identity or socket.gethostname()
        self.cluster = ClusterView(settings, clock)
        self.bus = EventBus(clock.now)
        self.dispatcher = Dispatcher(
            *(outbox, settings.sinks, output, settings.cluster),
            open_events=lambda: self.leadership.open_events(),
            leading=lambda: self.leadership.leading,
            workloads_on=functools.partial(workloads_on, kube) if kube else no_workloads,
            incident=lambda id: self.history.find(id),
            incident_url=settings.web.incident_url,
        )
        self.traces = telemetry.start_traces(settings, identity, self.bus, self.dispatcher)
        trace = self.traces.begin if self.traces else None
        publisher = Publisher(settings.cluster, outbox, self.dispatcher, self.bus, trace)
        self.leadership: Leadership = (
            ElectedLeadership(
                settings, identity, clock, publisher, kube, self.dispatcher, self.cluster
            )
            if kube and settings.ha.enabled
            else Leadership(settings, identity, clock, publisher)
        )
        self.history: History = History(self.leadership, self.bus)
        self._archive: Archive | None = None
        if kube:
            self._add_archive(kube)
        subjects = Subjects(settings.cluster, identity)
        self.controller = Controller(
            self.cluster, self.leadership, publisher, subjects, clock, self.history.recoveries
        )
        drops = DropReporter(settings.cluster, self.leadership, outbox.cursors.dropped, clock.now)
        self.leader_only.append(drops.run)
        self._counters.append(drops.counters)

        self.shifts = ShiftState(settings.actions.shift)
        self._starting: Callable[[], bool] = lambda: False
        self._pause: PauseWatch | None = None
        if kube:
            near = functools.partial(own_zone_addresses, self.cluster.picture, settings.ha.node)
            watches = Watches(kube, settings, KINDS, self.cluster.observe_all, near)
            self._counters.append(watches.counters)
            self.always += [watches.run, self.controller.run, self._announce_readiness, tidy_memory]
            self._add_agents_and_actions(kube)
            if settings.ha.enabled:
                self._add_resources(kube)
        self._add_telemetry_and_web(kube)

    async def run(self, until: Work) -> None:
        """Once `until` returns, what is left in the outbox gets a moment to be delivered."""

        async def work_until_stopped() -> None:
            leading = self.leadership.while_leading(self.leader_only)
            working = run_together(*(work() for work in self.always), leading)
            await run_together(working, until(), first=True)
            log.info("stopping")
            if self.settings.ha.enabled:
                self.controller.close_blindness()
            await self.dispatcher.drain(_DRAIN)
            with suppress(TimeoutError):
                async with asyncio.timeout(_GOODBYE):
                    await self.leadership.settle()
                    if self._archive and self.leadership.leading:
                        await self._archive.flush()

        electing = self.leadership.run(self.controller.take_over)
        try:
            await run_together(work_until_stopped(), self.dispatcher.run(), electing, first=True)
        finally:
            with suppress(TimeoutError):
                await asyncio.wait_for(self.leadership.leave(), _GOODBYE)

    def _add_agents_and_actions(self, kube: KubeClient) -> None:
        settings, cluster, leadership, bus = self.settings, self.cluster, self.leadership, self.bus
        namespace = settings.kubernetes.namespace
        pause = PauseWatch(kube, namespace)
        runner = ActionRunner(cluster, leadership, pause, bus, settings.actions.dry_run)
        actions: list[Action] = []
        admission: dict[str, AdmissionHandler] = {}
        questions: dict[str, AgentHandler] = {}

        if settings.agents.enabled:
            from zonewatch.daemon.agents.registry import AgentRegistry

            registry = AgentRegistry()
        elif settings.gate.enabled:
            raise InputError("gate.enabled needs agents.enabled: the agents answer the gate")

        if settings.gate.enabled:
            from zonewatch.daemon.gate.admission import PATH, GateAdmission
            from zonewatch.daemon.gate.component import Gate
            from zonewatch.daemon.gate.context import GateContext

            context = GateContext(settings, kube, cluster, leadership, runner)
            gate = Gate(context, registry.address_of)
            self.always.append(gate.run)
            self.leader_only.append(gate.lead)
            self._counters.append(gate.counters)
            questions |= gate.handlers
            if settings.gate.hold.taint_namespaces and settings.actions.taint.enabled:
                actions.append(gate)
            if settings.gate.admission.enabled:
                injector = GateAdmission(settings, kube, cluster)
                self.always.append(injector.run)
                admission[PATH] = injector.admit

        if settings.actions.shift.enabled:
            from zonewatch.agent.protocol.resets import WITHDRAWN
            from zonewatch.daemon.shift.component import WEBHOOK_PATH, ShiftComponent
            from zonewatch.daemon.shift.resets import ResetFeed

            resets = None
            if settings.actions.shift.reset_connections:
                if not settings.agents.enabled:
                    raise InputError("actions.shift.reset-connections needs agents.enabled")
                resets = ResetFeed(leadership)
                questions[WITHDRAWN] = resets.answer
            shift = ShiftComponent(settings, kube, runner, leadership, self.shifts, resets)
            self.always.append(shift.run)
            self.leader_only.append(shift.lead)
            self._counters.append(shift.counters)
            self._starting = shift.starting
            if settings.actions.shifts:
                admission[WEBHOOK_PATH] = shift.admit
            if settings.actions.shift.exclude_from_load_balancers:
                actions.append(shift)

        if settings.agents.enabled:
            from zonewatch.daemon.agents.component import Agents

            agents = Agents(settings, cluster, leadership, registry, questions)
            self.always += [agents.run, functools.partial(leave_troubled_servers, kube, cluster)]
            self._counters.append(agents.server.counters)

        if settings.actions.enabled or settings.gate.enabled:
            self._pause = pause
            self.always.append(pause.run)
        if settings.actions.marks_nodes:
            on_nodes = NodeActions(settings, kube, runner, leadership.announce, actions)
            self.leader_only.append(on_nodes.lead)
        if settings.actions.enabled:
            self._counters.append(lambda: {"actions_paused": pause.reason() is not None})

        if admission:
            from zonewatch.daemon.admission.server import AdmissionServer

            server = AdmissionServer(settings.gate.admission, kube, namespace, admission)
            self.always.append(server.run)

    def _add_archive(self, kube: KubeClient) -> None:
        if self.settings.ha.enabled:
            self._archive = ClusterArchive(self.history, kube)
            self.always.append(self._archive.follow)
        else:
            self._archive = DirectoryArchive(self.history, state_directory(self.settings))
        self.leader_only.append(self._archive.keep)

    def _add_resources(self, kube: KubeClient) -> None:
        """The custom resources, which only an install has."""
        from zonewatch.daemon.status.kube_events import KubeEvents
        from zonewatch.daemon.status.zone_health import keep_zone_health
        from zonewatch.daemon.webhooksinks.component import WebhookSinks

        namespace = self.settings.kubernetes.namespace
        self.always += [
            WebhookSinks(self.settings, kube, self.leadership, self.dispatcher).run,
            KubeEvents(kube, namespace, self.cluster, self.leadership, self.bus).run,
        ]
        self.leader_only.append(functools.partial(keep_zone_health, kube, self.cluster))

    def _add_telemetry_and_web(self, kube: KubeClient | None) -> None:
        settings, cluster, leadership, bus = self.settings, self.cluster, self.leadership, self.bus
        read = functools.partial(readings, cluster, leadership, self.dispatcher, self._counters)
        metrics = telemetry.start_metrics(settings, leadership, bus, self.dispatcher, read)
        self.always.append(functools.partial(telemetry.run, metrics, self.traces))
        if settings.web.listen is not None:
            from zonewatch.daemon.web.component import WebServer
            from zonewatch.daemon.web.views import Views

            incidents = self.history.listing
            paused = self._pause.reason if self._pause else lambda: None
            views = Views(
                *(settings, cluster, leadership, bus, self.dispatcher, incidents, paused),
                self.shifts,
                self._starting,
            )
            self.web = WebServer(settings.web, kube, views, metrics.scrape if metrics else None)
            self.always.append(self.web.run)
            self._counters.append(self.web.streams.counters)

    async def _announce_readiness(self) -> None:
        while not self.cluster.picture.synced:
            await asyncio.sleep(0.02)
        picture = self.cluster.picture
        log.info("watching %d nodes in %d zones", len(picture.nodes), len(picture.zones))
        freeze_what_is_loaded()


def state_directory(settings: Settings) -> Path:
    base = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state")
    return settings.state_dir or base / "zonewatch" / settings.cluster


async def run_replica(settings: Settings, output: Literal["text", "jsonl"]) -> None:
    stopping = asyncio.create_task(until_signalled())
    # A replica has deadlines of its own, and must not act late on what it knew earlier.
    async with connect(settings.kubernetes, retry=False) as kube:
        with closing(Outbox(state_directory(settings), settings.sinks.outbox)) as outbox:
            await App(settings, outbox, kube, output).run(until=lambda: asyncio.wait([stopping]))
