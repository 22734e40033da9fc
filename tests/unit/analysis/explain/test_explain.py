import json

import pytest

from tests.unit.analysis.audit.clusters import (
    REQUIRED,
    ZONE,
    flat,
    node,
    nodes,
    own,
    pods,
    service,
    spread,
    survey,
    thing,
    zonal_volumes,
)
from tests.unit.analysis.audit.commands import answer, call
from zonewatch.analysis.explain.subjects import explain_node, explain_pod, explain_zone
from zonewatch.config.errors import InputError
from zonewatch.detectors.conditions import seconds_of

UNREACHABLE = "node.kubernetes.io/unreachable"
TAINT = {"key": UNREACHABLE, "effect": "NoExecute", "timeAdded": "2026-03-01T10:01:05Z"}
WELL = nodes("a1", "b1")


def lost(name, *taints):
    return node(name, "Unknown", "2026-03-01T10:01:00Z", taints=[TAINT, *taints])


def tolerating(seconds):
    toleration = {"key": UNREACHABLE, "operator": "Exists", "tolerationSeconds": seconds}
    return {"tolerations": [toleration]}


def deleted(made, **metadata):
    for pod in made:
        pod["metadata"] |= {"deletionTimestamp": "2026-03-01T10:06:35Z", **metadata}
        pod["metadata"]["deletionGracePeriodSeconds"] = 30
    return made


def test_each_pods_fate_and_time_follow_its_owner_and_tolerations():
    cluster = survey(
        [*WELL, lost("c1")],
        pods("web", "c1", **tolerating(300)),
        pods("quick", "c1", **tolerating(20)),
        pods("patient", "c1", **tolerating(None)),
        pods("big", "c1", cpu="5"),
        pods("db", "c1", kind="StatefulSet"),
        pods("logs", "c1", kind="DaemonSet", **tolerating(None)),
        pods("debug", "c1", kind=None),
    )
    said = explain_zone(cluster, "c", None)
    assert (said.state, said.fault.at, said.hypothetical) == ("partitioned", "node", False)
    assert {
        one.object[9:-2]: (one.fate, one.evict_at and one.evict_at[11:19]) for one in said.pods
    } == {
        "web": ("moves", "10:06:05"),
        "quick": ("moves", "10:01:25"),
        "patient": ("never moves", None),
        "big": ("nowhere to go", "10:01:05"),
        "db": ("never moves", "10:01:05"),
        "logs": ("never moves", None),
        "debug": ("never moves", "10:01:05"),
    }


def test_before_kubernetes_notices_its_times_come_from_the_lease():
    renewed = {"renewTime": "2026-03-01T10:00:10.000000Z"}
    lease = thing("Lease", "c1", renewed, namespace="kube-node-lease")
    cluster = survey(nodes(), lease, pods("web", "c1", **tolerating(300)), service("web"))
    cluster.picture.nodes["c1"].state = "partitioned"
    said = explain_node(cluster, "c1", seconds_of("2026-03-01T10:00:20Z"))
    assert "marked Unknown at 2026-03-01T10:01:00Z (in 40s)" in said.kubernetes[0]
    assert said.pods[0].evict_at == "2026-03-01T10:06:00Z"
    assert "still sends traffic to 1" in said.services[0].text


def test_a_mostly_lost_small_zone_is_not_evicted():
    cluster = survey(WELL, node("c0"), [lost(f"c{number}") for number in (1, 2, 3)])
    assert "taints no more" in explain_zone(cluster, "c", None).kubernetes[-1]


