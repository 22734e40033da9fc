"""The manual's commands for an operator, from the first check to an uninstall that is refused."""

import base64
import contextlib
import json
import urllib.request

from tests.lab import layout
from tests.lab.commands import run
from tests.lab.lab import ZONEWATCH
from tests.lab.stories import _quorum
from tests.servers.children import spawn
from tests.servers.programs import program
from tests.waiting import eventually

OURS = ("--namespace", layout.NAMESPACE)
PAGE = "http://localhost:8081"


def prepare():
    _quorum.ledger()


def play(lab, story):
    _quorum.install_gate(lab, story)
    members = _quorum.Members(lab, story, _quorum.ledger(), "ledger")
    members.until_whole()

    def inside(pod, *arguments):
        return lab.kubectl(*OURS, "exec", pod, "--", "zonewatch", *arguments, check=False)

    doctor = inside("deploy/zonewatch", "doctor")
    content = doctor.returncode == 0 and "ok   sink kafka" in doctor.stdout
    story.check("doctor, in a replica, finds all well", content, doctor.stdout + doctor.stderr)
    side = inside(lab.agents()[0].name, "agent", "--status").stdout
    story.check("an agent tells its side", "whole: reaches a, b, c" in side, side)
    lab.kubectl("wait", "zonehealth/c", "--for=condition=Healthy", "--timeout=60s")

    with _forwarded(lab, "8081", "7947"):
        story.check("port-forward opens the page", "<title>zonewatch" in _get(PAGE))
        zones = [zone["name"] for zone in json.loads(_get(f"{PAGE}/v1/zones"))["zones"]]
        story.check("and its data, without a token", zones == list(layout.ZONES), zones)
        reporters = _record_reports(lab)
        story.check("record takes every agent's reports", reporters == set(layout.NODES), reporters)

    refusal = lab.helm("uninstall", "zonewatch", check=False)
    listed = refusal.returncode and "StatefulSet/default/ledger" in refusal.stdout + refusal.stderr
    story.check("Helm refuses to uninstall, and names the gated workload", listed, refusal.stderr)
    lab.helm("rollback", "zonewatch", "1")
    lab.wait_until_installed()
    killed = lab.kill(lab.pod(members.lonely))
    story.expect("a member still starts", lambda: members.started(members.lonely, killed - 1))

    lab.kubectl("delete", "statefulset/ledger", "--cascade=foreground")
    lab.helm("uninstall", "zonewatch")
    story.expect("without it, the uninstall goes through", lambda: not lab.replicas())


@contextlib.contextmanager
def _forwarded(lab, *ports):
    command = [program("kubectl"), *OURS, "port-forward", "deploy/zonewatch", *ports]
    log = lab.logs_folder / "port-forward.txt"
    with log.open("wb") as output:
        forward = spawn(command, env=lab.environment(), stdout=output, stderr=output)
    try:
        eventually(lambda: f"127.0.0.1:{ports[-1]}" in log.read_text(), "the forwarded ports")
        yield
    finally:
        forward.kill()
        forward.wait()


def _get(url):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(url, timeout=30) as answer:
        return answer.read().decode()


def _record_reports(lab):
    secret = lab.api.get(f"/api/v1/namespaces/{layout.NAMESPACE}/secrets/zonewatch-agent-key")
    key, recording = layout.STATE / "agent-key", layout.STATE / "recording.jsonl"
    key.write_bytes(base64.b64decode(secret["data"]["key"]))
    environment = lab.environment() | {"ZONEWATCH_AGENTS__KEY_FILE": str(key)}
    run(ZONEWATCH, "record", recording, "--for=5s", "--agents=127.0.0.1:7947", env=environment)
    lines = map(json.loads, recording.read_text().splitlines())
    return {line["event"]["node"] for line in lines if line["resource"] == "agents"}
