"""What the stories about fencing share."""

from itertools import pairwise

from tests.lab.stories import _mesh

OUT_OF_SERVICE = "node.kubernetes.io/out-of-service"
TICK = "while :; do echo tick; sleep 0.2; done"
"""A shell loop whose log shows when its container ran."""


def install(lab):
    fence = {"enabled": True, "http": {"url": f"{lab.power.url}/fence"}}
    _mesh.install(lab, {"actions": {"fence": fence}, "detection": {"stable-for": "10s"}})


def stateful_set(name, replicas, pod_spec, labels=None, annotations=None):
    metadata = {"labels": {"app": name} | (labels or {}), "annotations": annotations or {}}
    spec = {
        "replicas": replicas,
        "serviceName": name,
        "podManagementPolicy": "Parallel",
        "selector": {"matchLabels": {"app": name}},
        "template": {"metadata": metadata, "spec": {"terminationGracePeriodSeconds": 1} | pod_spec},
    }
    return {
        "apiVersion": "apps/v1",
        "kind": "StatefulSet",
        "metadata": {"name": name},
        "spec": spec,
    }


def ticks(lab, pod, after=0.0):
    return [line for line in lab.logs(pod) if line.text == "tick" and line.time > after]


def overlaps(lab, pod):
    """Pairs of runs of this pod's name that ticked at the same time."""
    runs = {}
    for line in ticks(lab, pod):
        runs.setdefault(line.run, []).append(line)
    return [(old[-1], new[0]) for old, new in pairwise(runs.values()) if new[0].time < old[-1].time]


def steps(story, node, reason, after=0.0):
    return story.events(f"node/{node}", reason=reason, after=after)


def bring_back(lab, story, node):
    lab.power.on(node)
    heal = lab.heal()
    story.expect(
        f"{node} returns to service by itself",
        lambda: steps(story, node, "FenceLifted") and not lab.tainted(OUT_OF_SERVICE),
        within=150,
        since=heal,
    )
    story.expect("every mark is lifted", lambda: not lab.marked(), within=150, since=heal)
    story.never(
        "another node was fenced",
        lambda: [e for e in story.events(reason="FenceVerified") if e.name != node],
    )