def test_evidence_is_in_time_order_and_only_about_the_subject():
    def event(name, about, reason, time):
        said = {"involvedObject": {"kind": "Node", "name": about}, "reason": reason}
        return thing("Event", name, None) | said | {"lastTimestamp": f"2026-03-01T{time}Z"}

    events = [
        event("1", "c1", "NodeNotReady", "10:01:02"),
        event("2", "c1", "KernelOops", "10:00:01"),
        event("3", "a1", "Other", "10:00:02"),
    ]
    said = explain_node(survey(WELL, lost("c1"), events), "c1", None)
    assert [one.text for one in said.evidence] == [
        "Event KernelOops",
        "Ready=Unknown",
        "Event NodeNotReady",
        f"tainted {UNREACHABLE}:NoExecute",
    ]


def test_a_crash_is_the_applications_fault_only_on_a_sound_node():
    made = pods("web", "a1", "c1")
    for pod in made:
        container = {"name": "main", "restartCount": 7}
        container["state"] = {"waiting": {"reason": "CrashLoopBackOff"}}
        container["lastState"] = {"terminated": {"exitCode": 137, "reason": "OOMKilled"}}
        pod["status"] = {"phase": "Running", "containerStatuses": [container]}
    cluster = survey(WELL, lost("c1"), made)
    fault = explain_pod(cluster, "web-0", None).fault
    assert fault.at == "application" and "137 (OOMKilled) after 7 restarts" in fault.why
    assert explain_node(cluster, "a1", None).fault.at == "application"
    assert explain_pod(cluster, "shop/web-1", None).fault.at == "node"
    assert explain_node(cluster, "b1", None).fault.at == "none"


def test_volumes_and_services_of_a_lost_node():
    made = pods("db", "c1", "a1", kind="StatefulSet")
    attachments = [
        thing(
            "VolumeAttachment",
            name,
            {"nodeName": place, "source": {"persistentVolumeName": f"pv-{name}"}},
            {"attached": True},
        )
        for name, place in (("db-0", "c1"), ("db-1", "a1"))
    ]
    services = [service("db"), service("web")]
    cluster = survey(
        WELL, lost("c1"), made, zonal_volumes(made), attachments, services, pods("web", "a1")
    )
    said = explain_node(cluster, "c1", None)
    assert [one.object for one in said.volumes] == ["PersistentVolume/pv-db-0"]
    assert [(one.object, one.text[:31]) for one in said.services] == [
        ("Service/shop/db", "lost 1 endpoint, and has 1 left")
    ]
    assert "even then no other node can mount volume pv-db-0" in said.pods[0].why


@pytest.mark.parametrize(
    ("kind", "taints", "safe"),
    [
        ("StatefulSet", [], False),
        ("StatefulSet", [{"key": "node.cloudprovider.kubernetes.io/shutdown"}], False),
        ("StatefulSet", [{"key": "node.kubernetes.io/out-of-service"}], True),
        ("Deployment", [], True),
    ],
)
def test_whether_force_deleting_is_safe(kind, taints, safe):
    cluster = survey(WELL, lost("c1", *taints), deleted(pods("db", "c1", kind=kind)))
    said = explain_pod(cluster, "db-0", None)
    assert said.state == "Terminating" and "kubelet of c1" in said.stuck
    assert said.force_delete.safe is safe


def test_a_claim_or_an_unknown_node_makes_it_unsafe():
    made = deleted(pods("files", "c1"), finalizers=["example.com/backup"])
    said = explain_pod(survey(made, zonal_volumes(made)), "files-0", None)
    assert not said.force_delete.safe and "example.com/backup" in said.stuck
    assert said.fault.at == "unknown"


def test_why_a_pod_is_pending():
    said = explain_pod(survey(WELL, pods("big", None, cpu="9")), "big-0", None)
    assert "has room for 9 cpu" in said.stuck
    assert said.fault.at == "scheduling" and said.force_delete.safe


@pytest.mark.parametrize(("marked", "breaks"), [(2, True), (1, False), (0, False)])
def test_members_whose_removal_at_the_heal_breaks_the_quorum(marked, breaks):
    members = pods("db", "c1", "c2", "a1", kind="StatefulSet")
    deleted(members[:marked])
    [remark] = explain_zone(survey(WELL, lost("c1"), lost("c2"), members), "c", None).quorums
    assert ("the heal would break the quorum" in remark.text) is breaks
    assert ("db-0" in remark.text) is bool(marked)


