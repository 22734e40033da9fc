"""A StatefulSet's pod on a lost node: stuck alone, kept by a failed fence, moved by a good one."""

from tests.lab import images, promises
from tests.lab.layout import ZONE_LABEL
from tests.lab.stories import _fencing as fencing
from tests.lab.stories import _mesh

POD = "solo-0"


def prepare():
    images.busybox()


def solo():
    """It would rather run in zone c, and Kubernetes may evict it as soon as it notices."""
    zone_c = {"matchExpressions": [{"key": ZONE_LABEL, "operator": "In", "values": ["c"]}]}
    wish = [{"weight": 100, "preference": zone_c}]
    impatient = {"key": "node.kubernetes.io/unreachable", "effect": "NoExecute"}
    command = ["sh", "-c", fencing.TICK]
    spec = {
        "containers": [{"name": "solo", "image": images.busybox(), "command": command}],
        "affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": wish}},
        "tolerations": [impatient | {"operator": "Exists", "tolerationSeconds": 0}],
    }
    return fencing.stateful_set("solo", 1, spec)


def running(lab, story):
    return story.expect(f"{POD} runs", lambda: (pod := lab.pod(POD)) and pod.ready and pod)


def uid(pod):
    return pod and pod.raw["metadata"]["uid"]


def play(lab, story):
    story.never(f"{POD} runs twice at once", lambda: fencing.overlaps(lab, POD))
    lab.apply(solo())
    without_fencing(lab, story)
    fencing.install(lab)
    promises.in_order(story)
    with_a_failing_fence(lab, story)
    with_fencing(lab, story)


def without_fencing(lab, story):
    pod = running(lab, story)
    cut = lab.cut(pod.node)
    story.expect("Kubernetes alone evicts it", lambda: lab.pod(POD).deleting, since=cut)
    evicted = story.note("nothing can tell whether it has stopped")
    story.hold("it stays Terminating", lambda: uid(lab.pod(POD)) == uid(pod), 10)
    story.expect("and it still runs", lambda: fencing.ticks(lab, POD, after=evicted))
    lab.heal()
    story.expect("only the heal replaces it", lambda: uid(lab.pod(POD)) not in (uid(pod), None))


def with_a_failing_fence(lab, story):
    pod = running(lab, story)
    lab.power.broken = True
    cut = lab.cut(pod.node)
    [failure] = story.expect(
        "the fence fails, and says so",
        lambda: fencing.steps(story, pod.node, "FenceFailed"),
        within=45,
        since=cut,
    )
    story.hold(
        "nothing moves",
        lambda: uid(lab.pod(POD)) == uid(pod) and not lab.tainted(fencing.OUT_OF_SERVICE),
        5,
    )
    story.expect("and it still runs", lambda: fencing.ticks(lab, POD, after=failure.time))
    heal = lab.heal()
    story.expect(
        f"{pod.node} has recovered",
        lambda: story.events(f"node/{pod.node}", "recovered", after=heal),
        since=heal,
    )
    lab.power.broken = False


def with_fencing(lab, story):
    pod = running(lab, story)
    lab.leaders.move_out_of(pod.zone)
    _mesh.until_meshed(lab)
    cut = lab.cut(pod.zone)
    [first, *_] = story.expect(
        "with a fence it runs elsewhere",
        lambda: [tick for tick in fencing.ticks(lab, POD, after=cut) if tick.node != pod.node],
        within=45,
        since=cut,
    )
    story.check("in another zone", first.node[0] != pod.zone, first.node)
    story.check(f"{pod.node} is off", lab.power.status(pod.node) == "off")
    for step in ("Requested", "Verified", "Tainted", "PodsFreed"):
        story.expect(
            f"the event Fence{step}",
            lambda step=step: fencing.steps(story, pod.node, f"Fence{step}", after=cut),
            since=cut,
        )
    fencing.bring_back(lab, story, pod.node)
