"""Real agents, a real replica and a real API server, on a network that can be cut."""

import asyncio
import contextlib
import json
import secrets
import signal
import socket
import time

import pytest
from msgspec.structs import replace

from tests.servers.agents import Fleet
from tests.servers.children import spawn
from tests.servers.daemon import COMMAND, environment, zonewatch
from tests.waiting import eventually
from zonewatch.agent.peer_file import load_peers
from zonewatch.agent.protocol.keys import Keyring
from zonewatch.agent.protocol.packets import Kind, Packet, Probe, Statement, unseal
from zonewatch.config.agents import AgentSettings
from zonewatch.daemon.agents import report_feed
from zonewatch.detectors.mesh.peers import node_id

NODES = ("a-1", "b-1", "c-1", "c-2")
BY_AGENTS = ("ProbesFailed", "PacketLoss", "HighLatency")
QUICK = {"stable-for": "1s"}


@pytest.fixture
def fleet(cluster, kubelets, tmp_path):
    kubelets.add_zones(a=1, b=1, c=2)
    with Fleet(tmp_path, cluster.kubeconfig) as made:
        yield made


def meshed(fleet):
    replica = fleet.replica("a", detection=QUICK)
    fleet.start(*NODES)
    fleet.until_meshed()
    return replica


def until_said(replica, subject, state, **cut):
    def fits(event):
        data = event["data"]
        return data["state"] == state and cut.items() <= data.get("cut", {}).items()

    found = eventually(
        lambda: list(filter(fits, replica.events(subject))), f"{subject}: {state} {cut}"
    )
    return found[0]["data"]


def until_heard(fleet, witness, **expected):
    wanted = {node.replace("_", "-"): reachability for node, reachability in expected.items()}
    agent = fleet.agents[witness]
    eventually(lambda: wanted.items() <= agent.hears().items(), f"{witness} to say {wanted}")


def until_reported(fleet, replica, witness, peer, reachability):
    """By the way that `record` takes."""

    async def watch():
        settings = AgentSettings(key_file=fleet.key_file)
        where = f"{replica.member.private}:{replica.member.port}"
        async with (
            asyncio.timeout(90),
            contextlib.aclosing(report_feed.reports(settings, where)) as heard,
        ):
            async for report in heard:
                if report.node == witness and report.peers.get(peer) == reachability:
                    return

    asyncio.run(watch())


def verdicts(replica):
    return [e["subject"] for e in replica.events() if e["data"]["state"] == "partitioned"]


def test_a_cut_is_confirmed_while_leases_renew_and_each_agent_knows_its_side(fleet):
    replica = meshed(fleet)
    fleet.switch.cut("c", "ab")
    assert until_said(replica, "zone/c", "partitioned", kind="full")["confidence"] == "confirmed"
    eventually(lambda: fleet.agents["a-1"].status().side.standing == "majority", "a's side")

    restarted = fleet.agents["c-1"]
    eventually(
        lambda: len(load_peers(restarted.directory, "c-1").verified) == 3, "its peers on disk"
    )
    restarted.kill()
    restarted.start(
        new_address=True, controllers=[], **{"controller-port": fleet.settings["knock-port"]}
    )
    until_heard(fleet, "c-1", a_1="silent", b_1="silent", c_2="answers")
    until_heard(fleet, "c-2", c_1="answers")
    told = zonewatch("agent", "--status", "--state-dir", restarted.directory)
    assert told.stdout.startswith("c-1 in zone c, minority: reaches c; has lost a, b\n")

    fleet.switch.heal()
    until_heard(fleet, "a-1", c_1="answers", c_2="answers")
    replica.until_event("zone/c", "recovered")


def test_a_replica_at_one_end_sees_the_direction_and_the_bridge(fleet):
    replica = meshed(fleet)
    fleet.switch.cut("b", "a", one_way=True)
    until_heard(fleet, "a-1", b_1="silent")
    until_reported(fleet, replica, "b-1", "a-1", "deaf")
    until_said(replica, "zone/b", "partitioned", kind="one-way")
    fleet.switch.cut("a", "b")
    until_reported(fleet, replica, "b-1", "a-1", "silent")
    until_said(replica, "zone/b", "partitioned", kind="partial", bridges=["c"])


