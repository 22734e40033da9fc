"""Why a pod is Terminating or Pending, and whether force-deleting it is safe."""

from collections.abc import Iterator

from zonewatch.actions.fence import is_off_for_good
from zonewatch.analysis.explain.eviction import when
from zonewatch.analysis.explain.explanation import ForceDelete
from zonewatch.analysis.workloads.pods import DEFAULT_SCHEDULER, PodSummary
from zonewatch.analysis.workloads.scheduling import Scheduler
from zonewatch.analysis.workloads.survey import Survey
from zonewatch.analysis.workloads.wording import listed
from zonewatch.detectors.conditions import seconds_of
from zonewatch.detectors.maintenance_signals import is_shut_down


def why_stuck(survey: Survey, pod: PodSummary, now: float | None) -> str | None:
    if pod.deleted_at:
        return _terminating(survey, pod, now)
    return _pending(survey, pod) if pod.phase == "Pending" else None


def _terminating(survey: Survey, pod: PodSummary, now: float | None) -> str:
    reasons = []
    if cause := pod.condition("DisruptionTarget"):
        reasons.append(f"It was deleted for {cause.reason}.")
    if pod.node in survey.lost:
        reasons.append(
            f"Only the kubelet of {pod.node} can confirm that it stopped, and that node is lost."
        )
    elif pod.node and not pod.finished:
        deadline = seconds_of(pod.deleted_at)
        ends = f", whose grace period ends {when(deadline, now)}" if deadline else ""
        reasons.append(
            f"The kubelet of {pod.node} has not confirmed the stop of its containers{ends}."
        )
    if pod.finalizers:
        reasons.append(f"It stays until these finalizers are removed: {listed(pod.finalizers)}.")
    return " ".join(reasons) or "Nothing holds it: it is about to go."


def _pending(survey: Survey, pod: PodSummary) -> str:
    if pod.node:
        if pod.node in survey.lost:
            return f"It was given to {pod.node}, which is lost and cannot start it."
        waits = [
            f"{one.name} is in {one.state.waiting.reason}"
            for one in pod.troubled
            if one.state and one.state.waiting
        ]

        return f"It is starting on {pod.node}{': ' if waits else ''}{listed(waits)}."
    reasons = []
    scheduled = pod.condition("PodScheduled")
    if scheduled and scheduled.message:
        reasons.append(f"The scheduler says: {scheduled.message.rstrip('.')}.")
    if pod.needs.held:
        reasons.append("No scheduler looks at it until its schedulingGates are removed.")
    reasons += _unbound_claims(survey, pod)
    if pod.needs.scheduler != DEFAULT_SCHEDULER:
        reasons.append(f"It is left to the scheduler {pod.needs.scheduler}.")
    elif survey.inventory.nodes:
        if obstacle := Scheduler(survey, set()).place(pod):
            reasons.append(f"It cannot be placed: {obstacle.why}.")
        elif not reasons:
            reasons.append(
                "No scheduler has placed it yet, though a node meets its requests and its own"
                " rules. Host ports and other pods' anti-affinity were not checked."
            )
    return " ".join(reasons) or "No scheduler has placed it yet."


def _unbound_claims(survey: Survey, pod: PodSummary) -> Iterator[str]:
    inventory = survey.inventory
    for claim in pod.claims:
        if volume := inventory.bound.get((pod.namespace, claim)):
            if volume not in inventory.volumes:
                yield f"The volume {volume} of its claim {claim} is not among those read."
        elif (pod.namespace, claim) in inventory.claims:
            yield f"Its claim {claim} has no volume yet."
        else:
            yield f"Its claim {claim} is not among those read."


def force_delete(survey: Survey, pod: PodSummary) -> ForceDelete:
    """It removes the record and stops nothing, so it is safe only where a twin does no harm."""
    node = survey.inventory.nodes.get(pod.node or "")
    held = " Its finalizers will still hold it." if pod.finalizers else ""
    if not pod.node:
        return ForceDelete(True, f"it never ran.{held}")
    if pod.finished and pod.node not in survey.lost:
        return ForceDelete(True, f"its containers have ended.{held}")
    if node and is_off_for_good(node):
        return ForceDelete(True, f"{pod.node} is marked as powered off.{held}")
    stakes = []
    if pod.keeps_identity:
        stakes.append("a second pod with the same identity would start")
    elif survey.workload_of(pod).quorum:
        stakes.append("the quorum would have a member too many")
    if pod.claims:
        stakes.append(f"two pods could write to {listed(pod.claims)}")
    if not stakes:
        return ForceDelete(
            True,
            "it has no fixed identity and no volume claim. It may run on, so this holds only if"
            f" the application can bear one copy more.{held}",
        )
    advice = "Let its kubelet stop it"
    if node and is_shut_down(node):
        advice = f"Check first that {pod.node} is powered off, and not suspended"
    elif node is None or pod.node in survey.lost:
        advice = f"Power {pod.node} off first, and check that it is off"
    return ForceDelete(False, f"it may still be running: {listed(stakes)}. {advice}.")
