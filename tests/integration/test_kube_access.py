"""The watch loop and credentials, against the real API server."""

import asyncio
import contextlib
import json
import sys

import pytest

from tests.servers.daemon import zonewatch
from tests.servers.relay import Relay
from tests.waiting import soon
from zonewatch.common.tasks import run_together
from zonewatch.config.cluster import KubernetesSettings
from zonewatch.config.settings import Settings
from zonewatch.daemon.core.api_servers import leave_troubled_servers
from zonewatch.daemon.core.clock import Clock
from zonewatch.daemon.core.view import ClusterView
from zonewatch.detectors.mesh_observation import Cut, MeshObservation
from zonewatch.kube.client.api import connect
from zonewatch.kube.client.errors import ApiError
from zonewatch.kube.client.informer import Informer
from zonewatch.kube.objects.nodes import Node

NODES = "/api/v1/nodes"
READ_NODES = [{"apiGroups": [""], "resources": ["nodes"], "verbs": ["list", "watch"]}]


@contextlib.asynccontextmanager
async def informed(kubeconfig, **settings):
    async with connect(KubernetesSettings(kubeconfig=kubeconfig, **settings), retry=False) as kube:
        informer = Informer(kube, NODES, Node)
        running = asyncio.create_task(informer.run())
        try:
            await soon(lambda: informer.watched, "the watch to open")
            yield kube, informer
        finally:
            running.cancel()
            await asyncio.gather(running, return_exceptions=True)


async def test_a_long_list_comes_in_pages(cluster, kubelets):
    kubelets.add_zones(a=5)
    async with connect(KubernetesSettings(kubeconfig=cluster.kubeconfig)) as kube:
        assert [len(page) async for page in kube.pages(NODES, Node, limit=2)] == [2, 2, 1]


async def test_a_silent_server_is_left_as_soon_as_agents_see_a_cut(cluster):
    view = ClusterView(Settings(), Clock())
    view.picture.mesh = MeshObservation(cut=Cut("full", (), (), frozenset("c")))
    with Relay(cluster.port) as relay:
        kubeconfig = cluster.kubeconfig_for(cluster.admin_token, server=relay.url)
        settings = KubernetesSettings(kubeconfig=kubeconfig, servers=(cluster.url,))
        async with connect(settings, retry=False) as kube:
            relay.silence()
            moved = soon(lambda: kube.server == cluster.url, "the other server")
            await run_together(leave_troubled_servers(kube, view), moved, first=True)


async def test_a_silent_server_is_left_for_a_live_one(cluster, kubelets):
    with Relay(cluster.port) as relay:
        kubeconfig = cluster.kubeconfig_for(cluster.admin_token, server=relay.url)
        async with informed(kubeconfig, servers=[cluster.url]) as (kube, informer):
            relay.silence()
            hanging = asyncio.create_task(kube.get(NODES, timeout=600))
            kubelets.add("unseen", "a")
            await soon(kube.find_live_server, "another server")
            await soon(lambda: ("", "unseen") in informer.objects, "the watch to resume")
            assert kube.server == cluster.url
            with pytest.raises(ApiError) as broken_off:
                await hanging
            assert broken_off.value.status == 0


def test_a_command_gets_past_a_dead_server_behind_the_shared_address(cluster, kubelets):
    kubelets.add_zones(a=1)
    with Relay(cluster.port, dead_ends=1) as relay:
        kubeconfig = cluster.kubeconfig_for(cluster.admin_token, server=relay.url)
        done = zonewatch("release", "--all", "--kubeconfig", kubeconfig)
    assert (done.returncode, relay.dead_ends) == (0, 0), done.stderr
    assert "no answer in time; trying again" in done.stderr


async def test_a_write_is_repeated_only_if_it_was_never_sent(cluster):
    maps = "/api/v1/namespaces/zonewatch/configmaps"
    with Relay(cluster.port, dead_ends=1) as relay:
        kubeconfig = cluster.kubeconfig_for(cluster.admin_token, server=relay.url)
        async with connect(KubernetesSettings(kubeconfig=kubeconfig)) as kube:
            await kube.create(maps, {"metadata": {"name": "unsent"}}, timeout=90)
            assert relay.dead_ends == 0

            relay.silence()
            relay.dead_ends = 1
            with pytest.raises(ApiError, match="no answer in time"):
                await kube.create(maps, {"metadata": {"name": "sent"}}, timeout=0.5, dryRun="All")
            assert relay.dead_ends == 1


async def test_without_retries_the_first_dead_end_is_the_answer(cluster):
    with Relay(cluster.port, dead_ends=2) as relay:
        kubeconfig = cluster.kubeconfig_for(cluster.admin_token, server=relay.url)
        async with connect(KubernetesSettings(kubeconfig=kubeconfig), retry=False) as kube:
            with pytest.raises(ApiError, match="no answer in time"):
                await kube.get(NODES)
        assert relay.dead_ends == 1


async def test_moving_to_another_server_fails_requests_cleanly_at_any_stage(cluster):
    async with connect(KubernetesSettings(kubeconfig=cluster.kubeconfig)) as kube:
        moving = asyncio.create_task(soon(kube.find_live_server, "a live server"))
        requests = []
        while not moving.done():
            if sum(not request.done() for request in requests) < 20:
                requests.append(asyncio.create_task(kube.get(NODES)))
            await asyncio.sleep(0)
        outcomes = await asyncio.gather(*requests, return_exceptions=True)
        assert {type(outcome) for outcome in outcomes} <= {dict, ApiError}
        assert (await kube.get(NODES, timeout=90))["kind"] == "NodeList"


async def test_an_exec_plugin_is_asked_again_when_its_token_is_refused(cluster, tmp_path):
    token_file = tmp_path / "token"
    version = "client.authentication.k8s.io/v1"

    def issue(token):
        status = {"token": token, "expirationTimestamp": "2999-01-01T00:00:00Z"}
        credential = {"apiVersion": version, "kind": "ExecCredential", "status": status}
        token_file.write_text(json.dumps(credential))

    issue("expired")
    script = f"print(open({str(token_file)!r}).read())"
    plugin = {"apiVersion": version, "command": sys.executable, "args": ["-c", script]}
    kubeconfig = cluster.kubeconfig_for(user={"exec": plugin})
    async with connect(KubernetesSettings(kubeconfig=kubeconfig)) as kube:
        informer = Informer(kube, NODES, Node)
        running = asyncio.create_task(informer.run())
        await soon(lambda: informer.last_error and informer.last_error.status == 401, "a refusal")
        issue(cluster.token("reader", rules=READ_NODES))
        await soon(lambda: informer.watched, "the watch to open with the new token")
        running.cancel()
        await asyncio.gather(running, return_exceptions=True)


def test_run_names_a_missing_permission(cluster, tmp_path):
    rules = [{"apiGroups": [""], "resources": ["nodes", "events"], "verbs": ["list", "watch"]}]
    token = cluster.token("no-leases", rules=rules)
    done = zonewatch("run", "--kubeconfig", cluster.kubeconfig_for(token), "--state-dir", tmp_path)
    assert done.returncode == 1
    assert "zonewatch: missing permission to list leases.coordination.k8s.io" in done.stderr
    assert token not in done.stderr