def test_an_agent_that_is_paused_killed_or_replaced_is_no_incident(fleet):
    replica = meshed(fleet)
    alone = fleet.agents["b-1"]

    def until_all_report(reachability):
        for witness in ("a-1", "c-1", "c-2"):
            until_reported(fleet, replica, witness, "b-1", reachability)

    alone.process.send_signal(signal.SIGSTOP)
    until_all_report("mute")
    alone.process.send_signal(signal.SIGCONT)
    fleet.until_meshed()
    alone.kill()
    until_all_report("mute")
    alone.start()
    fleet.until_meshed()
    assert alone.stop() == 0
    until_all_report("left")
    alone.start(new_address=True)
    fleet.until_meshed()
    assert not verdicts(replica)
    assert not [event for event in replica.events() if event["data"]["reason"] in BY_AGENTS]


def test_a_node_that_is_gone_is_told_while_its_lease_is_still_fresh(fleet):
    replica = meshed(fleet)
    fleet.switch.cut(["c-2"], "abc")
    told = until_said(replica, "node/c-2", "unreachable")
    assert (told["reason"], told["confidence"]) == ("ProbesFailed", "probable")
    fleet.switch.heal()
    replica.until_event("node/c-2", "recovered")


def test_loss_has_its_direction_and_a_stuttering_agent_causes_none(fleet):
    replica = meshed(fleet)
    starved = fleet.agents["c-1"].process
    for _ in range(16):
        starved.send_signal(signal.SIGSTOP)
        time.sleep(0.4)
        starved.send_signal(signal.SIGCONT)
        time.sleep(0.02)
    fleet.switch.lose("c", "ab", 0.3)
    told = until_said(replica, "zone/c", "degraded")
    assert (told["reason"], told["quality"]["direction"]) == ("PacketLoss", "outbound")
    others = [event["data"] for event in replica.events() if event["subject"] != "zone/c"]
    assert not [data for data in others if data["scope"] == "node" and data["reason"] in BY_AGENTS]


def test_a_key_replaced_in_one_step_reaches_agents_at_different_times(cluster, kubelets, tmp_path):
    kubelets.add_zones(a=1, b=1)
    with Fleet(tmp_path, cluster.kubeconfig, **{"key-overlap": "1h"}) as fleet:
        replica = fleet.replica("a")
        fleet.start("a-1", "b-1")
        late = tmp_path / "late-key"
        late.write_text(fleet.key_file.read_text())
        fleet.agents["b-1"].kill()
        fleet.agents["b-1"].start(**{"key-file": str(late)})
        fleet.until_meshed()

        draft = tmp_path / "draft"
        draft.write_text(secrets.token_hex(32))
        draft.replace(fleet.key_file)
        replica.until_logged("have changed")
        eventually(lambda: "have changed" in fleet.agents["a-1"].log, "the new key to be read")
        fleet.switch.passed.clear()
        eventually(lambda: len(fleet.switch.passed) > 12, "more probes")
        fleet.until_meshed()
        assert [agent.status().dropped["forged"] for agent in fleet.agents.values()] == [0, 0]


