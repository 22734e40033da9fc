"""The drain against the real Eviction API."""

from tests.integration.acting import acting, add_pod, connect_as_admin, pod_names
from tests.servers.drain_cleaner import denying_eviction
from tests.servers.kubelets import NODES
from tests.waiting import soon
from zonewatch.kube.client.eviction import evict
from zonewatch.kube.client.pods import pods_on
from zonewatch.kube.objects.well_known import EVICTABLE_VOLUMES

DRAIN = {"enabled": True, "after": 0}
AT_ONCE = {"terminationGracePeriodSeconds": 0}
DATA = [{"name": "data", "emptyDir": {}}]


def degrade(replica, kubelets, *nodes):
    for node in nodes:
        kubelets.set_condition(node, "KernelDeadlock", "True", "DockerHung")
        replica.judge(node, "degraded", "confirmed", "KernelDeadlock")


async def test_emptydir_data_is_erased_only_with_consent(cluster, kubelets):
    kubelets.add_zones(a=1, b=1)
    add_pod(cluster, "cache", "a-1", volumes=DATA, **AT_ONCE)
    add_pod(
        cluster,
        "disposable",
        "a-1",
        annotations={EVICTABLE_VOLUMES: "data"},
        volumes=DATA,
        **AT_ONCE,
    )
    async with acting(cluster, {"drain": DRAIN}) as replica:
        degrade(replica, kubelets, "a-1")
        await soon(lambda: replica.said("applied", "is set: default/cache"), "the report")
    assert pod_names(cluster) == {"cache"}
    async with acting(cluster, {"drain": DRAIN | {"delete-emptydir-data": True}}) as replica:
        degrade(replica, kubelets, "a-1")
        await soon(lambda: not pod_names(cluster), "the eviction")


async def test_a_denied_eviction_holds_up_no_other_pod_or_node(cluster, kubelets):
    kubelets.add_zones(a=2, b=8)
    for name, node in (("broker", "a-1"), ("later", "a-1"), ("web", "a-2")):
        add_pod(cluster, name, node, **AT_ONCE)
    async with acting(cluster, {"drain": DRAIN}) as replica:
        with denying_eviction(cluster, "broker"):
            degrade(replica, kubelets, "a-1", "a-2")
            await soon(lambda: pod_names(cluster) == {"broker"}, "the other pods to go")
        assert len(replica.said("refused", "it will be rolled")) == 1
        await soon(lambda: not pod_names(cluster), "another try")
    assert cluster.api.get(f"{NODES}/a-1")["spec"]["unschedulable"]


async def test_a_successor_of_the_same_name_is_not_evicted(cluster, kubelets):
    kubelets.add_zones(a=1, b=1)
    add_pod(cluster, "db-0", "a-1", **AT_ONCE)
    async with connect_as_admin(cluster) as kube:
        [old] = await pods_on(kube, "a-1")
        assert (await evict(kube, old)).outcome == "evicted"
        assert (await evict(kube, old)).outcome == "gone"
        add_pod(cluster, "db-0", "b-1", **AT_ONCE)
        assert (await evict(kube, old)).outcome == "gone"
    assert pod_names(cluster) == {"db-0"}
