"""The chart's shift on a real API server with the real EndpointSlice controller. No pod runs."""

import contextlib
import itertools
import json
import re

from tests.generated.manifests import objects, template
from tests.servers.daemon import Daemon, zonewatch
from tests.servers.definitions import define_resources
from tests.servers.kubelets import Kubelets
from tests.servers.programs import free_port
from tests.servers.scene import fetch
from tests.servers.sweeping import sweep
from tests.waiting import eventually

NAMESPACE = "shop"
SLICES = f"/apis/discovery.k8s.io/v1/namespaces/{NAMESPACE}/endpointslices"
SERVICES = f"/api/v1/namespaces/{NAMESPACE}/services"
PODS = f"/api/v1/namespaces/{NAMESPACE}/pods"
SHIFTS = "/apis/zonewatch.io/v1alpha1/zoneshifts"
LABEL = "zonewatch.io/shifted"
WITHDRAWN = {"ready": False, "serving": False, "terminating": True}
_KINDS = re.compile(r"ServiceAccount|.*Role.*|.*Admission.*|Mutating.*")


class Shifted:
    """The controller runs under the chart's account, so its RBAC and policies are in force."""

    def __init__(
        self, cluster, directory, shift=None, lease_seconds=8, controller_flags=(), dry_run=False
    ):
        self.cluster, self.api, self.directory = cluster, cluster.api, directory
        self.kubelets = Kubelets(cluster.api, lease_seconds)
        self.port, self._webhook_port = free_port(), free_port()
        self._actions = {"shift": {"enabled": True, **(shift or {})}, "dry-run": dry_run}
        self._controller_flags = controller_flags
        self._addresses = (f"10.1.{n // 250}.{n % 250 + 1}" for n in itertools.count())

    def __enter__(self):
        with contextlib.ExitStack() as stack:
            stack.callback(sweep, self.api)
            self.cluster.namespace(NAMESPACE)
            self.cluster.namespace("zonewatch")
            define_resources(self.cluster)
            chart = json.dumps({"apiVersion": "v1", "kind": "List", "items": self._chart()})
            self.cluster.kubectl("apply", "-f-", input=chart)
            stack.callback(self.cluster.kubectl, "delete", "--wait=false", "-f-", input=chart)
            self.cluster.start_controller_manager(
                *self._controller_flags, controllers="endpointslice"
            )
            stack.callback(self.cluster.kill, "kube-controller-manager")
            stack.enter_context(self.kubelets).add_zones(a=2, b=2, c=2)
            self.token = self.cluster.token("zonewatch", "zonewatch")
            kubeconfig = self.cluster.kubeconfig_for(self.token)
            self.controller = Daemon(self.directory / "controller", kubeconfig, self._settings())
            stack.enter_context(self.controller).until_ready()
            if not self._actions["dry-run"]:
                eventually(lambda: "is installed" in self.run("doctor").stdout, "the certificate")
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *failure):
        self._stack.__exit__(*failure)

    def _settings(self):
        return {
            "ha": {"enabled": True, "identity": "replica"},
            "web": {"listen": f":{self.port}"},
            "detection": {"stable-for": "2s"},
            "gate": {"admission": {"port": self._webhook_port, "address": "127.0.0.1"}},
            "actions": self._actions,
        }

    def _chart(self):
        """Without its workloads, and with the webhook's Service leading to loopback."""
        chosen = []
        for one in objects(template({"settings": {"actions": self._actions}})):
            if (one["kind"], one["metadata"]["name"]) == ("Service", "zonewatch-gate"):
                chosen.append(one | {"spec": {"type": "ExternalName", "externalName": "localhost"}})
            elif _KINDS.fullmatch(one["kind"]):
                chosen.append(one)
            for webhook in one.get("webhooks", ()):
                webhook["clientConfig"]["service"]["port"] = self._webhook_port
                webhook["timeoutSeconds"] = 30
        return chosen

    def run(self, *arguments):
        options = ["--kubeconfig", self.cluster.kubeconfig, "--config", self.controller.config]
        return zonewatch(*arguments, *options)

    def request(self, zone="c", duration="1h"):
        """A shift by hand, as `kubectl create` would ask for it."""
        spec = {"zone": zone, "duration": duration, "reason": "a test"}
        kind = {"apiVersion": "zonewatch.io/v1alpha1", "kind": "ZoneShift"}
        return self.api.create(SHIFTS, kind | {"metadata": {"generateName": "t-"}, "spec": spec})

    def service(self, name, nodes, annotations=None, named_pods=False, **spec):
        """A Service with a ready pod on each of these nodes."""
        spec |= {"selector": {"app": name}, "ports": [{"name": "http", "port": 80}]}
        metadata = {"name": name, "annotations": annotations or {}}
        self.api.create(SERVICES, {"metadata": metadata, "spec": spec})
        addresses = {node: self.pod(name, node, named_pods) for node in nodes}
        self.until(name, nodes)
        return addresses

    def pod(self, app, node, named=False):
        name, address = f"{app}-{node}", next(self._addresses)
        spec = {"nodeName": node, "containers": [{"name": "app", "image": "app"}]}
        spec |= {"hostname": name, "subdomain": app} if named else {}
        self.api.create(PODS, {"metadata": {"name": name, "labels": {"app": app}}, "spec": spec})
        self.set_ready(app, node, True, phase="Running", podIP=address, podIPs=[{"ip": address}])
        return address

    def set_ready(self, app, node, ready, **status):
        status["conditions"] = [{"type": "Ready", "status": str(ready)}]
        self.api.patch(f"{PODS}/{app}-{node}/status", {"status": status})

    def slices(self, service):
        return self.api.items(SLICES, labelSelector=f"kubernetes.io/service-name={service}")

    def endpoints(self, service):
        """By node."""
        slices = self.slices(service)
        return {each["nodeName"]: each for one in slices for each in one["endpoints"] or ()}

    def ready(self, service):
        return {node for node, one in self.endpoints(service).items() if one["conditions"]["ready"]}

    def until(self, service, nodes):
        eventually(lambda: self.ready(service) == set(nodes), f"{service} to be on {nodes}")

    def webhook_calls(self):
        metrics = fetch(self.port, "/metrics")[1]
        return float(re.search(r"^zonewatch_shift_webhook_calls\S* (\S+)", metrics, re.M)[1])
