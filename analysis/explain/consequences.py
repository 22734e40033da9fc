"""What lost nodes mean for pods, volumes, Services and quorums."""

from collections.abc import Collection, Iterator, Sequence

from zonewatch.actions.fence import is_off_for_good
from zonewatch.analysis.explain.eviction import eviction_of
from zonewatch.analysis.explain.explanation import Fate, PodFate, Remark
from zonewatch.analysis.explain.node_controller import Forecast
from zonewatch.analysis.workloads.health import has_taint
from zonewatch.analysis.workloads.pods import PodSummary
from zonewatch.analysis.workloads.scheduling import Obstacle, homeless
from zonewatch.analysis.workloads.survey import Survey
from zonewatch.analysis.workloads.times import shown
from zonewatch.analysis.workloads.wording import counted, listed
from zonewatch.kube.objects.well_known import OUT_OF_SERVICE_TAINT


def fates(forecast: Forecast, pods: Sequence[PodSummary]) -> Iterator[PodFate]:
    """The pods of all other lost nodes compete for the same room."""
    survey = forecast.survey
    obstacles = homeless(survey, forecast.lost) if survey.inventory.nodes else {}
    for pod in pods:
        eviction = eviction_of(forecast, pod)
        fate, why = _fate(survey, pod, obstacles.get(pod), eviction.happens)
        time = shown(eviction.time) if eviction.time else None
        yield PodFate(pod.ref, fate, why, eviction.phrase, time)


def _fate(
    survey: Survey, pod: PodSummary, obstacle: Obstacle | None, evicted: bool
) -> tuple[Fate, str]:
    if pod.owner is None:
        return "never moves", "standalone: no controller replaces it"
    if pod.bound_to_node:
        what = "static" if pod.owner[0] == "Node" else pod.owner[0]
        return "never moves", f"this {what} pod belongs to its node"
    kind, node = survey.workload_of(pod).kind, survey.inventory.nodes.get(pod.node or "")
    fenced = node is not None and has_taint(node, OUT_OF_SERVICE_TAINT)
    if pod.keeps_identity and not fenced:
        why = f"a {kind} waits until the node confirms that it stopped, or is fenced"
        if pod.operated:
            why = f"only the operator of its {kind} can replace it before the node is fenced"
        return "never moves", why + (f"; even then {obstacle.why}" if obstacle else "")
    if not evicted:
        return "never moves", f"its {kind} replaces it only once it is evicted"
    if obstacle:
        return "nowhere to go", obstacle.why
    beside = "" if node and is_off_for_good(node) else ", which may run beside it"
    return "moves", f"its {kind} starts a replacement{beside}"


def stuck_volumes(
    survey: Survey, pods: Sequence[PodSummary], nodes: Collection[str]
) -> Iterator[Remark]:
    """Those of `pods` on any lost node, and all on the lost ones among `nodes`."""
    inventory = survey.inventory
    users = {
        inventory.bound.get((pod.namespace, claim)): pod for pod in pods for claim in pod.claims
    }
    release = (
        "Kubernetes detaches it 6 minutes after its pod is gone, or at once when the node is"
        f" powered off and tainted {OUT_OF_SERVICE_TAINT}"
    )
    covered = set()
    for attachment in inventory.attachments.values():
        node, volume = attachment.spec.node_name, attachment.spec.source.persistent_volume_name
        covered.add(node)
        if (
            attachment.status.attached
            and node in survey.lost
            and (node in nodes or volume in users)
        ):
            user = f", used by {users[volume].name}," if volume in users else ""
            yield Remark(
                f"PersistentVolume/{volume}", f"is attached to {node}{user} and stays so. {release}"
            )
    for node in sorted(nodes):
        if node not in covered and node in survey.lost:
            for attached in inventory.nodes[node].status.volumes_attached or ():
                yield Remark(f"Node/{node}", f"keeps {attached.name} attached. {release}")


def hit_services(survey: Survey, pods: Sequence[PodSummary]) -> Iterator[Remark]:
    def works(pod: PodSummary) -> bool:
        return pod.serving and pod.node not in survey.lost

    down = {pod for pod in pods if pod.phase != "Pending" and not works(pod)}
    namespaces = {pod.namespace for pod in down}
    for (namespace, name), service in sorted(survey.inventory.services.items()):
        behind = survey.behind(service) if namespace in namespaces else []
        if lost := [pod for pod in behind if pod in down]:
            left = sum(map(works, behind))
            text = f"lost {counted(len(lost), 'endpoint')}, and has {left or 'none'} left"
            if stale := sum(pod.serving for pod in lost):
                text += (
                    f"; unless it is shifted, Kubernetes still sends traffic to {stale} of the lost"
                )
            yield Remark(f"Service/{namespace}/{name}", text)


def endangered_quorums(survey: Survey, pods: Sequence[PodSummary]) -> Iterator[Remark]:
    """A member that is cut off may run on. It is stopped when its kubelet hears of the deletion."""
    here = set(pods)
    for quorum in survey.quorums:
        members = quorum.members
        doomed = [pod for pod in members if pod.deleted_at and pod.node in survey.unseen]
        gone = [pod for pod in members if pod.node in survey.lost]
        left = sum(pod.serving and pod.node not in survey.lost for pod in members)
        # Those cut off but not marked are back at the heal, if they still run.
        after_heal = left + sum(pod.node in survey.unseen and not pod.deleted_at for pod in members)
        counts = f"of {quorum.size} members, and a majority is {quorum.majority}"
        assumed = " (assumed to be a quorum)" if quorum.basis == "assumed" else ""
        if here.intersection(doomed) and after_heal < quorum.majority:
            yield Remark(
                quorum.ref,
                f"the heal would break the quorum{assumed}. Marked for deletion, but perhaps still"
                f" running: {listed(pod.name for pod in doomed)}. The kubelet stops each as soon as"
                f" it hears, whatever a budget says, which leaves {after_heal} {counts}. A deletion"
                " cannot be undone: reconnect one node at a time, or plan for the gap",
            )
        elif here.intersection(gone):
            outlook = (
                "keeps its majority" if left >= quorum.majority else "has no majority in reach"
            )
            text = f"{outlook}{assumed}: ready on reachable nodes are {left} {counts}"
            if doomed:
                text += f". Stopped at the heal: {listed(pod.name for pod in doomed)}"
            yield Remark(quorum.ref, text)
