"""ZooKeeper's leader is cut off and fenced: no acknowledged write is lost, no id runs twice."""

import contextlib
import itertools
import logging
import socket
import threading
import time
from pathlib import Path

from kazoo.client import KazooClient

from tests.lab import images, promises
from tests.lab.layout import ZONE_LABEL
from tests.lab.stories import _fencing as fencing
from tests.lab.stories import _mesh
from tests.servers.maven import jars

SERVERS = ("zk-0", "zk-1", "zk-2")
PEERS = "\n".join(
    f"server.{number}={name}.zk.default.svc.cluster.local:2888:3888"
    for number, name in enumerate(SERVERS, start=1)
)
START = f"""
mkdir -p /tmp/data && echo $((${{HOSTNAME##*-}} + 1)) > /tmp/data/myid
cat > /tmp/zoo.cfg <<END
tickTime=1000
initLimit=20
syncLimit=8
dataDir=/tmp/data
preAllocSize=1024
clientPort=2181
admin.enableServer=false
quorumListenOnAllIPs=true
{PEERS}
END
({fencing.TICK}) &
exec java -Xmx64m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -cp '/zookeeper/*' \\
  -Dsun.net.inetaddr.ttl=1 -Dsun.net.inetaddr.negative.ttl=1 \\
  -Dzookeeper.fastleader.maxNotificationInterval=2000 \\
  org.apache.zookeeper.server.quorum.QuorumPeerMain /tmp/zoo.cfg
"""


def prepare():
    libraries = jars("zookeeper", Path(__file__).with_suffix(".pom.xml"))
    return images.image("zookeeper", images.java(), {"/zookeeper": libraries})


def manifests():
    apart = {"labelSelector": {"matchLabels": {"app": "zk"}}, "topologyKey": ZONE_LABEL}
    wish = [{"weight": 100, "podAffinityTerm": apart}]
    name = {"name": "HOSTNAME", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}
    server = {"name": "zk", "image": prepare(), "command": ["sh", "-c", START], "env": [name]}
    spec = {
        "containers": [server],
        "affinity": {"podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": wish}},
    }
    names = {"clusterIP": "None", "selector": {"app": "zk"}, "publishNotReadyAddresses": True}
    return [
        {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "zk"}, "spec": names},
        fencing.stateful_set(
            "zk", 3, spec, {"zonewatch.io/quorum": "zk"}, {"zonewatch.io/quorum-size": "3"}
        ),
    ]


def mode(pod):
    """`leader` or `follower`, or None while it does not serve."""
    if not (pod and pod.address):
        return None
    with contextlib.suppress(OSError), socket.create_connection((pod.address, 2181), 2) as server:
        server.sendall(b"srvr")
        for line in server.makefile():
            if line.startswith("Mode: "):
                return line.split()[1]
    return None


def leader_of_all(lab):
    time.sleep(0.5)
    modes = {name: mode(lab.pod(name)) for name in SERVERS}
    if sorted(map(str, modes.values())) != ["follower", "follower", "leader"]:
        return None
    return lab.pod(max(modes, key=lambda name: modes[name] == "leader"))


@contextlib.contextmanager
def client_of(pod):
    client = KazooClient(f"{pod.address}:2181", timeout=10)
    try:
        client.start(timeout=10)
        yield client
    finally:
        client.stop()
        client.close()


class Writer(threading.Thread):
    """Writes through one server, on whichever side of the cut that is."""

    def __init__(self, lab, server):
        super().__init__(daemon=True)
        self._lab, self._server = lab, server
        self.acknowledged = {}
        self.stopping = threading.Event()

    def run(self):
        names = (f"{self._server}-{number}" for number in itertools.count())
        while not self.stopping.wait(1):
            with contextlib.suppress(Exception), client_of(self._lab.pod(self._server)) as client:
                while not self.stopping.wait(0.2):
                    asked, name = time.time(), next(names)
                    client.create_async(f"/{name}").get(timeout=5)
                    self.acknowledged[name] = asked

    def wrote_after(self, moment):
        return any(asked > moment for asked in list(self.acknowledged.values()))


def missing_from(pod, names):
    with client_of(pod) as client:
        client.sync("/")
        return names - set(client.get_children("/"))


def play(lab, story):
    logging.getLogger("kazoo").setLevel(logging.CRITICAL)
    fencing.install(lab)
    lab.apply(*manifests())
    promises.in_order(story)
    story.never("a server id runs twice", lambda: [p for p in SERVERS if fencing.overlaps(lab, p)])

    leader = story.expect("the ensemble has formed", lambda: leader_of_all(lab))
    story.check("one server a zone", {lab.pod(name).zone for name in SERVERS} == set("abc"))
    lab.leaders.move_out_of(leader.zone)
    _mesh.until_meshed(lab)
    writers = {name: Writer(lab, name) for name in SERVERS}
    for writer in writers.values():
        writer.start()

    def all_write(names, since):
        return all(writers[name].wrote_after(since) for name in names)

    try:
        story.expect("every server takes writes", lambda: all_write(SERVERS, 0))
        cut = lab.cut(leader.zone)
        others = set(SERVERS) - {leader.name}
        story.expect("the other two go on", lambda: all_write(others, cut), since=cut)
        [fenced] = story.expect(
            f"{leader.node} is fenced",
            lambda: fencing.steps(story, leader.node, "FencePodsFreed"),
            within=45,
            since=cut,
        )
        story.expect(
            f"{leader.name} serves again, elsewhere",
            lambda: all_write(SERVERS, fenced.time) and lab.pod(leader.name).zone != leader.zone,
            since=fenced.time,
        )
        fencing.bring_back(lab, story, leader.node)
        healed = time.time()
        story.expect("every server takes writes after the heal", lambda: all_write(SERVERS, healed))
    finally:
        for writer in writers.values():
            writer.stopping.set()
        for writer in writers.values():
            writer.join()

    acknowledged = {name for writer in writers.values() for name in writer.acknowledged}
    for name in SERVERS:
        lost = missing_from(lab.pod(name), acknowledged)
        story.check(f"{name} has all {len(acknowledged)} acknowledged writes", not lost, lost)
