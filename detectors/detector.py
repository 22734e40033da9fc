"""The detector: watch frames and time go in, transitions come out."""

import logging
from collections.abc import Iterable, Sequence
from typing import Any

from zonewatch.config.detection import DetectionSettings
from zonewatch.detectors.conditions import seconds_of
from zonewatch.detectors.graph import Graph
from zonewatch.detectors.heartbeats import Heartbeats
from zonewatch.detectors.listing import Listing
from zonewatch.detectors.maintenance_signals import SignalTable, event_time, is_about_node
from zonewatch.detectors.maintenance_windows import MaintenanceWindows
from zonewatch.detectors.mesh_observation import MeshSource
from zonewatch.detectors.node_registry import NodeRegistry
from zonewatch.detectors.picture import Picture
from zonewatch.detectors.restore import restore_verdicts
from zonewatch.detectors.stream import StreamClock
from zonewatch.detectors.transitions import Transition
from zonewatch.detectors.verdicts.agents import MeshEvidence
from zonewatch.detectors.verdicts.cluster import ClusterEvaluator
from zonewatch.detectors.verdicts.context import Context
from zonewatch.detectors.verdicts.incidents import IncidentMatcher, Recovery
from zonewatch.detectors.verdicts.links import LinkEvaluator
from zonewatch.detectors.verdicts.nodes import NodeEvaluator
from zonewatch.detectors.verdicts.observer import ObserverEvaluator
from zonewatch.detectors.verdicts.zones import ZoneEvaluator
from zonewatch.kube.objects.events import KubeEvent
from zonewatch.kube.objects.frames import Added, Deleted, Modified
from zonewatch.kube.objects.leases import Lease
from zonewatch.kube.objects.maintenances import NodeMaintenance
from zonewatch.kube.objects.well_known import API_SERVER_IDENTITY, HOSTNAME

log = logging.getLogger(__name__)

NODE_LEASES = "kube-node-lease"
_LISTED_EVENT_COUNTS_FOR = 120.0


