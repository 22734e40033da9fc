"""Brings the hosts and Kubernetes up, and takes them down again."""

import contextlib
import shutil
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

from tests.lab import images, kafka, kubernetes, layout, machine, pki
from tests.lab.api import Api
from tests.lab.cgroups import Cgroups
from tests.lab.dns import Dns
from tests.lab.hosts import Host
from tests.lab.mirror import Mirror
from tests.lab.network import Network
from tests.lab.pods import PodLogs
from tests.lab.power import Power
from tests.lab.record import Record, marks
from tests.servers.kafka import classpath
from tests.servers.programs import REPOSITORY
from tests.waiting import eventually

LOGS = REPOSITORY / "build/lab-logs"
BOOT_PATIENCE = 300


class Cluster:
    """A context manager. The thread that enters it is inside the lab's network until it leaves."""

    def __init__(self, name, refresh=lambda: None):
        """`refresh()` may build images. It runs when the turn has come, while the API starts."""
        self._refresh = refresh
        self.name = name
        self.logs_folder = LOGS / name
        self.hosts = {}

    def __enter__(self):
        machine.require()
        images.busybox()
        jars = classpath()
        with contextlib.ExitStack() as stack:
            stack.enter_context(machine.turn(self.name))
            register = stack.enter_context(machine.clean_slate())
            shutil.rmtree(self.logs_folder, ignore_errors=True)
            self.logs_folder.mkdir(parents=True)
            self.record = Record(self.logs_folder)
            cgroups = stack.enter_context(Cgroups(register))
            # Started before the network changes, so that this thread still reaches registries.
            self._refreshed = stack.enter_context(ThreadPoolExecutor(1)).submit(self._refresh)
            self.network = stack.enter_context(Network())
            for name in layout.HOSTS:
                self.hosts[name] = Host(name, self.network, cgroups, self.logs_folder)
                stack.callback(self.hosts[name].power_off)
            self._boot(stack, jars)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def enlarge_zones(self, size):
        """Add stand-in nodes (a-1, a-2, ...) until each zone has that many. They renew Leases."""
        account = "/api/v1/namespaces/default/serviceaccounts"
        self.api.create(account, {"metadata": {"name": "stand-ins"}})
        binding = {
            "metadata": {"name": "stand-ins"},
            "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"},
            "subjects": [{"kind": "ServiceAccount", "name": "stand-ins", "namespace": "default"}],
        }
        self.api.create("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", binding)
        token = self.api.create(
            f"{account}/stand-ins/token", {"spec": {"expirationSeconds": 86400}}
        )
        (file := pki.PKI / "stand-ins.token").write_text(token["status"]["token"])
        module = ["env", f"PYTHONPATH={REPOSITORY}", sys.executable, "-m", "tests.lab.stand_ins"]
        for zone in layout.ZONES:
            arguments = [zone, size - len(layout.nodes_in(zone)), pki.PKI / "ca.crt", file]
            self.hosts[f"{zone}-cp"].start("stand-ins", module + arguments)
        total = size * len(layout.ZONES)
        eventually(lambda: self._are_ready(total), f"{total} Ready nodes", BOOT_PATIENCE, every=0.5)
        self.record.note("lab", f"each zone has {size} nodes")

    def _boot(self, stack, jars):
        def closing(thing):
            return stack.enter_context(contextlib.closing(thing))

        pki.create()
        self.api = Api(self._zones_by_promise)
        self.kafka = closing(kafka.Kafka(self.hosts["kafka"], self.record, jars))
        self._pod_logs = closing(PodLogs(self.logs_folder))
        self._start_hosts()
        self._nodes = closing(Mirror(self.api, "/api/v1/nodes", self.record.node_changed))
        self._pods = closing(Mirror(self.api, "/api/v1/pods"))
        services = closing(Mirror(self.api, "/api/v1/services"))
        slices = closing(Mirror(self.api, "/apis/discovery.k8s.io/v1/endpointslices"))
        self.dns = _serve(stack, Dns(services, slices))
        self.power = _serve(stack, Power(self.hosts, self.record))
        eventually(lambda: self._are_ready(len(layout.NODES)), "nine Ready nodes", BOOT_PATIENCE)
        for node in layout.CONTROL_PLANES:
            role = {"metadata": {"labels": {kubernetes.CONTROL_PLANE_ROLE: ""}}}
            self.api.patch(f"/api/v1/nodes/{node}", role)
        account = "/api/v1/namespaces/default/serviceaccounts/default"
        eventually(lambda: self.api.find(account), "the controller manager", BOOT_PATIENCE)
        self.record.note("lab", "nine nodes are Ready")

    def _start_hosts(self):
        for name in layout.CONTROL_PLANES:
            self.hosts[name].power_on()
            kubernetes.start_api(self.hosts[name])
        for host in self.hosts.values():
            host.power_on()
        self.kafka.boot()
        nodes = [self.hosts[name] for name in layout.NODES]
        self._refreshed.result()
        images.share([host.disk / "lib/containerd" for host in nodes])
        for host in nodes:
            kubernetes.start_runtime(host)
        # A kubelet that finds no API backs off for seconds, so it is started only now.
        for zone in layout.ZONES:
            eventually(lambda z=zone: self.api.is_ready(z), "the API", BOOT_PATIENCE, every=0.3)
        for name in layout.CONTROL_PLANES:
            kubernetes.start_controllers(self.hosts[name])
        for host in nodes:
            kubernetes.start_node(host)

    def _are_ready(self, count):
        def is_ready(node):
            own = marks(node)
            troubled = any(key.startswith("node.kubernetes.io/") for _, key, _ in own)
            return ("ready", "Ready", "True") in own and not troubled

        return sum(map(is_ready, self._nodes.all())) == count

    def _zones_by_promise(self):
        def trouble(zone):
            host = self.hosts[f"{zone}-cp"]
            cut_off = any(host.name in cut.these for cut in self.network.cuts)
            return not host.is_on or bool(host.stopped & {"etcd", "apiserver"}), cut_off

        return sorted(layout.ZONES, key=trouble)


def _serve(stack, server):
    stack.enter_context(server)
    threading.Thread(target=server.serve_forever, args=[0.1], daemon=True).start()
    stack.callback(server.shutdown)
    return server
