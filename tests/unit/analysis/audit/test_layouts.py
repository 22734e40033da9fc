"""What operators and charts make: no false finding, and one finding for each cause."""

import pytest

from tests.unit.analysis.audit.clusters import (
    HOST,
    REQUIRED,
    ZONE,
    budget,
    node,
    nodes,
    pods,
    service,
    spread,
    survey,
    thing,
    zonal_volumes,
)
from zonewatch.analysis.audit.report import audit
from zonewatch.analysis.sources.surveying import picture_of, survey_of
from zonewatch.config.actions import TAINT_PREFIXES
from zonewatch.config.errors import InputError
from zonewatch.config.settings import Settings

NAME, PART = "app.kubernetes.io/name", "app.kubernetes.io/component"


def findings(*groups, **options):
    return audit(survey(*groups, **options)).findings


def rules(*groups, **options):
    return [finding.rule for finding in findings(*groups, **options)]


def members(*where, app="db", **more):
    return pods(app, *where, kind="StatefulSet", **spread(app) | more)


def one_each(labels, *where, kind="Deployment"):
    return [pods(f"m{n}", at, kind=kind, labels=labels)[0] for n, at in enumerate(where)]


@pytest.mark.parametrize(
    "labels",
    [
        {"strimzi.io/controller-role": "true", "strimzi.io/component-type": "kafka"},
        {"strimzi.io/component-type": "zookeeper"},
        {"app": "rook-ceph-mon"},
        {"rollout-group": "ingester"},
        {NAME: "mimir", PART: "ingester"},
        {"elasticsearch.k8s.elastic.co/node-master": "true"},
        {NAME: "elasticsearch", PART: "master"},
        {"chart": "elasticsearch", "app": "elasticsearch-master"},
        {NAME: "vault", "component": "server"},
        {NAME: "cockroachdb", PART: "database"},
        {NAME: "etcd"},
        {"app": "etcd", "etcd_cluster": "main"},
    ],
    ids=str,
)
def test_known_voters_are_one_quorum_across_workloads(labels):
    [finding] = findings(nodes(), one_each(labels, "a1", "a2", "b1"))
    assert (finding.rule, finding.zone, finding.assumed) == ("quorum-in-one-zone", "a", False)
    assert not findings(nodes(), one_each(labels, "a1", "c1", "b1"))
    assert not findings(nodes(), one_each(labels, "a1"))


@pytest.mark.parametrize(
    "labels",
    [
        {"strimzi.io/controller-role": "false", "strimzi.io/component-type": "kafka"},
        {"cnpg.io/podRole": "instance"},
        {NAME: "elasticsearch", PART: "data"},
        {"rollout-group": "store-gateway"},
        {NAME: "mimir", PART: "store-gateway"},
        {"elasticsearch.k8s.elastic.co/node-master": "false"},
    ],
    ids=str,
)
def test_pods_known_to_have_no_vote_are_no_quorum(labels):
    assert not findings(nodes(), members("a1", "a2", "b1", labels=labels))


def test_two_installations_in_a_namespace_are_two_quorums():
    def kafka(name, *where):
        labels = {"strimzi.io/controller-role": "true", "strimzi.io/cluster": name}
        return pods(name, *where, kind="StrimziPodSet", labels=labels, **spread(name))

    [finding] = findings(nodes(), kafka("x", "a1", "a2", "b1"), kafka("y", "c1", "b2", "a1"))
    assert finding.object == "StrimziPodSet/shop/x"


@pytest.mark.parametrize("flag", ["tier=mon", "tier in (x, mon),!other", "tier,tier!=x"])
def test_a_selector_joins_workloads(flag):
    cluster = (nodes(), one_each({"tier": "mon"}, "a1", "a2", "b1"), pods("web", "c1"))
    assert not findings(*cluster)
    [finding] = findings(*cluster, quorums=[flag])
    assert finding.zone == "a" and "2 of 3" in finding.message


def test_a_selector_may_pick_some_of_a_workloads_pods():
    made = members("a1", "a2", "b1", "c1", "c2")
    for pod in made[:3]:
        pod["metadata"]["labels"]["votes"] = "yes"
    assert not findings(nodes(), made)
    assert "2 of 3" in findings(nodes(), made, quorums=["votes=yes"])[0].message


