"""Rules about what keeps pods from leaving a zone."""

from collections import defaultdict
from collections.abc import Iterator

from zonewatch.analysis.audit.findings import Case, RuleFinding, about_workload
from zonewatch.analysis.workloads.budgets import Allowance, allowances
from zonewatch.analysis.workloads.grouping import Workload
from zonewatch.analysis.workloads.pods import PodSummary
from zonewatch.analysis.workloads.wording import counted, listed

_ROOM = {
    "closed": "uncordon or repair the nodes of the other zones",
    "resources": "add room in the other zones, or lower the requests; an autoscaler is not counted",
    "selector": "give nodes in other zones the labels that it selects, or widen the selector",
    "taints": "add nodes that it tolerates in other zones, or add the toleration",
}


def no_capacity(case: Case) -> Iterator[RuleFinding]:
    survey = case.survey
    for workload in survey.workloads:
        # Copies that are each tied to a zone or a node are not meant to move.
        tied = len(survey.groups[workload].workloads) > 1 and _stands_in(case, workload)
        stuck: dict[str, list[PodSummary]] = defaultdict(list)
        for pod in workload.pods:
            obstacle = case.homeless.get(pod)
            if obstacle and obstacle.cause in _ROOM and pod.node not in survey.lost:
                stuck[obstacle.cause].append(pod)
        for cause, pods in stuck.items():
            if tied and cause in ("selector", "taints"):
                continue
            (zone, count), *others = sorted(survey.by_zone(pods).items())
            why = next(case.homeless[pod].why for pod in pods if survey.zone_of(pod) == zone)
            message = f"without {zone}, {counted(count, 'pod')} would stay Pending: {why}"
            if others:
                message += f"; likewise without {' or '.join(other for other, _ in others)}"
            shared = {"closed": f"closed {zone}", "resources": None}.get(
                cause, case.together(workload)
            )
            yield about_workload(workload, "warning", zone, message, _ROOM[cause], shared)


def _stands_in(case: Case, workload: Workload) -> bool:
    """The application has a copy in another zone, whichever zone is lost."""
    return case.survey.groups[workload].replicates and len(case.span(workload)) > 1


def no_requests(case: Case) -> Iterator[RuleFinding]:
    for workload in case.survey.workloads:
        samples = workload.samples if workload.replicas and not workload.follows_nodes else []
        if samples and (containers := samples[0].needs.unrequested):
            yield about_workload(
                workload,
                "warning",
                None,
                f"no CPU or memory is requested for {listed(containers)}, so no room is kept for"
                " it, and `no-capacity` counts it as free",
                "set resources.requests to what it really uses",
            )


def volume_pins_zone(case: Case) -> Iterator[RuleFinding]:
    survey, sets = case.survey, case.survey.nodes
    for workload in survey.workloads:
        if workload.quorum or _stands_in(case, workload):
            continue
        pinned: dict[PodSummary, str] = {}
        for pod in workload.pods:
            if pod.claims and not pod.bound_to_node and (zone := survey.zone_of(pod)):
                for volume in survey.volumes_of(pod):
                    if not sets.reaching(volume) & ~survey.zone_nodes[zone]:
                        pinned[pod] = volume.metadata.name
        if zones := list(survey.by_zone(pinned)):
            yield about_workload(
                workload,
                "warning",
                None if zones[1:] else zones[0],
                f"{listed(pod.name for pod in pinned)} cannot run while"
                f" {'their own zone' if zones[1:] else zones[0]} is down: no other zone can mount"
                f" {listed(dict.fromkeys(pinned.values()))}",
                "use storage that spans zones, or replicate in the application",
            )


def budget_blocks_drain(case: Case, among: set[PodSummary] | None = None) -> Iterator[RuleFinding]:
    """With `among`, only the budgets that cover one of those pods."""
    covered: dict[PodSummary, str] = {}
    for allowance in allowances(case.survey):
        pods = [pod for pod in allowance.pods if not pod.bound_to_node and not pod.deleted_at]
        if not pods or (among is not None and among.isdisjoint(pods)):
            continue
        notes = [allowance.budget.metadata.annotations, *case.survey.workload_of(pods[0]).notes]
        if twice := next((pod for pod in pods if pod in covered), None):
            message = (
                f"{covered[twice]} also selects {twice.name}, and the Eviction API refuses every"
                " pod that has two budgets"
            )
            yield RuleFinding(
                "warning", allowance.ref, None, message, "let one budget select it", notes
            )
        covered |= dict.fromkeys(pods, allowance.ref)
        if among is None and _holds_on_purpose(case, allowance):
            continue
        if stalls := list(_stalls(case, allowance, pods)):
            zone, message, fix = stalls[0]
            if others := [other or "" for other, _, _ in stalls[1:]]:
                message += f"; likewise a drain of {' or '.join(others)}"
            yield RuleFinding("warning", allowance.ref, zone, message, fix, notes)


def _holds_on_purpose(case: Case, allowance: Allowance) -> bool:
    """Operators hold a drain with such a budget until they have moved a primary or its data."""
    if allowance.required < allowance.expected:
        return False
    first, *more = allowance.pods
    member = first.operated or len(case.survey.workload_of(first).pods) > 1
    owned = any(one.controller for one in allowance.budget.metadata.owner_references or ())
    return owned or (member and not more)


def _stalls(
    case: Case, allowance: Allowance, pods: list[PodSummary]
) -> Iterator[tuple[str | None, str, str]]:
    rule, allowed = allowance.rule, allowance.disruptions
    if allowance.required >= allowance.expected:
        message = (
            f"{rule} allows no eviction even with all of {counted(allowance.expected, 'pod')} ready"
        )
        yield None, message, "set maxUnavailable to 1 or more, and run at least two replicas"
        return
    if not allowed:
        message = (
            f"{rule} allows no eviction now: {allowance.healthy} of {allowance.expected} pods are"
            f" ready, and it needs {allowance.required}"
        )
        yield None, message, "get the other pods ready before a drain"
        return
    survey = case.survey
    for zone, count in sorted(survey.by_zone(pod for pod in pods if pod.ready).items()):
        stuck = [pod for pod in pods if pod in case.homeless and survey.zone_of(pod) == zone]
        # Each evicted pod that finds no other node uses up one disruption for good. Among equal
        # pods those are the last to go, but one with its own volume may be the first.
        pinned = sum(case.homeless[pod].cause == "volume" for pod in stuck)
        if count > allowed and (len(stuck) > allowed or pinned >= allowed):
            yield (
                zone,
                f"a drain of {zone} {'stalls' if len(stuck) > allowed else 'can stall'}: {rule}"
                f" lets {allowed} of its {count} pods there go, and {stuck[0].name} cannot become"
                f" ready again, as {case.homeless[stuck[0]].why}",
                f"keep at most {counted(allowed, 'pod')} in a zone, or let them run elsewhere",
            )