def test_wrong_and_ambiguous_names():
    twin = pods("web", "a1")
    twin[0]["metadata"]["namespace"] = "test"
    cluster = survey(nodes("alpha-1"), pods("web", "a1"), twin)
    with pytest.raises(InputError, match="did you mean alpha-1"):
        explain_node(cluster, "alpha1", None)
    with pytest.raises(InputError, match="shop/web-0 and test/web-0"):
        explain_pod(cluster, "web-0", None)


def test_the_commands_read_stdin():
    dump = json.dumps(flat([WELL, lost("c1"), deleted(pods("db", "c1", kind="StatefulSet"))]))
    assert "NOT SAFE" in call("explain", "pod", "db-0", "-f", "-", input=dump).stdout
    assert answer("explain", "zone", "c", "-f", "-", input=dump)["state"] == "partitioned"
    status = answer("status", "-f", "-", input=dump)
    assert [(one["name"], one["state"]) for one in status["zones"]] == [
        ("a", "healthy"),
        ("b", "healthy"),
        ("c", "partitioned"),
    ]


def claiming(zone=None, **spec):
    made = pods("web", f"{zone or 'a'}1", **spec)
    volumes = zonal_volumes(made)
    made[0]["spec"]["nodeName"], made[0]["status"] = None, {"phase": "Pending"}
    return made + (volumes if zone else [])


@pytest.mark.parametrize(
    ("cluster", "said"),
    [
        (pods("web", None, **spread("web", topologyKey="rack")), "no node has the label for its"),
        (pods("web", None, nodeSelector={ZONE: "x"}), "no node matches"),
        (pods("web", None, nodeSelector={ZONE: "c"}), "no Ready, uncordoned node matches"),
        (claiming("a", nodeSelector={ZONE: "b"}), "no node that it could otherwise use matches"),
        (claiming(), "claim data-web-0 is not among those read"),
        ([*claiming(), thing("PersistentVolumeClaim", "data-web-0")], "has no volume yet"),
        (pods("web", None, affinity={"podAffinity": {REQUIRED: [own("db")]}}), "its pod affinity"),
        (pods("web", None, schedulingGates=[{"name": "quota"}]), "schedulingGates"),
        (pods("web", None, schedulerName="batch"), "scheduler batch"),
    ],
)
def test_a_reason_for_pending_is_true_of_every_node_and_volume(cluster, said):
    stuck = explain_pod(survey(WELL, node("c1", unschedulable=True), cluster), "web-0", None).stuck
    assert said in stuck and "meets its requests" not in stuck


@pytest.mark.parametrize(
    ("reason", "message", "at"),
    [
        ("Evicted", "The node was low on resource: memory", "node"),
        ("Evicted", 'Usage of EmptyDir volume "tmp" exceeds the limit "1Gi"', "application"),
        ("Terminated", "Pod was terminated in response to imminent node shutdown", "planned"),
    ],
)
def test_a_pod_that_the_kubelet_ended_comes_with_its_words(reason, message, at):
    made = pods("web", "a1")
    made[0]["status"] = {"phase": "Failed", "reason": reason, "message": message}
    said = explain_pod(survey(WELL, made), "web-0", None)
    assert said.fault.at == at and f"{reason}: {message}" in said.fault.why


def test_a_lossy_zone_is_the_networks_fault():
    cluster = survey(nodes())
    zone = cluster.picture.zones["c"]
    zone.state, zone.reason, zone.message = "degraded", "PacketLoss", "20 % loss"
    assert explain_zone(cluster, "c", None).fault.at == "network"
    assert explain_node(cluster, "c1", None).fault.why == "c is degraded: 20 % loss"
    assert explain_node(cluster, "a1", None).fault.at == "none"
