"""Clients that connect and say nothing lock nobody out of the agents' port or the webhook's."""

import contextlib
import socket
import ssl

import pytest

from tests.servers import daemon
from tests.servers.agents import Fleet
from tests.servers.programs import free_port, program
from tests.servers.scene import fetch
from tests.unit.daemon.web.test_idle_clients import closed
from tests.waiting import eventually
from zonewatch.kube.objects.paths import MUTATING_WEBHOOKS

DESCRIPTORS = 256


@pytest.fixture
def fleet(cluster, kubelets, tmp_path, monkeypatch):
    kubelets.add_zones(a=1, b=1)
    cluster.namespace("zonewatch")
    limited = [program("prlimit"), f"--nofile={DESCRIPTORS}", *daemon.COMMAND]
    monkeypatch.setattr(daemon, "COMMAND", limited)
    cluster.api.create(MUTATING_WEBHOOKS, {"metadata": {"name": "flooded"}})
    with Fleet(tmp_path, cluster.kubeconfig) as made:
        yield made
    cluster.api.delete(f"{MUTATING_WEBHOOKS}/flooded")


def test_more_clients_than_descriptors_stop_no_join_and_no_review(fleet):
    admission = {"address": "127.0.0.1", "port": free_port(), "name": "flooded"}
    gate = {"enabled": True, "image": "zonewatch", "admission": admission}
    replica = fleet.replica("a", ha=True, gate=gate)
    replica.until_logged("leading, with")
    ports = [(replica.member.private, replica.member.port), ("127.0.0.1", admission["port"])]
    with contextlib.ExitStack() as stack:
        for address in ports:
            idle = [stack.enter_context(socket.create_connection(address)) for _ in range(300)]
            eventually(lambda idle=idle: closed(idle) >= 300 - DESCRIPTORS / 4, "room")
        fleet.start("a-1", "b-1")
        fleet.until_meshed()
        unchecked = ssl._create_unverified_context()
        assert fetch(admission["port"], "/v1/check", method="POST", context=unchecked)[0] == 400
    assert "Too many open files" not in replica.log
