"""One installed replica taints a silent zone of 1,667 Nodes of realistic size on a real API server.

Two other zones of 30 nodes keep renewing. A watch times the taints, and the leader's Lease is read
five times a second. Detection is timed from a Ready=False on a healthy node to its event on
standard output. The baselines are the same probes before the cut.
"""

import json
import statistics
import subprocess
import tempfile
import threading
import time
from datetime import datetime
from itertools import pairwise
from pathlib import Path

from tests.benchmarks.large_cluster import PERIOD, LargeCluster, realistic_node
from tests.benchmarks.table import Row
from tests.servers.children import spawn
from tests.servers.control_plane import ControlPlane
from tests.servers.daemon import Daemon
from tests.servers.definitions import define_resources
from tests.servers.kubelets import LEASES, NODES, Kubelets
from tests.servers.programs import program
from tests.waiting import eventually
from zonewatch.config.actions import LimitSettings
from zonewatch.config.cluster import HaSettings

SIZE = 1667
LEADER = "/apis/coordination.k8s.io/v1/namespaces/zonewatch/leases/zonewatch"
SETTINGS = {"ha": {"enabled": True}, "actions": {"taint": {"enabled": True}}}


class ZoneC(LargeCluster):
    async def _create(self, lane):
        for name in self.names[lane::10]:
            async with self._session.post(NODES, json=realistic_node(name, "c")) as made:
                await made.read()
            await self._write_lease("POST", LEASES, name)


class Probes:
    def __init__(self, cluster, kubelets, daemon, nodes):
        self._cluster, self._kubelets, self._daemon = cluster, kubelets, daemon
        self._nodes = iter(nodes)

    def until(self, done):
        """The delays of detection, and the longest gap between renewals of the leader's Lease."""
        delays, renewals = [], set()

        def read_lease():
            while not done():
                renewed = self._cluster.api.get(LEADER)["spec"]["renewTime"]
                renewals.add(datetime.fromisoformat(renewed).timestamp())
                time.sleep(0.2)

        reader = threading.Thread(target=read_lease)
        reader.start()
        while not done() and len(delays) < 6:
            delays.append(self._detection_delay(next(self._nodes)))
            time.sleep(2)
        reader.join()
        return delays, max(later - earlier for earlier, later in pairwise(sorted(renewals)))

    def _detection_delay(self, node):
        with open(self._daemon.directory / "events.jsonl", "rb") as events:
            events.seek(0, 2)
            began, printed = time.monotonic(), bytearray()
            self._kubelets.set_condition(node, "Ready", "False", "KubeletNotReady")

            def announced():
                printed.extend(events.read())
                return f'"node/{node}"'.encode() in printed

            eventually(announced, f"the event of {node}", every=0.005)
            return time.monotonic() - began


def watch_taints(cluster):
    """A dict that fills with the time at which each node's taint was first seen."""
    version = cluster.api.get(NODES, limit=1)["metadata"]["resourceVersion"]
    command = [program("kubectl"), f"--kubeconfig={cluster.kubeconfig}", "get", "--raw"]
    watch = spawn([*command, f"{NODES}?watch=1&resourceVersion={version}"], stdout=subprocess.PIPE)
    seen = {}

    def read():
        for line in watch.stdout:
            if b'"key":"zonewatch.io/partitioned"' in line:
                seen.setdefault(json.loads(line)["object"]["metadata"]["name"], time.monotonic())

    threading.Thread(target=read, daemon=True).start()
    return watch, seen


def measure():
    with (
        tempfile.TemporaryDirectory() as folder,
        ControlPlane(Path(folder, "cluster")) as cluster,
        Kubelets(cluster.api, lease_seconds=40) as kubelets,
    ):
        cluster.namespace("zonewatch")
        define_resources(cluster)
        healthy = kubelets.add_zones(a=30, b=30)
        with Daemon(Path(folder, "replica"), cluster.kubeconfig, SETTINGS) as daemon:
            probes = Probes(cluster, kubelets, daemon, healthy[::5])
            with ZoneC(cluster, SIZE) as zone:
                zone.renewing.set()
                eventually(lambda: cluster.api.find(LEADER), "a leader")
                settled = time.monotonic() + 1.5 * PERIOD
                quiet = probes.until(lambda: time.monotonic() > settled)
            watch, seen = watch_taints(cluster)
            eventually(lambda: seen, "the first taint")
            overdue = time.monotonic() + 60
            busy = probes.until(lambda: len(seen) == SIZE or time.monotonic() > overdue)
            watch.kill()
            watch.wait()
            if len(seen) < SIZE:
                print(daemon.log[-4000:])
    return rows(sorted(seen.values()), quiet, busy)


def rows(times, quiet, busy):
    limit, deadline = LimitSettings().writes_per_second, HaSettings().renew_deadline
    took = times[-1] - times[0]
    rate = len(times) / took

    def delays(probed):
        return f"{statistics.median(probed[0]) * 1000:.0f} ms, {max(probed[0]) * 1000:.0f} ms"

    return [
        Row(
            "First taint to last", f"{len(times):,} in {took:.1f} s", "", "all", len(times) == SIZE
        ),
        Row("Writes a second", f"{rate:.0f}", "", f"the limit, {limit:.0f}", rate <= limit * 1.05),
        Row(
            "Another node's fault to its event: median, worst",
            *(delays(busy), delays(quiet), "under 1 s", max(busy[0]) < 1),
        ),
        Row(
            "Longest gap in the leader's Lease",
            *(
                f"{busy[1]:.2f} s",
                f"{quiet[1]:.2f} s",
                f"under {deadline:.0f} s",
                busy[1] < deadline,
            ),
        ),
    ]
