"""What sinks and the history get when the leader, and its disk, are replaced."""

import asyncio
import contextlib
import time

import pytest

from tests.servers.daemon import zonewatch
from tests.servers.definitions import define_resources
from tests.servers.receiver import Receiver
from tests.unit.examples import said
from tests.waiting import soon
from zonewatch.config.settings import Settings
from zonewatch.daemon import app as application
from zonewatch.daemon.core.subjects import NEXT_BLINDNESS
from zonewatch.daemon.ha import replica_lease
from zonewatch.daemon.history import history
from zonewatch.daemon.history.stored import PATH
from zonewatch.kube.client import leases
from zonewatch.kube.client.api import connect
from zonewatch.sinks.outbox.outbox import Outbox


@pytest.fixture
def receivers():
    with Receiver() as first, Receiver() as second, Receiver() as third:
        yield first, second, third


@pytest.fixture
def leader(cluster, kubelets, monkeypatch):
    define_resources(cluster)
    kubelets.add_zones(a=1, b=1)
    monkeypatch.setattr(application, "_DRAIN", 0.1)
    monkeypatch.setattr(application, "freeze_what_is_loaded", lambda: None)

    @contextlib.asynccontextmanager
    async def lead(**webhooks):
        sinks = {"stdout": {"enabled": False}, "retry": {"longest": "200ms"}}
        sinks["webhooks"] = [{"name": name} | hook for name, hook in webhooks.items()]
        ha = {"enabled": True, "identity": f"r{time.monotonic_ns()}"}
        way = {"kubeconfig": cluster.kubeconfig}
        settings = Settings.model_validate({"ha": ha, "sinks": sinks, "kubernetes": way})
        async with connect(settings.kubernetes, retry=False) as kube:
            with contextlib.closing(Outbox(None, settings.sinks.outbox)) as outbox:
                app, stop = application.App(settings, outbox, kube), asyncio.Event()
                running = asyncio.create_task(app.run(until=stop.wait))
                try:
                    await soon(lambda: app.leadership.leading, "the lead")
                    yield app
                finally:
                    stop.set()
                    await running

    return lead


def hook(receiver, **more):
    return {"url": receiver.url} | more


def states(receiver):
    return [one["data"]["state"] for one in receiver.events]


async def announce(app, state, *sinks):
    """About a workload, which the detector leaves alone. Returns once these sinks have it."""
    last, now = app.dispatcher.outbox.last, time.time()
    app.leadership.announce(said("workload/db", state, time=now, since=now))
    await soon(lambda: app.dispatcher.outbox.last > last, "the journal")
    await caught_up(app, *sinks)


async def caught_up(app, *sinks):
    await soon(lambda: not any(app.dispatcher.status_of(one).backlog for one in sinks), "delivery")


async def test_a_dead_sink_makes_no_other_repeat_and_gets_all_under_a_new_name(
    leader, receivers, cluster
):
    slack, plain, dead = receivers
    dead.stop()
    working = {"slack": hook(slack, format="slack"), "plain": hook(plain)}
    async with leader(**working, dead=hook(dead)) as app:
        await announce(app, "held", *working)
        app.bus.report("hold", "applied", "workload/db", "kept out")
    async with leader(**working, dead=hook(dead)) as app:
        app.bus.report("hold", "lifted", "workload/db", "let back", "i1")
        await asyncio.sleep(0.002)  # Within one millisecond, a report puts the verdict first.
        await announce(app, "released", *working)
    dead.start()
    async with leader(**working, renamed=hook(dead)) as app:
        await caught_up(app, "renamed", *working)
        await soon(lambda: app.history.find("i1") and app.history.find("i1").actions, "history")
        assert not app.dispatcher.outbox.cursors.dropped
    assert [one["text"].split()[0] for one in slack.events] == ["*[WARNING]", "*[RESOLVED]"]
    assert states(plain) == states(dead) == ["held", "released"]

    table = cluster.kubectl("get", "zoneincidents").stdout.splitlines()
    assert table[0].split() == ["NAME", "WHAT", "SEVERITY", "OPEN", "BEGAN", "LASTED"]
    assert table[1].split()[:6] == ["i1", "Workload", "db", "held", "warning", "false"]
    report = zonewatch("incidents", "i1", "-o", "markdown", "--kubeconfig", cluster.kubeconfig)
    steps = ["db is held", "Hold: kept out", "Hold undone: let back", "db was released"]
    assert sorted(steps, key=report.stdout.index) == steps


async def test_what_was_set_aside_outlives_its_replica_and_a_removal_is_told(leader, receivers):
    picky, dead, _ = receivers
    picky.answer = lambda request: 400
    dead.stop()
    async with leader(picky=hook(picky), dead=hook(dead)) as app:
        await announce(app, "released", "picky")
    picky.answer = lambda request: 204
    async with leader(picky=hook(picky)) as app:
        [told] = await soon(lambda: picky.events, "the event about the drop")
        assert told["data"]["evidence"] == [
            {"source": "outbox", "cause": "SinkRemoved", "dropped": 1}
        ]
        assert app.dispatcher.resend("picky") == 1
        await caught_up(app, "picky")
    assert states(picky) == ["removed", "released"]


async def test_the_journal_refills_an_outbox_that_turns_out_corrupt(leader, receivers):
    plain, dead, _ = receivers
    dead.stop()
    async with leader(plain=hook(plain), dead=hook(dead)) as app:
        await announce(app, "held", "plain")
        with app.dispatcher.outbox._database as database:
            database.execute("UPDATE events SET event = x'c1'")
        await soon(lambda: "removed" in states(plain), "the event about the corruption")
        dead.start()
        await soon(lambda: "held" in states(dead), "what the old outbox held")


async def test_the_leader_ends_the_blindness_of_a_replica_that_is_gone(
    leader, receivers, cluster, monkeypatch
):
    monkeypatch.setattr(replica_lease, "_FORGET_AFTER", 1.5)
    note = {replica_lease.NOTE_PREFIX + NEXT_BLINDNESS: "its-id"}
    lease = leases.renewed(replica_lease.lease_name("lost"), "lost", 10, note)
    cluster.api.create(leases.collection("zonewatch"), lease)
    async with leader(plain=hook(receivers[0])):
        [told] = await soon(lambda: receivers[0].events, "the end")
    assert told["subject"] == "cluster/default/lost"
    assert (told["data"]["state"], told["data"]["incident"]) == ("removed", "its-id")


async def test_only_the_latest_incidents_stay_in_the_cluster(leader, cluster, monkeypatch):
    monkeypatch.setattr(history, "MOST_INCIDENTS", 2)

    def stored():
        return {one["spec"]["id"] for one in cluster.api.items(PATH)}

    async with leader() as app:
        for number in range(4):
            when = {"time": 1_800_000_000.0 + number, "incident": f"No. {number}"}
            app.leadership.announce(said("workload/db", "released", **when))
            await soon(lambda: when["incident"] in stored(), "the resource")  # noqa: B023
        await soon(lambda: stored() == {"No. 2", "No. 3"}, "the oldest to go")