class Detector:
    def __init__(self, settings: DetectionSettings, mesh: MeshSource | None = None) -> None:
        self.mesh = mesh
        signals = SignalTable(settings.maintenance)
        self._stream = stream = StreamClock(settings)
        self.picture = Picture(clock=stream)
        windows = MaintenanceWindows(settings.maintenance, signals)
        self._heartbeats = heartbeats = Heartbeats(settings, stream, windows)
        self._registry = registry = NodeRegistry(
            settings, self.picture, heartbeats, signals, windows, mesh
        )
        self._context = context = Context(
            settings, self.picture, stream, heartbeats, registry, signals, windows, mesh
        )
        agents = MeshEvidence(context)
        self._observer = ObserverEvaluator(context)
        self._cluster = ClusterEvaluator(context)
        self._links = LinkEvaluator(context, agents)
        self._nodes = NodeEvaluator(context, agents, self._cluster)
        self._zones = ZoneEvaluator(context, agents, self._nodes, self._links)
        self._listing = Listing()
        self._to_restore: Sequence[Transition] | None = None
        self._warned_of_unlabelled = False

    def observe(self, resource: str, frame: Any, now: float) -> None:
        """Take in a watch frame or an agent's report. Verdicts wait for `advance`."""
        kind = type(frame)
        if kind is Modified and resource == "leases":
            lease = frame.object
            meta = lease.metadata
            if meta.namespace == NODE_LEASES and (record := self._registry.records.get(meta.name)):
                self._heartbeats.renewed(record, lease.spec, now)
                return
        if resource == "agents":
            if self.mesh is not None:
                self.mesh.report(frame, now)
            return
        self._listing.note(resource, frame, now)
        if kind not in (Added, Modified, Deleted):
            return
        if resource == "leases":
            self._observe_lease(kind, frame.object, now)
        elif resource == "nodes" and kind is Deleted:
            self._registry.remove(frame.object.metadata.name, frame.object.metadata.uid)
        elif resource == "nodes":
            self._registry.put(frame.object, now)
        elif resource == "events" and kind is not Deleted:
            self._observe_event(kind, frame.object, now)
        elif resource == "nodemaintenances":
            self._observe_maintenance(kind, frame.object, now)

    def advance(self, now: float) -> list[Transition]:
        """Decide what has become decidable. Cheap while nothing is due."""
        context = self._context
        context.now = now
        self._stream.advance(now)
        self._observer.evaluate()
        if not self.picture.synced and self._listing.is_synced(self._stream.has_ticked, now):
            self._begin(now)
        if self.picture.synced:
            self._evaluate(now)
        emitted, context.emitted = context.emitted, []
        return emitted

    def restore(
        self, published: Sequence[Transition], now: float, recoveries: Iterable[Recovery] = ()
    ) -> None:
        """Continue from what receivers last heard of each open subject; all others are at rest.

        A relapse soon after one of the `recoveries` continues its incident.
        """
        self._context.incidents = IncidentMatcher(recoveries)
        if self.picture.synced:
            self._context.now = now
            restore_verdicts(self._context, published, self._cluster, self._links)
        else:
            self._to_restore = list(published)

    def graph(self) -> Graph:
        return self._context.graph()

    def _begin(self, now: float) -> None:
        self.picture.synced = True
        self.picture.revision += 1
        self._stream.listed(now, self._listing.outage(now))
        for name in [name for name, zone in self._registry.zones.items() if not zone.records]:
            self._registry.drop_zone(name)
        self._registry.note_early_events()
        self._registry.note_earlier_returns(now)
        if self._to_restore is not None:
            restore_verdicts(self._context, self._to_restore, self._cluster, self._links)
            self._to_restore = None

    def _evaluate(self, now: float) -> None:
        registry = self._registry
        if self.mesh is not None:
            observation = self.mesh.observation(now)
            if observation is not self.picture.mesh:
                self.picture.mesh = observation
                self.picture.revision += 1
        if (listed := self._listing.finished_relist(now)) is not None:
            for name in [name for name in registry.records if name not in listed]:
                registry.remove(name)
        if registry.unlabelled.records and not self._warned_of_unlabelled:
            self._warned_of_unlabelled = True
            log.warning(
                "%d of %d nodes have no label %s: they are judged one by one, never as a zone",
                len(registry.unlabelled.records),
                len(registry.records),
                self._context.settings.zone_label,
            )
        self._nodes.emit_removals()
        self._heartbeats.sweep()
        self._zones.evaluate()
        self._links.evaluate()
        if not self._stream.blind:
            self._nodes.evaluate()
            self._cluster.evaluate()

    def _observe_lease(self, kind: type, lease: Lease, now: float) -> None:
        meta, registry = lease.metadata, self._registry
        key = (meta.namespace, meta.name)
        if kind is Deleted:
            self._stream.forget(key)
            if meta.namespace == NODE_LEASES:
                registry.spare_leases.pop(meta.name, None)
            else:
                self._context.api_servers.pop(meta.name, None)
            return
        if meta.namespace == NODE_LEASES:
            if record := registry.records.get(meta.name):
                self._heartbeats.listed(record, lease.spec, now)
                return
            registry.spare_leases[meta.name] = lease.spec
            if kind is Added:
                return
        elif meta.labels and API_SERVER_IDENTITY in meta.labels:
            self._context.api_servers[meta.name] = (meta.labels.get(HOSTNAME, ""), now)
        self._stream.other_lease(key, lease.spec.renew_time, kind is Modified, now)

    def _observe_event(self, kind: type, event: KubeEvent, now: float) -> None:
        if not is_about_node(event):
            return
        if kind is Modified or self._listing.events_are_new:
            self._registry.note_event(event, now)
        elif (when := event_time(event)) is not None and now - when < _LISTED_EVENT_COUNTS_FOR:
            self._registry.note_event(event, min(when, now))

    def _observe_maintenance(self, kind: type, request: NodeMaintenance, now: float) -> None:
        created = seconds_of(request.metadata.creation_timestamp)
        node = None if kind is Deleted else request.spec.node_name
        self._registry.note_maintenance(request.metadata.name, node, min(created or now, now))
