"""The Go receiver, and the plugin package in a running daemon."""

import json
import shutil
import socket
import subprocess
import sys

from tests.servers.children import spawn
from tests.servers.daemon import Daemon
from tests.servers.programs import REPOSITORY, free_port, program
from tests.servers.receiver import SECRET
from tests.unit.sinks.contract import check_event
from tests.unit.sinks.samples import dispatching, event, publish
from tests.waiting import eventually, soon

EXAMPLES = REPOSITORY / "examples"


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


async def test_the_go_receiver_takes_only_signed_and_new_events(tmp_path):
    binary, output, port = tmp_path / "receiver", tmp_path / "output", free_port()
    subprocess.run([program("go"), "build", "-o", binary, EXAMPLES / "go/receiver.go"], check=True)
    receiver = spawn([binary, f"127.0.0.1:{port}"], output, env={"WEBHOOK_SECRET": SECRET})
    url = f"http://127.0.0.1:{port}/"
    hooks = [{"url": url, "secret": f"an old one\n{SECRET}"}, {"url": url, "secret": "wrong"}]
    stale, cut, healed = event(state="suspect"), event(), event(state="recovered")
    try:
        eventually(lambda: listening(port), "the receiver")
        async with dispatching(webhooks=hooks) as dispatcher:
            publish(dispatcher, [cut, cut, stale, healed])
            await soon(lambda: dispatcher.status()[0].delivered == 4, "the signed events")
            await soon(lambda: "401" in str(dispatcher.status()[1].last_error), "a refusal")
    finally:
        receiver.kill()
        receiver.wait()
    assert output.read_text().splitlines() == ["prod/zone/c partitioned", "prod/zone/c recovered"]


def test_the_plugin_package_is_installed_and_runs(cluster, kubelets, tmp_path, monkeypatch):
    source = shutil.copytree(EXAMPLES / "plugin", tmp_path / "source")
    install = ["install", "-q", "--no-deps", "--no-index", "--no-build-isolation", "--target"]
    subprocess.run([sys.executable, "-m", "pip", *install, tmp_path / "site", source], check=True)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    (file := tmp_path / "written.jsonl").touch()
    settings = {
        "sinks": {"plugins": [{"kind": "file", "options": {"path": str(file)}}]},
        "actions": {"plugins": {"note": {"text": "see the runbook"}}},
    }
    kubelets.lease_seconds = 8
    kubelets.add_zones(a=2, b=2, c=2)

    def note():
        annotations = cluster.api.get("/api/v1/nodes/c-1")["metadata"].get("annotations", {})
        return annotations.get("zonewatch.io/note")

    def written():
        return [json.loads(line) for line in file.read_text().split("\n")[:-1]]

    with Daemon(tmp_path / "daemon", cluster.kubeconfig, settings) as daemon:
        daemon.until_ready()
        kubelets.silence("c")
        cut = daemon.until_event("zone/c", "partitioned")
        eventually(lambda: cut in written(), "the event in the plugin's file")
        assert eventually(note, "the plugin's annotation") == "see the runbook"
    for one in written():
        check_event(one)