def test_bad_packets_are_counted_and_no_reply_outgrows_its_request(fleet):
    replica = fleet.replica("a")
    fleet.start("a-1", "b-1")
    fleet.until_meshed()
    agent, keys = fleet.agents["a-1"], Keyring(fleet.key_file, 0)

    def a_probe():
        passed = list(fleet.switch.passed)
        return [data for one, other, data in passed if (one.name, other.name) == ("b-1", "a-1")]

    overheard = eventually(a_probe, "a probe")[0]
    ping = Packet(Kind.PING, 7, node_id("a-1"), 7, 1, Probe(0, 0).pack())
    report = Packet(Kind.REPORT, 7, 0, 7, 1, Statement([]).pack())
    bad = {
        "forged": ping.seal(b"another key"),
        "replayed": overheard,
        "oversized": replace(ping, body=bytes(5000)).seal(keys.signing),
        "garbled": b"GET / HTTP/1.1\r\n\r\n",
    }
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as sender:
        sender.settimeout(90)
        for why, data in bad.items():
            before = agent.status().dropped[why]
            sender.sendto(data, (agent.member.private, agent.member.port))
            eventually(lambda w=why, n=before: agent.status().dropped[w] > n, f"a {why} packet")
        newer = replace(ping, stamp=2, body=ping.body + b"a later version's field")
        for request, version, member, kind in (
            (ping, 1, agent.member, Kind.PONG),
            (newer, 9, agent.member, Kind.PONG),
            (report, 1, replica.member, Kind.RECEIPT),
        ):
            data = request.seal(keys.signing, version)
            sender.sendto(data, (member.private, member.port))
            reply = sender.recv(65536)
            assert unseal(reply, keys)[0].kind == kind
            assert len(reply) <= len(data)


def test_a_firewall_on_day_one_is_unverified_and_a_deaf_leader_yields(fleet, cluster):
    def leader():
        lease = cluster.api.find(
            "/apis/coordination.k8s.io/v1/namespaces/zonewatch/leases/zonewatch"
        )
        return lease and lease["spec"].get("holderIdentity")

    def advice():
        flags = ("--local", "--config", first.config, "--kubeconfig", cluster.kubeconfig)
        checks = json.loads(zonewatch("doctor", *flags, "-o", "json").stdout)["checks"]
        return [check["fix"] for check in checks if "between zones a and b" in check["message"]]

    fleet.switch.cut("a", "b")
    first = fleet.replica("c", ha=True)
    eventually(lambda: leader() == "replica-c", "the first replica to lead")
    fleet.replica("a", ha=True)
    fleet.start(*NODES)
    until_heard(fleet, "a-1", b_1="never")
    assert f"UDP ports {fleet.settings['probe-port']}" in eventually(advice, "doctor's advice")[0]

    fleet.switch.heal()
    fleet.until_meshed()
    fleet.switch.cut("c", "ab")
    eventually(lambda: leader() == "replica-a", "the replica that hears more to lead")
    until_said(fleet.replicas["a"], "zone/c", "partitioned", kind="full")


def test_a_recording_carries_the_reports_and_replays_to_the_same_verdict(fleet, cluster, tmp_path):
    def times_of(node, said):
        whole_lines = file.read_text().split("\n")[:-1] if file.exists() else []
        lines = [line for line in map(json.loads, whole_lines) if line["resource"] == "agents"]
        ours = [line for line in lines if line["event"]["node"] == node]
        return [
            line["t"]
            for line in ours
            if set(map(line["event"]["peers"].get, ("c-1", "c-2"))) == {said}
        ]

    def both_said_for_a_while(said):
        spans = [times_of(node, said) for node in ("a-1", "b-1")]
        return all(spans) and min(span[-1] for span in spans) - max(span[0] for span in spans) > 3

    replica, file = meshed(fleet), tmp_path / "cut.jsonl"
    flags = ["--config", replica.config, "--kubeconfig", cluster.kubeconfig]
    flags += ["--agents", f"{replica.member.private}:{replica.member.port}"]
    recorder = spawn([*COMMAND, "record", file, *flags], tmp_path / "log", env=environment())
    try:
        eventually(lambda: times_of("a-1", "answers"), "reports in the recording")
        fleet.switch.cut("c", "ab")
        eventually(lambda: both_said_for_a_while("silent"), "the cut in the recording")
    finally:
        recorder.terminate()
        recorder.wait()
    replayed = map(json.loads, zonewatch("replay", file, "-o", "jsonl").stdout.splitlines())
    told = {(one["subject"], one["data"]["state"], one["data"]["confidence"]) for one in replayed}
    assert ("zone/c", "partitioned", "confirmed") in told
