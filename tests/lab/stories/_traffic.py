"""Services with a pod on each worker, clients that call them, and what became of each request."""

import itertools
import json
import time
from dataclasses import dataclass
from pathlib import Path

from tests.lab import images, layout, pki
from tests.lab.lab import merged
from tests.lab.stories import _mesh
from tests.servers import data_planes
from tests.servers.programs import KUBERNETES, program
from tests.waiting import eventually

SETTINGS = {"actions": {"shift": {"enabled": True}}}
SLICES = "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices"
SHIFTS = "/apis/zonewatch.io/v1alpha1/zoneshifts"
EDGE = "a2"
"""The host of Traefik and CoreDNS."""
_INGRESS_PORT, _DNS_PORT = 8000, 1053
_REPORTED_WITHIN = 1.6


def image():
    script = Path(__file__).parents[1] / "applications/traffic.py"
    return images.image("traffic", images.python(), {"/traffic.py": script})


def prepare():
    image()
    for name in ("coredns", "traefik"):
        program(name)


def install(lab, settings=None):
    _mesh.install(lab, merged(SETTINGS, settings or {}))


@dataclass(frozen=True)
class Request:
    time: float
    zone: str | None
    """Of the pod that answered. None if it failed."""


class Traffic:
    """As a context, it leaves the cluster as it found it."""

    def __init__(self, lab):
        self._lab = lab
        self._run = f"{time.time():.0f}"[-4:]
        self._addresses, self._clients = {}, itertools.count()
        self._requests, self._lines_read = {}, {}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        host = self._lab.hosts[EDGE]
        for service in {"traefik", "coredns"} & host.services.keys():
            host.stop(service)
        ours = f"--selector=traffic={self._run}"
        self._lab.kubectl("delete", "pods,services", ours, "--wait=false", check=False)

    def serve(self, name, shifted=True):
        metadata = {"name": name, "labels": {"traffic": self._run}}
        metadata["annotations"] = {} if shifted else {"zonewatch.io/shift": "false"}
        if KUBERNETES.startswith("1.30."):
            metadata["annotations"]["service.kubernetes.io/topology-mode"] = "zonewatch"
        spec = {"selector": {"app": f"{name}-{self._run}"}, "ports": [{"port": 80}]}
        service = {"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec}
        headless = merged(service, {"metadata": {"name": f"{name}-pods"}})
        pods = [self._pod(name, node, "serve", layout.zone_of(node)) for node in layout.WORKERS]
        self._lab.apply(service, merged(headless, {"spec": {"clusterIP": "None"}}), *pods)
        stored = self._lab.api.get(f"/api/v1/namespaces/default/services/{name}")
        self._addresses[name] = f"{stored['spec']['clusterIP']},80"

    def start_edge(self, service):
        """Traefik in front of that Service, as the target `ingress`, and CoreDNS."""
        host, address = self._lab.hosts[EDGE], layout.address(EDGE)
        kubeconfig = pki.kubeconfig("admin", layout.address("a-cp"))
        self._lab.apply(data_planes.ingress(service))
        host.start("traefik", data_planes.traefik(kubeconfig, address, _INGRESS_PORT, 8001))
        host.start("coredns", data_planes.coredns(host.disk, kubeconfig, address, _DNS_PORT))
        self._addresses["ingress"] = f"{address},{_INGRESS_PORT}"

    def call(self, node, **streams):
        """A client pod. Each stream is a mode, `new` or `pool`, and a target."""
        words = [f"{name}={mode},{self._addresses[to]}" for name, (mode, to) in streams.items()]
        self._lab.apply(pod := self._pod(f"client{next(self._clients)}", node, *words))
        self._lines_read[pod["metadata"]["name"]] = 0
        self._requests |= {name: [] for name in streams}

    def stop_clients(self):
        for name in self._lines_read:
            self._lab.delete(self._lab.pod(name))
        self._requests, self._lines_read = {}, {}

    def _pod(self, app, node, *arguments):
        labels = {"app": f"{app}-{self._run}", "traffic": self._run}
        command = ["python3", "-S", "/traffic.py", *arguments]
        container = {"name": app, "image": image(), "imagePullPolicy": "Never", "command": command}
        return {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": f"{app}-{node}-{self._run}", "labels": labels},
            "spec": {
                "nodeName": node,
                "containers": [container],
                "terminationGracePeriodSeconds": 1,
            },
        }

    def until_served(self, service="web"):
        eventually(lambda: self.ready(service) == set(layout.WORKERS), service, 180, every=0.5)

    def until_steady(self):
        """Every stream has had two seconds without a failure."""

        def steady():
            recent = [self.requests(name, time.time() - 3.5) for name in self._requests]
            return all(len(some) > 30 and all(one.zone for one in some) for some in recent)

        eventually(steady, "steady traffic", every=0.5)

    def requests(self, stream, since, until=float("inf")):
        for pod, count in self._lines_read.items():
            lines = self._lab.logs(pod)
            self._lines_read[pod] = len(lines)
            for line in lines[count:]:
                for name, due, zone in json.loads(line.text) if line.text[:1] == "[" else ():
                    self._requests[name].append(Request(due, zone))
        found = (one for one in self._requests[stream] if since <= one.time < until)
        return sorted(found, key=lambda one: one.time)

    def over(self, stream, since, seconds):
        """The requests of that span, once all that do not hang have ended."""
        time.sleep(max(0, since + seconds + _REPORTED_WITHIN - time.time()))
        return self.requests(stream, since, since + seconds)

    def failures(self, stream, since, seconds):
        return [one for one in self.over(stream, since, seconds) if not one.zone]

    def endpoints(self, service="web"):
        slices = self._lab.api.get(f"{SLICES}?labelSelector=kubernetes.io/service-name%3D{service}")
        return [each for one in slices["items"] for each in one["endpoints"] or ()]

    def ready(self, service="web"):
        """The nodes whose endpoints serve."""
        return {one["nodeName"] for one in self.endpoints(service) if one["conditions"]["serving"]}

    def zones_in_dns(self, service="web"):
        found = data_planes.resolve(f"{service}-pods.default", layout.address(EDGE), _DNS_PORT)
        return {pod.zone for pod in self._lab.pods() if pod.address in found}


def end_of(failures, since):
    """When the failures ended, but for strays: the last one before a calm of two seconds."""
    last = since
    for failure in failures:
        if failure.time > last + 2:
            break
        last = failure.time
    return Request(last, None)


def expect_calm(story, traffic, stream, what, since, within, moved):
    """From `moved` on, at most a few strays fail; they meet an old conntrack entry."""
    failures = traffic.failures(stream, since, moved + 5 - since)
    story.expect(f"{what}: failures end", lambda: end_of(failures, since), within, since)
    late = traffic.over(stream, moved + 3, 2)
    share = sum(not one.zone for one in late) / len(late)
    story.check(f"{what}: {len(failures)} requests failed, and then no more", share < 0.1, late)
