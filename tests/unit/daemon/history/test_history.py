"""An incident's record, its story, and where it is kept outside a cluster."""

import json
import random
from contextlib import closing

import msgspec
import pytest

from tests.servers.daemon import zonewatch
from tests.servers.scene import Scene, fetch
from tests.unit.examples import said
from zonewatch.config.settings import Settings
from zonewatch.daemon.app import App
from zonewatch.daemon.history.archive import DirectoryArchive
from zonewatch.daemon.history.history import MOST_INCIDENTS
from zonewatch.sinks.incidents import words
from zonewatch.sinks.outbox.outbox import Outbox

SETTINGS = Settings.model_validate({"sinks": {"stdout": {"enabled": False}}})


@pytest.fixture
def new_app():
    with closing(Outbox(None, SETTINGS.sinks.outbox)) as outbox:
        yield lambda: App(SETTINGS, outbox)


def test_a_cut_with_agents_is_one_story_with_its_taint_and_the_lifting():
    with Scene({"a": 3, "b": 3, "c": 3}, {"agents": {"enabled": True}}) as scene:
        scene.cut = {pair for other in "ab" for pair in ((other, "c"), ("c", other))}
        scene.play(10)
        [cut] = scene.get("/v1/incidents")["incidents"]
        assert (cut["title"], cut["open"], cut["ended"]) == ("Zone c partitioned", True, None)
        scene.call(scene.app.bus.report, "taint", "applied", "zone/c", "set it", cut["id"])
        scene.cut = set()
        scene.play(60)
        scene.call(scene.app.bus.report, "taint", "lifted", "zone/c", "lifted it")
        assert scene.get("/v1/actions")["actions"][0]["incident"] == cut["id"]
        assert scene.get("/v1/incidents")["total"] == 1
        told = scene.get(f"/v1/incidents/{cut['id']}")
        assert fetch(scene.port, "/v1/incidents/unknown")[0] == 404
    assert (told["open"], told["nodes"]) == (False, ["c-0", "c-1", "c-2"])
    lines = [line["text"] for line in told["story"] if not line["text"].startswith("Links")]
    assert [text.partition(":")[0] for text in lines] == [
        "The first sign of it.",
        "Zone c is partitioned (confirmed)",
        "Taint",
        "Zone c is recovering",
        "Zone c has recovered",
        "Taint undone",
    ]
    assert len(told["story"]) == len(lines) + 3
    assert "probes from a to c fail" in str([line["evidence"] for line in told["story"]])
    assert list(told["confidence"]) == ["confirmed"]


def test_a_relapse_keeps_its_incident_across_a_change_of_leader():
    with Scene({"a": 3, "b": 3, "c": 3}, {"agents": {"enabled": True}}) as scene:
        scene.announce("c", incident="the-former-leaders")
        scene.announce("c", "recovered", previous="recovering", incident="the-former-leaders")
        scene.call(scene.app.controller.take_over, [])
        scene.cut = {pair for other in "ab" for pair in ((other, "c"), ("c", other))}
        scene.play(10)
        [incident] = scene.get("/v1/incidents")["incidents"]
    assert (incident["id"], incident["open"]) == ("the-former-leaders", True)


def test_pages_reach_every_incident_once():
    with Scene({"a": 1, "b": 1}) as scene:
        for number in range(60):
            scene.announce(f"z{number}", "partitioned" if number % 2 else "recovered")
        seen, after = [], ""
        while after is not None:
            page = scene.get(f"/v1/incidents?limit=25&after={after}")
            seen, after = seen + page["incidents"], page["next"]
    assert len({one["id"] for one in seen}) == len(seen) == 60
    assert [one["open"] for one in seen] == [True] * 30 + [False] * 30


async def test_a_flood_stays_small_and_keeps_what_matters(new_app):
    app, nodes = new_app(), tuple(f"{'n' * 240}{number}" for number in range(5000))
    evidence = tuple({"source": "leases", "text": "x" * size} for size in (350,) * 20 + (9000,))
    large = {"nodes": nodes, "evidence": evidence, "message": "m" * 9000}
    app.leadership.announce(said("zone/c", "partitioned", **large))
    for number in range(300):
        app.leadership.announce(said(f"node/n{number}", "unreachable", **large | {"nodes": ()}))
        app.bus.report("fence", "applied", f"node/n{number}", "m" * 9000, "i1")
        app.leadership.announce(said(f"node/x{number}", "recovered", incident=f"x{number}"))
    app.leadership.announce(said("zone/c", "recovered"))
    incident = app.history.find("i1")
    assert len(msgspec.json.encode(incident)) < 400_000
    assert [one.state for one in incident.timeline if one.scope == "zone"] == [
        "partitioned",
        "recovered",
    ]
    assert len(app.history.kept()) == MOST_INCIDENTS + 1


async def test_merging_in_any_order_and_twice_gives_the_same_record(new_app):
    first, versions = new_app(), []
    for state in ("partitioned", "recovering", "partitioned", "recovering", "recovered"):
        first.leadership.announce(said("zone/c", state))
        first.bus.report("taint", "applied", "zone/c", f"while {state}")
        versions.append(first.history.find("i1"))
    second = new_app()
    for version in random.Random(1).sample(versions * 2, 10):
        second.history.merge(version)
    assert second.history.find("i1") == versions[-1]


async def test_the_state_directory_keeps_it_for_the_command_and_the_next_run(new_app, tmp_path):
    app = new_app()
    archive = DirectoryArchive(app.history, tmp_path)
    message = "a | b <script> \x1b[2J"
    app.leadership.announce(said("zone/c", "partitioned", message=message, nodes=("c-1",)))
    app.leadership.announce(said("zone/c", "recovered", time=1_800_000_124.0))
    await archive.flush()
    (tmp_path / "incidents/edited.json").write_text('{"id": 1}')

    again = new_app()
    DirectoryArchive(again.history, tmp_path)
    assert again.history.kept() == app.history.kept()

    def run(*arguments):
        return zonewatch("incidents", "--state-dir", tmp_path, *arguments)

    assert "i1  2027-01-15 07:59:50 UTC  2 min 14 s  Zone c partitioned" in run().stdout
    report = run("i", "-o", "markdown").stdout
    assert report.startswith("# Zone c partitioned\n") and "- **Nodes:** c-1" in report
    assert r"a \| b \<script> \\x1b\[2J" in report
    assert json.loads(run("i1", "-o", "json").stdout)["story"][-1]["afterSeconds"] == 134
    assert "there is no incident 'x'" in run("x").stderr


@pytest.mark.parametrize(
    ("seconds", "text"),
    [(1.24, "1.2 s"), (59.97, "1 min 0 s"), (3599.9, "1 h 0 min"), (90000, "1 d 1 h")],
)
def test_durations(seconds, text):
    assert words.duration(seconds) == text


def test_evidence_of_loss_of_unwell_nodes_and_of_maintenance_is_put_in_words():
    evidence = [
        {"source": "probes", "witnesses": 9, "direction": "both", "loss": 0.2, "usualLoss": 0.0},
        {"source": "nodes", "unreachable": 2, "degraded": 3, "nodes": 8},
        {"source": "mark", "kind": "taint", "key": "karpenter.sh/disrupted"},
    ]
    assert words.all_evidence(evidence) == [
        "measured by 9 agents",
        "of 8 nodes, 2 are unreachable and 3 degraded",
        "it has the taint karpenter.sh/disrupted",
    ]
