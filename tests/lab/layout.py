"""Names and addresses. They exist only inside the lab's network namespaces."""

import os
from pathlib import Path

REGION = "lab"
ZONES = ("a", "b", "c")
CONTROL_PLANES = tuple(f"{zone}-cp" for zone in ZONES)
WORKERS = tuple(f"{zone}{number}" for zone in ZONES for number in (1, 2))
NODES = tuple(sorted(CONTROL_PLANES + WORKERS))
HOSTS = (*NODES, "kafka")

OBSERVER = "10.77.0.1"
"""The story's own process. No cut applies to it."""
BALANCER = "10.77.0.100"
"""Where kubelets look for the API. Each host translates it to one zone's API server."""
KAFKA = "10.77.9.10:9092"
POD_NETWORK = "10.78.0.0/16"
SERVICE_NETWORK = "10.79.0.0/24"
API_SERVICE = "10.79.0.1"

STATE = Path(f"/var/tmp/zonewatch-lab.{os.getpid()}")
"""A tmpfs that holds every host's disk."""
RUN = Path("/run/zonewatch-lab")
"""The queue, and what the next lab must clear after a crash."""

NAMESPACE = "zonewatch"
ZONE_LABEL = "topology.kubernetes.io/zone"
TAINT = "zonewatch.io/partitioned"


def zone_of(node):
    return node[0]


def nodes_in(zone):
    """The zone's three real Nodes."""
    return {node for node in NODES if zone_of(node) == zone}


def hosts_in(where):
    """The hosts meant by a zone, a host, or a collection of either."""
    if not isinstance(where, str):
        return set().union(*map(hosts_in, where))
    if where not in ZONES + HOSTS:
        raise ValueError(f"{where!r} is neither a zone nor a host: {', '.join(ZONES + HOSTS)}")
    return nodes_in(where) if where in ZONES else {where}


def _position(node):
    return ZONES.index(zone_of(node)) + 1, 0 if node in CONTROL_PLANES else int(node[1])


def address(host):
    if host == "kafka":
        return KAFKA.partition(":")[0]
    return "10.77.{}.1{}".format(*_position(host))


def pod_subnet(node):
    return "10.78.{}{}.0/24".format(*_position(node))
