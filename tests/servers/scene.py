"""A real replica with its web server and telemetry, on a made-up cluster and a clock that waits."""

import asyncio
import functools
import http.client
import json
import threading
import time
from contextlib import closing, suppress

from tests.servers.programs import free_port
from tests.simulation.reports import reports
from tests.waiting import eventually
from zonewatch.cli.demo.player import PlaybackClock
from zonewatch.config.loading import settings_from_text
from zonewatch.daemon.app import App
from zonewatch.detectors.transitions import Transition
from zonewatch.kube.objects.frames import (
    LIST_END,
    Added,
    Bookmark,
    Modified,
    Position,
    PositionMeta,
)
from zonewatch.kube.objects.leases import Lease, LeaseMeta, LeaseSpec
from zonewatch.kube.objects.meta import Condition, Meta
from zonewatch.kube.objects.nodes import Node, NodeStatus
from zonewatch.sinks.outbox.outbox import Outbox

STEPS_A_RENEWAL = 20


def on_the_loop(method):
    @functools.wraps(method)
    def call(self, *arguments, **options):
        async def there():
            return method(self, *arguments, **options)

        return asyncio.run_coroutine_threadsafe(there(), self._loop).result()

    return call


def fetch(port, path, headers=None, method="GET", context=None):
    """The status, and the body: decoded if it is JSON."""
    if context:
        connection = http.client.HTTPSConnection("127.0.0.1", port, timeout=90, context=context)
    else:
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=90)
    with closing(connection):
        connection.request(method, path, headers=headers or {})
        answer = connection.getresponse()
        text = answer.read().decode()
    is_json = "json" in answer.getheader("Content-Type", "")
    return answer.status, json.loads(text) if is_json and text else text


def answers(port, path="/healthz", context=None):
    with suppress(OSError):
        return fetch(port, path, context=context)[0] == 200
    return False


class Stream:
    """A client of /v1/events, which is connected once this is made."""

    def __init__(self, port, query="", headers=None):
        self._connection = http.client.HTTPConnection("127.0.0.1", port, timeout=90)
        self._connection.request("GET", f"/v1/events{query}", headers=headers or {})
        self._answer = self._connection.getresponse()
        assert self._answer.status == 200, self._answer.read()

    def close(self):
        self._answer.close()
        self._connection.close()

    def take(self, amount):
        """The next messages, each a dict of its fields with `data` decoded."""
        messages, fields = [], {}
        deadline = time.monotonic() + 90
        while len(messages) < amount:
            line = self._answer.readline().decode()
            assert line and time.monotonic() < deadline, f"got only {len(messages)} messages"
            if line != "\n":
                name, _, value = line.rstrip("\n").partition(": ")
                fields[name] = value
                continue
            if "data" in fields:
                messages.append(fields | {"data": json.loads(fields["data"])})
            fields = {}
        return messages


class Scene:
    """`silent` holds the zones and nodes that renew no Lease, and `cut` the (from, to) zones."""

    def __init__(self, zones, settings=None, synced=True):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.nodes = {f"{zone}-{n}": zone for zone, size in zones.items() for n in range(size)}
        self.silent, self.cut = set(), set()
        self.reports = lambda: reports(self.nodes, self._passes)
        given = {"cluster": "test", "sinks": {"stdout": {"enabled": False}}} | (settings or {})
        given["web"] = {"listen": f":{self.port}"} | given.get("web", {})
        self._settings = settings_from_text("", "the test", given)
        self._clock = PlaybackClock(time.time() - 65)
        self._synced = synced
        self._step = 0
        self._started = threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._run()), daemon=True)

    def __enter__(self):
        self._thread.start()
        assert self._started.wait(90)
        if not self._settings.web.tls.cert_file:
            eventually(lambda: answers(self.port), "the web server", every=0.01)
        if self._synced:
            self.list()
            self.play(12)
        return self

    def __exit__(self, *_):
        if self._thread.is_alive():
            self._loop.call_soon_threadsafe(self._stopping.set)
            self._thread.join()

    def get(self, path):
        status, body = fetch(self.port, path)
        assert status == 200, body
        return body

    def until_delivered(self):
        sinks = self.app.dispatcher
        eventually(lambda: not any(one.backlog for one in self.call(sinks.status)), "deliveries")

    @on_the_loop
    def list(self):
        for name, zone in self.nodes.items():
            meta = Meta(name, uid=name, labels={"topology.kubernetes.io/zone": zone})
            ready = NodeStatus(conditions=[Condition("Ready", "True")])
            self.app.cluster.observe("nodes", Added(Node(meta, status=ready)))
            self.app.cluster.observe("leases", Added(self._lease(name)))
        end = Bookmark(Position(PositionMeta(annotations={LIST_END: "true"})))
        for resource in ("nodes", "leases", "events"):
            self.app.cluster.observe(resource, end)

    @on_the_loop
    def play(self, seconds, stream_moves=True):
        names = list(self.nodes)
        for _ in range(2 * seconds):
            self._step += 1
            self._clock.time += 0.5
            if stream_moves:
                self._renew(names[self._step % STEPS_A_RENEWAL :: STEPS_A_RENEWAL])
            if self._settings.agents.enabled:
                for report in self.reports():
                    self.app.cluster.observe("agents", report)
            self.app.controller.advance()

    @on_the_loop
    def announce(self, name, state="partitioned", scope="zone", followers=0, **fields):
        now, nodes = self._clock.time, tuple(f"{name}-{n}" for n in range(followers))
        defaults = {"previous": "healthy", "reason": "Test", "confidence": "probable"}
        defaults |= {"message": "a message", "incident": f"of-{name}", "zone": name}
        defaults |= {"time": now, "since": now, "followers": {"healthy": nodes} if nodes else {}}
        self.app.leadership.announce(
            Transition(scope=scope, name=name, state=state, **defaults | fields)
        )

    @on_the_loop
    def call(self, function, *arguments):
        return function(*arguments)

    def _passes(self, sender, receiver):
        return (self.nodes[sender], self.nodes[receiver]) not in self.cut

    def _renew(self, names):
        self.app.cluster.observe("leases", Modified(self._lease("leader", "kube-system")))
        for name in names:
            if not self.silent & {name, self.nodes[name]}:
                self.app.cluster.observe("leases", Modified(self._lease(name)))

    def _lease(self, name, namespace="kube-node-lease"):
        return Lease(LeaseMeta(name, namespace), LeaseSpec(name, 40, f"step {self._step}"))

    async def _run(self):
        self._loop, self._stopping = asyncio.get_running_loop(), asyncio.Event()
        settings = self._settings
        with closing(Outbox(None, settings.sinks.outbox)) as outbox:
            self.app = App(settings, outbox, clock=self._clock)
            self._started.set()
            await self.app.run(until=self._stopping.wait)
