"""What a story can do to the cluster. Each disturbance returns the time at which it took effect."""

import contextlib
import json
import os
import signal
import sys
import time
from datetime import datetime
from pathlib import Path

import psutil

from tests.lab import images, layout, pki
from tests.lab.cluster import Cluster
from tests.lab.commands import run
from tests.lab.leaders import Leaders
from tests.lab.network import Cut
from tests.lab.pods import Pod
from tests.lab.record import marks
from tests.servers.programs import REPOSITORY
from tests.waiting import eventually

CHART = REPOSITORY / "deploy/chart"
ZONEWATCH = str(Path(sys.executable).with_name("zonewatch"))
SETTINGS = {
    "cluster": "lab",
    "sinks": {"kafka": {"bootstrap": [layout.KAFKA]}},
    "actions": {"taint": {"enabled": True}},
}
QUICK_RECOVERY = {"detection": {"stable-for": "5s"}}


def merged(base, more):
    if not (isinstance(base, dict) and isinstance(more, dict)):
        return more
    return base | {key: merged(base.get(key), value) for key, value in more.items()}


class Lab(Cluster):
    """Also has `api`, `hosts[name]`, `power`, `kafka`, `dns` and `leaders`."""

    @property
    def leaders(self):
        return Leaders(self)

    # The network

    def cut(self, these, those=None, *, one_way=False, port=None, pods_only=False, loss=100):
        """Silently drop packets between `these` and `those`: zones, hosts, or lists of them.

        `those` defaults to every other host, Kafka's included. `one_way` drops only from `these`
        to `those`. `port` drops only that TCP and UDP port, `pods_only` only what goes from a pod
        to a pod, and `loss` only that percentage. Cuts add up.
        """
        inside = layout.hosts_in(these)
        outside = layout.hosts_in(those) if those else set(layout.HOSTS) - inside
        cut = Cut(inside, outside, one_way, port, pods_only, loss)
        self.network.apply([*self.network.cuts, cut])
        kinds = [one_way and "one way", port and f"port {port}", pods_only and "pods only"]
        kinds.append(loss < 100 and f"{loss} % loss")
        words = [f"cut {these} from {those or 'the rest'}", *filter(None, kinds)]
        return self.record.note("lab", ", ".join(words))

    def delay(self, zone, seconds):
        """Delay what this zone's pods send to pods in other zones. One zone at a time."""
        self.network.delay(zone, seconds)
        return self.record.note("lab", f"delay from {zone} by {seconds:g} s")

    def heal(self):
        """End all cuts, and any delay."""
        before = time.time()
        self.network.end_delay()
        self.network.apply([])
        self.record.note("lab", "heal")
        return before

    def balance(self, where, zone, reconnect=False):
        """Point these nodes' API balancer at that zone. They start at their own zone's.

        Open connections stay where they are. `reconnect` restarts the kubelets, so theirs move.
        """
        for node in sorted(layout.hosts_in(where)):
            self.network.balance(node, zone)
            if reconnect:
                self._restart_kubelet(node)
        moment = self.record.note("lab", f"the balancer of {where} points at zone {zone}")
        for node in layout.hosts_in(where) if reconnect else ():
            eventually(lambda node=node: self._renewed(node) > moment + 0.5, f"{node}'s kubelet")
        return moment

    def _restart_kubelet(self, node):
        self.hosts[node].stop("kubelet")
        self.hosts[node].start("kubelet")

    def _renewed(self, node):
        lease = self.api.get(
            f"/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/{node}"
        )
        return datetime.fromisoformat(lease["spec"]["renewTime"]).timestamp()

    # Programs. Each returns the finished process, and takes `stdin=` and `check=`.

    def environment(self, zone=None):
        """For a program of your own: a KUBECONFIG for that zone's API server, or a working one."""
        address = layout.address(f"{zone or self.api.ready_zone()}-cp")
        kubeconfig = str(pki.kubeconfig("admin", address))
        return {"PATH": os.environ["PATH"], "HOME": str(layout.STATE), "KUBECONFIG": kubeconfig}

    def kubectl(self, *arguments, zone=None, **options):
        return run("kubectl", *arguments, env=self.environment(zone), **options)

    def helm(self, *arguments, **options):
        namespace = ("--namespace", layout.NAMESPACE)
        return run("helm", *arguments, *namespace, env=self.environment(), **options)

    def zonewatch(self, *arguments, zone=None, **options):
        return run(ZONEWATCH, *arguments, env=self.environment(zone), **options)

    def apply(self, *manifests):
        """Each is YAML text or a dict."""
        texts = [each if isinstance(each, str) else json.dumps(each) for each in manifests]
        self.kubectl("apply", "--validate=false", "-f", "-", stdin="\n---\n".join(["", *texts]))

    # The install

    def install(self, settings=None, values=None, wait=True, released=False):
        """Install or upgrade the chart. `settings` go on top of SETTINGS: Kafka, and the taint."""
        repository, tag = (images.released() if released else images.zonewatch()).split(":")
        chart = images.released_source() / "deploy/chart" if released else CHART
        image = {"repository": repository, "tag": tag, "pullPolicy": "Never"}
        own = {"image": image, "settings": merged(SETTINGS, settings or {})}
        file = self.logs_folder / "values.yaml"
        file.write_text(json.dumps(merged(own, values or {}), indent=2))
        self.helm("upgrade", "--install", "--create-namespace", "zonewatch", chart, "-f", file)
        if wait:
            self.kafka.wait()
            self.wait_until_installed()
        return self.record.note("lab", "zonewatch is installed" if wait else "helm upgrade")

    def wait_until_installed(self):
        """Wait until the replicas and agents are rolled out and ready, and return the leader."""
        eventually(self._rolled_out, "zonewatch's pods to be ready", timeout=240, every=0.3)

        def ready_leader():
            return (leader := self.leaders.zonewatch()) and leader.ready and leader

        return eventually(ready_leader, "a leader", every=0.3)

    def _rolled_out(self):
        for pod in self.pods(layout.NAMESPACE):
            statuses = pod.raw["status"].get("containerStatuses", [])
            assert "ErrImageNeverPull" not in str(statuses), f"{pod.name}'s image was not prepared"
            if pod.restarts > 1 and not any(status["ready"] for status in statuses):
                last = "\n".join(line.text for line in self.logs(pod.name, pod.namespace)[-25:])
                assert pod.deleting, f"{pod.name} keeps crashing:\n{last}"
        apps = f"/apis/apps/v1/namespaces/{layout.NAMESPACE}"
        deployment = self.api.get(f"{apps}/deployments/zonewatch")
        wanted, status = deployment["spec"]["replicas"], deployment["status"]
        counts = [status.get(name) for name in ("replicas", "updatedReplicas", "readyReplicas")]
        agents = self.api.find(f"{apps}/daemonsets/zonewatch-agent")
        for workload in filter(None, [deployment, agents]):
            if workload["status"].get("observedGeneration") != workload["metadata"]["generation"]:
                return False
        if agents:
            ready = sum(pod.ready for pod in self.agents())
            updated = agents["status"].get("updatedNumberScheduled")
            if ready < len(layout.NODES) or updated != agents["status"]["desiredNumberScheduled"]:
                return False
        return counts == [wanted] * 3 and sum(pod.ready for pod in self.replicas()) == wanted

    # What is there now. These read a watched copy, so they are cheap and work in any outage.

    def pods(self, namespace="default", labels=None):
        """The pods with these labels, by name."""
        found = [
            Pod.of(raw)
            for raw in self._pods.all()
            if raw["metadata"]["namespace"] == namespace
            and (labels or {}).items() <= raw["metadata"].get("labels", {}).items()
        ]
        return sorted(found, key=lambda pod: pod.name)

    def pod(self, name, namespace="default"):
        return next((pod for pod in self.pods(namespace) if pod.name == name), None)

    def replicas(self):
        return self._owned_by("ReplicaSet")

    def agents(self):
        return [pod for pod in self._owned_by("DaemonSet") if "agent" in pod.name]

    def _owned_by(self, kind):
        return [
            pod
            for pod in self.pods(layout.NAMESPACE)
            if any(
                owner["kind"] == kind for owner in pod.raw["metadata"].get("ownerReferences", [])
            )
        ]

    def nodes(self):
        """The Node objects, by name."""
        return {node["metadata"]["name"]: node for node in self._nodes.all()}

    def tainted(self, key=layout.TAINT):
        """The names of the nodes that have this taint."""
        nodes = self.nodes().items()
        return {name for name, node in nodes if ("taint", key) in {m[:2] for m in marks(node)}}

    def marked(self):
        """The names of the nodes that have any taint, label or annotation of zonewatch's."""
        return {
            name
            for name, node in self.nodes().items()
            if any(key.startswith("zonewatch.io/") for _, key, _ in marks(node))
        }

    def logs(self, pod, namespace="default", container="*"):
        """The LogLines of every run of these pods (a glob), deleted or cut off, in time order."""
        return self._pod_logs.read(pod, namespace, container)

    def printed(self, pod="*", after=0.0):
        """The events that these replicas wrote to standard output, as dicts."""
        lines = self._pod_logs.read(pod, layout.NAMESPACE, "zonewatch", '{"specversion"')
        return [json.loads(line.text) for line in lines if line.time >= after]

    # Pods

    def delete(self, pod, force=False):
        grace = {"gracePeriodSeconds": 0} if force else None
        self.api.delete(f"/api/v1/namespaces/{pod.namespace}/pods/{pod.name}", grace)

        def seen():
            now = self.pod(pod.name, pod.namespace)
            return (
                not now or now.deleting or now.raw["metadata"]["uid"] != pod.raw["metadata"]["uid"]
            )

        eventually(seen, f"the deletion of {pod.name}")
        return self.record.note("lab", f"delete {pod.name} on {pod.node}")

    def processes(self, pod):
        """The first process of each running container of the pod, as a `psutil.Process`."""
        host = self.hosts[pod.node]
        found = []
        for shim in psutil.Process(host.pid).children():
            with contextlib.suppress(psutil.Error, OSError):
                for child in shim.children():
                    mounts = Path(f"/proc/{child.pid}/mountinfo").read_text()
                    if pod.raw["metadata"]["uid"] in mounts:
                        found.append(child)
        return found

    def kill(self, pod, how=signal.SIGKILL):
        """Signal the pod's containers from the host, as the OOM killer would. Works in a cut."""
        for process in self.processes(pod):
            with contextlib.suppress(psutil.NoSuchProcess):
                process.send_signal(how)
        return self.record.note("lab", f"{how.name} to {pod.name} on {pod.node}")

    def catch_up(self):
        """Once this returns, the record holds all that had happened when it was called."""
        self.kafka.catch_up()
        stamp = {"metadata": {"annotations": {"lab.invalid/read-at": str(time.time())}}}
        if any(map(self.api.is_ready, self._zones_by_promise())):
            node = self.api.patch(f"/api/v1/nodes/{min(self.nodes())}", stamp)
            version = int(node["metadata"]["resourceVersion"])
            eventually(lambda: self._nodes.version >= version, "the watch of Nodes")
