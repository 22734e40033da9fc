"""Well-known operators and charts, by the labels that they give their pods."""

from collections.abc import Mapping
from typing import NamedTuple

from zonewatch.analysis.workloads.selector_text import parse_selector
from zonewatch.kube.objects.selectors import selects
from zonewatch.kube.objects.well_known import APP_COMPONENT, APP_INSTANCE, APP_NAME

_ECK = "elasticsearch.k8s.elastic.co"
_MIMIR = f"{APP_NAME} in (mimir,enterprise-metrics)"
_SEARCHING = "data,ingest,coordinating-only"
_ROOK = ",".join(f"rook-ceph-{one}" for one in ("osd", "mgr", "mds", "crashcollector", "exporter"))


class Role(NamedTuple):
    name: str
    selector: str
    cluster_labels: tuple[str, ...]
    """They tell one installation in a namespace from another."""
    votes: bool
    """It needs a majority. Otherwise its pods stand in for each other, and one is enough."""


ROLES = (
    Role("Strimzi controllers", "strimzi.io/controller-role=true", ("strimzi.io/cluster",), True),
    Role("Strimzi ZooKeeper", "strimzi.io/component-type=zookeeper", ("strimzi.io/cluster",), True),
    Role("Strimzi brokers", "strimzi.io/component-type=kafka", ("strimzi.io/cluster",), False),
    Role("Rook monitors", "app=rook-ceph-mon,mon_canary!=true", (), True),
    Role("Rook's other daemons", f"app in ({_ROOK})", ("app", "rook_file_system"), False),
    Role("CloudNativePG instances", "cnpg.io/podRole=instance", ("cnpg.io/cluster",), False),
    Role("Mimir and Loki ingesters", "rollout-group=ingester", (APP_INSTANCE,), True),
    Role("Mimir ingesters", f"{_MIMIR},{APP_COMPONENT}=ingester", (APP_INSTANCE,), True),
    Role("Mimir's other parts", f"{_MIMIR},{APP_COMPONENT}", (APP_INSTANCE, APP_COMPONENT), False),
    Role(
        "Mimir's and Loki's other zonal parts",
        "rollout-group",
        (APP_INSTANCE, "rollout-group"),
        False,
    ),
    Role(
        "Elasticsearch masters",
        f"{APP_NAME}=elasticsearch,{APP_COMPONENT}=master",
        (APP_INSTANCE,),
        True,
    ),
    Role(
        "Elasticsearch data",
        f"{APP_NAME}=elasticsearch,{APP_COMPONENT} in ({_SEARCHING})",
        (APP_INSTANCE, APP_COMPONENT),
        False,
    ),
    Role("Elastic's masters", "chart=elasticsearch,app=elasticsearch-master", ("release",), True),
    Role("ECK masters", f"{_ECK}/node-master=true", (f"{_ECK}/cluster-name",), True),
    Role("ECK's other nodes", f"{_ECK}/node-master=false", (f"{_ECK}/cluster-name",), False),
    Role("Vault servers", f"{APP_NAME}=vault,component=server", (APP_INSTANCE,), True),
    Role(
        "CockroachDB",
        f"{APP_NAME}=cockroachdb,{APP_COMPONENT} in (cockroachdb,database)",
        (APP_INSTANCE,),
        True,
    ),
    Role("etcd charts", f"{APP_NAME}=etcd", (APP_INSTANCE,), True),
    Role("etcd-operator", "app=etcd,etcd_cluster", ("etcd_cluster",), True),
)
"""The first that matches counts."""
_SELECTORS = [(role, parse_selector(role.selector)) for role in ROLES]


def role_of(labels: Mapping[str, str]) -> Role | None:
    return next((role for role, selector in _SELECTORS if selects(selector, labels)), None)
