"""Agents are rolled out with a new key, paused and killed: none of it is an incident."""

import secrets
import signal

from tests.lab import layout
from tests.lab.layout import nodes_in
from tests.lab.stories import _mesh

OURS = ("--namespace", layout.NAMESPACE)


def play(lab, story):
    _mesh.install(lab)
    lab.leaders.move_out_of("c")
    start = _mesh.until_meshed(lab)

    def calm():
        return not story.events(after=start, scope=("zone", "link", "node")) and not lab.marked()

    # The harshest rollout: all agents at once, and the replicas still have only the former key.
    key = {"stringData": {"key": secrets.token_hex(32)}}
    lab.api.patch(f"/api/v1/namespaces/{layout.NAMESPACE}/secrets/zonewatch-agent-key", key)
    old = {pod.name for pod in lab.agents()}
    lab.kubectl("delete", "pods", *OURS, "--wait=false", *old)
    story.expect("every agent is replaced", lambda: old.isdisjoint(p.name for p in lab.agents()))
    for replica in lab.replicas():
        # Any change of a pod makes its kubelet read its Secrets again.
        lab.kubectl("annotate", "pod", *OURS, replica.name, "lab.invalid/nudged=true")
    lab.wait_until_installed()
    _mesh.until_meshed(lab)
    story.check("a rollout with a new key is no incident", calm())

    for pod in lab.agents():
        if pod.zone == "c":
            lab.kill(pod, signal.SIGSTOP)
    story.hold("nor is a zone of paused agents", calm, 8)
    for pod in lab.agents():
        if pod.zone == "c":
            lab.kill(pod)
    story.hold("nor one of killed agents", calm, 8)
    _mesh.until_meshed(lab)

    cut = lab.cut("c")
    story.expect("a cut is still seen", lambda: _mesh.cut_of_kind(story, "c", "full", cut), 5, cut)
    story.expect("and tainted", lambda: lab.tainted() == nodes_in("c"))
    story.never("a verdict before it", lambda: [e for e in _mesh.verdicts(story) if e.time < cut])
