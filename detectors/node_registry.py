"""The Nodes of the cluster and their zones. A Lease without a Node is ignored."""

from collections import deque
from math import inf

from zonewatch.config.detection import DetectionSettings
from zonewatch.detectors.conditions import fault_of, ready_condition, seconds_of, silent_since
from zonewatch.detectors.heartbeats import Heartbeats
from zonewatch.detectors.lifecycle import is_cut
from zonewatch.detectors.maintenance_signals import (
    NODE_MAINTENANCE,
    PARKED,
    RESTARTS,
    SignalTable,
    end_announcements,
    is_shut_down,
)
from zonewatch.detectors.maintenance_windows import MaintenanceWindow, MaintenanceWindows
from zonewatch.detectors.mesh_observation import MeshSource
from zonewatch.detectors.picture import NodeView, Picture, ZoneView
from zonewatch.detectors.records import NodeRecord, ZoneRecord
from zonewatch.detectors.zoning import Zoning
from zonewatch.kube.objects.events import KubeEvent
from zonewatch.kube.objects.leases import LeaseSpec
from zonewatch.kube.objects.nodes import Node

_EARLY_EVENTS = 1000


class NodeRegistry:
    def __init__(
        self,
        settings: DetectionSettings,
        picture: Picture,
        heartbeats: Heartbeats,
        signals: SignalTable,
        windows: MaintenanceWindows,
        mesh: MeshSource | None,
    ) -> None:
        self._settings = settings
        self._picture = picture
        self._heartbeats = heartbeats
        self._signals = signals
        self._windows = windows
        self._mesh = mesh
        self._zoning = Zoning(settings.zone_label)
        self._maintenances: dict[str, tuple[str, float]] = {}
        self._early_events: deque[tuple[KubeEvent, float]] = deque(maxlen=_EARLY_EVENTS)
        self.records: dict[str, NodeRecord] = {}
        self.zones: dict[str, ZoneRecord] = {}
        self.unlabelled = ZoneRecord(ZoneView(name=""))
        self.spare_leases: dict[str, LeaseSpec] = {}
        self.departed: list[NodeView] = []

    def put(self, node: Node, now: float) -> None:
        name = node.metadata.name
        record = self.records.get(name)
        if record is not None and record.view.node.metadata.uid != node.metadata.uid:
            self.remove(name)
            record = None
        if self._zoning.learn(node):
            for other in self.records.values():
                self._place(other, self._zoning.zone_of(other.view.node))
        if record is None:
            record = self._admit(node, now)
        else:
            self._note_reboot(record, node, now)
            record.view.node = node
            self._read(record, now, first=False)
            self._place(record, self._zoning.zone_of(node))
        self._heartbeats.changed[record] = None
        self._picture.revision += 1

    def remove(self, name: str, uid: str = "") -> None:
        record = self.records.get(name)
        if record is None or (uid and uid != record.view.node.metadata.uid):
            return
        record.gone = True
        self._windows.note_done(record.view.signals, self._heartbeats.heard)
        del self.records[name], self._picture.nodes[name]
        self._leave(record)
        if self._mesh:
            self._mesh.forget(name)
        if self._picture.synced:
            self.departed.append(record.view)
        self._picture.revision += 1

    def zone(self, name: str | None) -> ZoneRecord:
        if name is None:
            return self.unlabelled
        if name not in self.zones:
            self.zones[name] = ZoneRecord(ZoneView(name=name))
            self._picture.zones[name] = self.zones[name].view
        return self.zones[name]

    def drop_zone(self, name: str) -> None:
        del self.zones[name], self._picture.zones[name]
        self._zoning.forget(name)
        self._picture.revision += 1

    def note_event(self, event: KubeEvent, when: float) -> None:
        if not self._picture.synced:
            self._early_events.append((event, when))
            return
        record = self.records.get(event.involved_object.name)
        if record is None or not self._signals.apply_event(record.view.signals, event, when):
            return
        # A reboot also starts the kubelet, in either order.
        if event.reason in RESTARTS and record.restarted_after(when - 60) != "reboot":
            record.restart = (RESTARTS[event.reason], when)
        self._heartbeats.changed[record] = None

    def note_earlier_returns(self, now: float) -> None:
        ready = (one.ready for one in self.records.values() if one.ready and one.status == "True")
        times = (seconds_of(condition.last_transition_time) for condition in ready)
        self._windows.note_start(min(time, now) for time in times if time)

    def note_early_events(self) -> None:
        for event, when in sorted(self._early_events, key=lambda early: early[1]):
            self.note_event(event, when)
        self._early_events.clear()

    def note_maintenance(self, name: str, node: str | None, since: float) -> None:
        """A NodeMaintenance object names this node, or no longer names any."""
        before = self._maintenances.pop(name, None)
        if node:
            self._maintenances[name] = before if before and before[0] == node else (node, since)
        for affected in (before[0] if before else None, node):
            if affected and (record := self.records.get(affected)):
                self._read_maintenances(record)
                self._heartbeats.changed[record] = None

    def _admit(self, node: Node, now: float) -> NodeRecord:
        name = node.metadata.name
        zone_name = self._zoning.zone_of(node)
        record = NodeRecord(NodeView(name=name, node=node, zone=zone_name), self.zone(zone_name))
        record.back_since = now
        self.records[name] = record
        self._picture.nodes[name] = record.view
        if self._picture.synced:
            record.starting_until = now + self._settings.join_grace
            record.joined_in_cut = is_cut(record.zone.view)
        self._read(record, now, first=True)
        self._read_maintenances(record)
        self._enter(record)
        if (lease := self.spare_leases.pop(name, None)) is not None:
            self._heartbeats.listed(record, lease, now)
        return record

    def _read(self, record: NodeRecord, now: float, first: bool) -> None:
        node = record.view.node
        record.ready = ready_condition(node)
        if record.fault is None:
            record.fault_since = now
        record.fault = fault_of(node, self._settings.degraded_conditions)
        if record.period:
            self._heartbeats.set_period(record)
        if record.status == "True":
            if record.window is not None and record.unready_since is not None:
                self._windows.note_done(record.view.signals, now)
            record.unready_since = record.silent_when_listed = None
            if record.ready is not None and record.fault is None:
                record.starting_until = -inf
        elif record.unready_since is None:
            record.unready_since = now
        if first and (silent := silent_since(record.ready)) is not None:
            record.silent_when_listed = record.unready_since = min(silent, now)
        if first and record.status != "True" and is_shut_down(node):
            record.window = MaintenanceWindow(
                PARKED, now + self._settings.maintenance.return_within
            )
        self._read_signals(record, now, first)

    def _read_signals(self, record: NodeRecord, now: float, first: bool) -> None:
        found, had = self._signals.on_node(record.view.node), record.view.signals
        if not found and not had:
            return
        lifted = {
            signal: since
            for signal, since in had.items()
            if signal not in found and signal.kind not in ("event", "object")
        }
        self._windows.note_done(lifted, now)
        # Whoever takes a signal off the Node also ends what their Events announced.
        finished = {signal.planned_by for signal in lifted}
        signals = {
            signal: since
            for signal, since in had.items()
            if signal not in lifted
            and not (signal.kind == "event" and signal.planned_by in finished)
        }
        for signal, written in found.items():
            # Our own clock wherever we saw the signal appear; else the time on the Node.
            unseen = min(written, now) if written else record.silent_when_listed or now
            signals.setdefault(signal, unseen if first else now)
        record.view.signals = signals

    def _read_maintenances(self, record: NodeRecord) -> None:
        times = [since for node, since in self._maintenances.values() if node == record.view.name]
        if times:
            record.view.signals[NODE_MAINTENANCE] = max(times)
        elif record.view.signals:
            record.view.signals.pop(NODE_MAINTENANCE, None)

    @staticmethod
    def _note_reboot(record: NodeRecord, node: Node, now: float) -> None:
        old, new = record.view.node.status.node_info, node.status.node_info
        if old and new and old.boot_id and new.boot_id and old.boot_id != new.boot_id:
            record.restart = ("reboot", now)
            end_announcements(record.view.signals)

    def _place(self, record: NodeRecord, zone_name: str | None) -> None:
        if zone_name != record.view.zone:
            self._leave(record)
            record.view.zone, record.zone = zone_name, self.zone(zone_name)
            self._enter(record)
            self._heartbeats.changed[record] = None

    def _enter(self, record: NodeRecord) -> None:
        zone, view = record.zone, record.view
        zone.records[view.name] = record
        zone.view.nodes.add(view.name)
        zone.states[view.state] += 1
        zone.empty_since = None
        self._heartbeats.enter(record)
        self._heartbeats.stirred[zone] = None
        if self._mesh:
            self._mesh.place(view.name, view.zone)

    def _leave(self, record: NodeRecord) -> None:
        zone, view = record.zone, record.view
        del zone.records[view.name]
        zone.followers.pop(view.name, None)
        zone.parked.discard(view.name)
        zone.view.nodes.discard(view.name)
        zone.states[view.state] -= 1
        self._heartbeats.leave(record)
        self._heartbeats.stirred[zone] = None
