"""What the last release stored opens whole. That release wrote the files in `stored/`."""

import gzip
import json
import shutil
from contextlib import closing
from pathlib import Path

import msgspec

from tests.servers.programs import free_port
from tests.servers.receiver import Receiver
from tests.servers.wrapper import Container
from tests.unit.actions.pictures import World
from tests.unit.sinks.samples import dispatching
from zonewatch.agent import peer_file
from zonewatch.agent.gate import view_cache
from zonewatch.cli.recordings.reader import read_recording
from zonewatch.config.settings import Settings
from zonewatch.daemon.actions.fence_record import FenceRecord
from zonewatch.daemon.actions.pause import pause_reason
from zonewatch.daemon.app import App
from zonewatch.daemon.ha import journal_format
from zonewatch.detectors.events import events_of
from zonewatch.detectors.open_transitions import OpenTransitions
from zonewatch.gate.records import Record
from zonewatch.kube.objects.nodes import Node
from zonewatch.sinks.outbox.outbox import Outbox

STORED = Path(__file__).with_name("stored")


def stored(name):
    return json.loads((STORED / name).read_text())


def holds_all_of(read, written):
    """Whether nothing that was written is lost. What is read may have more fields."""
    if isinstance(written, dict):
        return all(key in read and holds_all_of(read[key], one) for key, one in written.items())
    if isinstance(written, list):
        return len(read) == len(written) and all(map(holds_all_of, read, written))
    return read == written


def as_json(value):
    return json.loads(msgspec.json.encode(value))


async def test_the_outbox_keeps_its_backlog_what_was_set_aside_and_what_is_open(tmp_path):
    outbox = gzip.decompress((STORED / "outbox.sqlite.gz").read_bytes())
    (tmp_path / "outbox.sqlite").write_bytes(outbox)
    refused, *waiting = map(json.loads, stored("events.json"))
    with Receiver() as receiver:
        hook = {"name": "hook", "url": receiver.url}
        async with dispatching(tmp_path, webhooks=[hook]) as dispatcher:
            assert await dispatcher.drain(30)
            assert sorted(receiver.events, key=str) == sorted(waiting, key=str)
            assert dispatcher.resend("hook") == 1
            assert await dispatcher.drain(30)
            assert receiver.events[-1] == refused
    settings = Settings(cluster="prod")
    with closing(Outbox(tmp_path, settings.sinks.outbox)) as outbox:
        still_open = App(settings, outbox).leadership.open_events()
    assert [event.body.decode() for event in still_open] == stored("events.json")


def test_the_journal_gives_the_same_events_byte_for_byte():
    contents = journal_format.unpack(
        msgspec.convert(stored("journal.json"), journal_format.JournalConfigMap)
    )
    still_open = OpenTransitions(contents.open, contents.sequence).open_events("prod")
    assert [event.body.decode() for event in still_open] == stored("events.json")
    [pending] = contents.pending
    assert [one.body.decode() for one in events_of(pending, "prod")] == stored("events.json")[1:]


def test_a_recording_gives_every_line():
    lines = [json.loads(line) for line in (STORED / "recording.jsonl").read_text().splitlines()]
    entries = list(read_recording(STORED / "recording.jsonl"))
    assert [entry[:2] for entry in entries] == [(one["t"], one["resource"]) for one in lines]
    assert entries[-1][2].peers == {"b-1": "silent"}


def test_marks_on_a_node_are_kept_while_wanted_and_then_lifted():
    world = World({"taint": {"enabled": True}, "label": {"enabled": True}})
    world.picture.nodes["c-1"].node = msgspec.convert(stored("node.json"), Node)
    world.judge("c", "partitioned")
    world.settle()
    assert world.taints("c-1") == {"zonewatch.io/partitioned:NoSchedule"}
    world.judge("c", "healthy")
    world.settle()
    metadata = world.node("c-1").metadata
    assert not (world.taints("c-1") or metadata.labels or metadata.annotations)


async def test_the_record_of_fences():
    class Api:
        async def find(self, path, *_, **__):
            return stored("fences.json") | {"metadata": {"resourceVersion": "1"}}

    fences = await FenceRecord(Api(), "zonewatch").read()
    written = json.loads(stored("fences.json")["data"]["fences.json"])["fences"]
    assert holds_all_of(as_json(list(fences.values())), written)


def test_a_pause():
    reason = pause_reason(stored("pause.json"), now=0)
    assert reason == "actions are paused until 2100-01-01T00:00:00Z: a migration"


def test_a_quorum():
    written = stored("quorum.json")["spec"]
    del written["version"]
    assert holds_all_of(as_json(msgspec.convert(stored("quorum.json"), Record).spec), written)


def test_an_agents_peers_and_views(tmp_path, monkeypatch):
    assert holds_all_of(as_json(peer_file.load_peers(STORED, "a-1")), stored("peers.json"))
    (boot := tmp_path / "boot_id").write_text(stored("gate.json")["boot"])
    monkeypatch.setattr(view_cache, "_BOOT_ID", boot)
    shutil.copy(STORED / "gate.json", tmp_path)
    assert holds_all_of(as_json(view_cache.ViewCache(tmp_path).update), stored("gate.json")["news"])


def test_a_latch_still_holds(tmp_path):
    shutil.copy(STORED / "latch.json", tmp_path)
    no_agent = "127.0.0.1", free_port()
    member = Container(tmp_path, no_agent, "shop", "db", "1", "--exit-codes=42", "--port=5432")
    try:
        assert not member.start().until("exit code 42").started
    finally:
        member.kill()
