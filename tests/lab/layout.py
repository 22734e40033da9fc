"""Names and addresses. They exist only inside the lab's network namespaces."""

import ipaddress
import os
import socket
from pathlib import Path

REGION = "lab"
ZONES = ("a", "b", "c")
CONTROL_PLANES = tuple(f"{zone}-cp" for zone in ZONES)
WORKERS = tuple(f"{zone}{number}" for zone in ZONES for number in (1, 2))
NODES = tuple(sorted(CONTROL_PLANES + WORKERS))
HOSTS = (*NODES, "kafka")

IPV6 = os.environ.get("LAB_IPV6") == "1"
FAMILY = socket.AF_INET6 if IPV6 else socket.AF_INET


def _ip(second, third, fourth):
    """10.77.1.10, or fd00:77:1::10, spelt as Kubernetes spells it."""
    text = f"fd00:{second}:{third}::{fourth}" if IPV6 else f"10.{second}.{third}.{fourth}"
    return str(ipaddress.ip_address(text))


def with_port(ip, port):
    return f"[{ip}]:{port}" if ":" in ip else f"{ip}:{port}"


OBSERVER = _ip(77, 0, 1)
"""The story's own process. No cut applies to it."""
BALANCER = _ip(77, 0, 100)
"""Where kubelets look for the API. Each host translates it to one zone's API server."""
KAFKA_PORT = 9092
KAFKA = with_port(_ip(77, 9, 10), KAFKA_PORT)
PREFIX = 32 if IPV6 else 16
"""The prefix length of the hosts' network, and of the pods'."""
POD_NETWORK = f"{_ip(78, 0, 0)}/{PREFIX}"
SERVICE_NETWORK = f"{_ip(79, 0, 0)}/{112 if IPV6 else 24}"
ANYWHERE = "::/0" if IPV6 else "0.0.0.0/0"
API_SERVICE = _ip(79, 0, 1)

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
        return _ip(77, 9, 10)
    zone, number = _position(host)
    return _ip(77, zone, 10 + number)


def pod_subnet(node):
    zone, number = _position(node)
    return f"{_ip(78, 10 * zone + number, 0)}/{64 if IPV6 else 24}"
