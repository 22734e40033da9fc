"""Carrying on from what receivers last heard, after a restart or a change of leader."""

from collections.abc import Sequence
from math import inf

from zonewatch.detectors import lifecycle
from zonewatch.detectors.maintenance_signals import PARKED, SHUT_DOWN, MaintenanceSignal
from zonewatch.detectors.maintenance_windows import MaintenanceWindow
from zonewatch.detectors.picture import NodeView
from zonewatch.detectors.records import NodeRecord
from zonewatch.detectors.transitions import Transition
from zonewatch.detectors.verdicts.cluster import ClusterEvaluator
from zonewatch.detectors.verdicts.context import Context, take_over
from zonewatch.detectors.verdicts.links import LinkEvaluator
from zonewatch.detectors.verdicts.nodes import follow
from zonewatch.kube.objects.meta import Meta
from zonewatch.kube.objects.nodes import Node


def restore_verdicts(
    context: Context,
    published: Sequence[Transition],
    cluster: ClusterEvaluator,
    links: LinkEvaluator,
) -> None:
    """Set every status to what was published, and keep the evidence.

    The evaluators then emit whatever differs, and count only later renewals towards a recovery.
    """
    still_open = [transition for transition in published if not transition.closes]
    _restore_zones(context, {t.name: t for t in still_open if t.scope == "zone"})
    _restore_nodes(context, still_open)
    for link in context.picture.links.values():
        take_over(link, None)
    links.look_again()
    take_over(context.picture.cluster, None)
    cluster.proof_after = context.now
    for transition in still_open:
        if transition.scope == "link":
            source, _, target = transition.name.partition("->")
            take_over(links.watch(source, target), transition)
        elif transition.subject == "cluster/cluster" and transition.state != "blind":
            take_over(context.picture.cluster, transition)
    context.picture.revision += 1


def _restore_zones(context: Context, published: dict[str, Transition]) -> None:
    for name in sorted(published):
        context.registry.zone(name)
    for name, zone in context.registry.zones.items():
        transition = published.get(name)
        take_over(zone.view, transition)
        zone.last, zone.followers, zone.emitted_cut = transition, {}, None
        zone.onset, zone.proof_after = zone.view.since, context.now
        by_agents = zone.view.reason in lifecycle.SEEN_BY_AGENTS
        zone.needs_agents = by_agents and context.mesh is not None
        zone.witnessed = context.now
        if zone.view.reason == lifecycle.CONTROL_PLANE_UNREACHABLE:
            zone.answered = context.now
        context.heartbeats.stirred[zone] = None


def _restore_nodes(context: Context, published: Sequence[Transition]) -> None:
    heard = {
        name: transition
        for transition in published
        if transition.scope == "zone"
        for names in transition.followers.values()
        for name in names
    }
    heard |= {transition.name: transition for transition in published if transition.scope == "node"}
    for name, record in context.registry.records.items():
        _restore_node(context, record, heard.pop(name, None))
    context.registry.departed.clear()
    for name, transition in sorted(heard.items()):
        view = NodeView(name=name, node=Node(Meta(name)), zone=transition.zone)
        take_over(view, transition)
        context.registry.departed.append(view)


def _restore_node(context: Context, record: NodeRecord, heard: Transition | None) -> None:
    view, now = record.view, context.now
    follow(record, heard)
    record.proof_after = record.back_since = now
    record.joined_in_cut = heard is None and lifecycle.is_cut(record.zone.view)
    view.joined_during_incident = False
    context.heartbeats.changed[record] = None
    record.zone.parked.discard(view.name)
    if heard is None:
        return
    if heard.scope == "node" and heard.reason == SHUT_DOWN:
        record.window = MaintenanceWindow(PARKED, inf)
        record.zone.parked.add(view.name)
    elif heard.state != "maintenance" and record.window and record.window.signal == PARKED:
        record.window = None  # it was lost before it was shut down
    if heard.scope == "zone" and heard.name == view.zone:
        record.zone.followers[view.name] = record
    elif heard.state == "maintenance":
        record.planned_by = str(heard.details.get("plannedBy", ""))
        if record.window is None and not record.view.signals and not record.late:
            # The signal was an Event or a status that is gone, and the node may still be away.
            signal = MaintenanceSignal(record.planned_by, "event", "seen before a restart")
            record.window = MaintenanceWindow(
                signal, now + context.settings.maintenance.return_within
            )
        elif record.window is None and not record.late and record.unready_since is not None:
            # Its signals may be lifted before this process has seen it miss a renewal.
            record.window = context.windows.open(view.signals, record.unready_since)