@pytest.mark.parametrize(("flag", "said"), [("a=b", "no such"), ("a=(b", "is none of")])
def test_a_wrong_selector_is_refused(flag, said):
    with pytest.raises(InputError, match=said):
        survey(pods("web", "a1"), quorums=[flag])


@pytest.mark.parametrize("kind", ["StatefulSet", "Deployment"])
@pytest.mark.parametrize("name", ["ingest-{}", "{}-ingest", "ingest-zone-{}"])
@pytest.mark.parametrize("pin", ["selector", "affinity", "pool"])
def test_a_copy_in_each_zone_is_sound(kind, name, pin):
    cluster = [node(f"{zone}{n}", labels={"pool": zone}) for zone in "abc" for n in (1, 2, 3)]
    for zone in "abc":
        term = {"matchExpressions": [{"key": ZONE, "operator": "In", "values": [zone]}]}
        rule = {
            "selector": {"nodeSelector": {ZONE: zone}},
            "affinity": {"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [term]}}}},
            "pool": {"nodeSelector": {"pool": zone}},
        }[pin]
        made = pods(name.format(zone), *(f"{zone}{n}" for n in (1, 2, 3)), kind=kind, **rule)
        cluster += [*made, *zonal_volumes(made), service(name.format(zone))]
    report = audit(survey(cluster))
    assert (report.findings, [row.if_lost for row in report.workloads]) == ([], [{}] * 3)


def test_different_applications_kept_to_different_zones_are_not_copies():
    orders = pods("orders", "a1", "a2", nodeSelector={ZONE: "a"})
    users = pods("users", "b1", "b2", nodeSelector={ZONE: "b"})
    assert rules(nodes(), orders, users, service("users")) == ["no-capacity"] * 2


def test_a_primary_has_its_own_service_and_budget():
    made = pods("pg", "a1", "b1", "c1", kind="Cluster", **spread("pg"))
    for pod, role in zip(made, ("primary", "replica", "replica"), strict=True):
        pod["metadata"]["labels"]["role"] = role
    around = []
    for role in ("primary", "replica"):
        picked = {"selector": {"matchLabels": {"role": role}}, "minAvailable": 1}
        around += [thing("PodDisruptionBudget", role, picked)]
        around += [thing("Service", role, {"selector": {"role": role}})]
    assert not findings(nodes(), made, zonal_volumes(made), around)


def test_only_an_operators_single_pod_may_hold_a_drain():
    limit = budget("im", minAvailable=1)
    assert not findings(nodes(), pods("im", "a1", kind="InstanceManager"), limit)
    assert not findings(nodes(), pods("im", "a1", kind="ShareManager"), limit)
    assert rules(nodes(), pods("im", "a1"), limit) == ["budget-blocks-drain"]


def test_an_operators_pod_for_one_node_is_not_meant_to_move():
    pinned = {"nodeSelector": {HOST: "a1"}}
    assert not findings(nodes(), pods("disks", "a1", kind="StorageNode", **pinned))
    assert rules(nodes(), pods("web", "a1", **pinned)) == ["no-capacity"]


def test_a_test_hook_is_no_workload():
    hook = pods("test", None, kind=None, cpu=None, notes={"helm.sh/hook": "test"})
    assert not findings(nodes(), hook, service("test"))


def test_fargate_makes_room_on_demand():
    fargate = {"eks.amazonaws.com/compute-type": "fargate"}
    machines = [node(name, cpu="100m", labels=fargate) for name in ("a1", "b1", "c1")]
    assert not findings(machines, pods("web", "a1", "b1", "c1"))


def test_one_zone_is_one_finding():
    made = pods("web", "a1", "a2")
    cluster = (nodes("a1", "a2"), made, zonal_volumes(made), service("web"), pods("b", "a1", "a2"))
    assert rules(*cluster) == ["too-few-zones"]


def test_no_zone_labels_are_one_finding():
    cluster = (thing("Node", "x"), thing("Node", "y"), pods("web", "x", "y"))
    assert rules(*cluster) == ["zone-label-missing"]


def test_replicas_together_are_one_finding():
    twins = [service("web"), thing("Service", "headless", {"selector": {"app": "web"}})]
    assert rules(nodes(), pods("web", "a1", "a1"), twins) == ["replicas-on-one-node"]
    assert rules(nodes(), pods("web", "a1", "a2"), twins) == ["service-in-one-zone"]
    assert rules(nodes(), pods("web", "a1", "a2")) == ["spread-not-enforced"]


@pytest.mark.parametrize(
    ("rule", "said"),
    [
        ({"labelSelector": {}}, "an empty one"),
        ({"labelSelector": None}, "no labelSelector"),
        ({"maxSkew": 3}, "all 3 replicas"),
        ({"maxSkew": 2}, "lets 2 of 3"),
        ({"labelSelector": {"matchLabels": {"team": "x"}}}, "also counts 4"),
        ({"labelSelector": {"matchLabels": {"team": "x"}}, "matchLabelKeys": ["app"]}, None),
    ],
)
def test_a_hard_spread_that_does_not_spread(rule, said):
    made = members("a1", "b1", "c1", labels={"team": "x"}, **spread("db", **rule))
    others = one_each({"team": "x"}, "a1", "b1", "c1", "c2")
    messages = [one.message for one in findings(nodes(), made, others)]
    assert [said in message for message in messages] == ([True] if said else [])


def test_a_pool_in_two_zones_is_named_and_a_cordon_is_not_taken_for_one():
    pool, cordon = {"pool": "db"}, {"key": "node.kubernetes.io/unschedulable"}
    machines = [node(name, labels=pool) for name in ("a1", "a2", "b1")]
    made = members("a1", "a2", "b1", nodeSelector=pool)
    [finding] = findings(machines, node("c1"), made)
    assert "exist in 2 zones only (a and b)" in finding.message and "spread" not in finding.fix
    [finding] = findings(machines, node("c1", labels=pool, taints=[cordon]), made)
    assert "zones only" not in finding.message and "moving members" in finding.fix


def in_zones(*zones, **spec):
    return [node(f"n{n}", labels={ZONE: zone, HOST: "n"}, **spec) for n, zone in enumerate(zones)]


def test_azures_fault_domains_are_no_zones_and_other_numbers_are():
    made = members("n0", "n1", "n2")
    report = audit(survey(in_zones("0", "westeurope-1", "westeurope-2"), made))
    assert report.zones == ["westeurope-1", "westeurope-2"] and report.workloads[0].if_lost
    assert report.findings[0].severity == "error" and "fault domain" in report.findings[0].message
    assert rules(in_zones("0", "1", "2", providerID="azure:///x"), made) == ["zone-label-missing"]
    assert not findings(in_zones("0", "1", "2"), made)


def test_a_rack_label_on_azure_is_not_taken_for_a_fault_domain():
    racks = [node(f"n{n}", labels={"rack": str(n)}, providerID="azure:///x") for n in range(3)]
    inventory, settings = survey(racks).inventory, Settings(detection={"zone-label": "rack"})
    assert survey_of(inventory, picture_of(inventory, settings), settings).zones == ["0", "1", "2"]


@pytest.mark.parametrize("prefix", TAINT_PREFIXES)
def test_our_taint_keeps_no_workload_to_a_zone(prefix):
    cut = node("b1", taints=[{"key": f"{prefix}partitioned", "effect": "NoSchedule"}])
    surveyed = survey([node("a1"), cut], pods("web", "a1", "a1"))
    assert surveyed.zones_for(surveyed.pods[0]) == ["a", "b"]


def test_what_is_down_now_does_not_survive():
    off = [node(name, "Unknown") for name in ("a1", "b1")]
    report = audit(survey(nodes(), off, members("a1", "b1", "c1"), pods("web", "a1", "b1")))
    assert [row.down_now for row in report.workloads] == [True, True]
    assert report.findings[0].rule == "quorum-down" and "1 of 3" in report.findings[0].message


def test_a_member_on_a_lost_node_counts_for_nothing():
    report = audit(survey(nodes(), node("a1", "Unknown"), members("a1", "b1", "c1")))
    assert [(one.zone, one.fix) for one in report.findings] == [
        ("b", "bring back a1"),
        ("c", "bring back a1"),
    ]
