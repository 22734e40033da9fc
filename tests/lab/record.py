"""Everything that happened, on one clock: `time.time()` when the story's process learnt of it."""

import threading
import time
from dataclasses import dataclass, field

from tests.lab import layout


@dataclass(frozen=True)
class Event:
    """A NodeHealth event, as read from Kafka."""

    time: float
    subject: str
    state: str
    confidence: str
    reason: str
    incident: str
    sequence: int
    scope: str = field(repr=False)
    name: str = field(repr=False)
    previous: str = field(repr=False)
    zone: str | None = field(repr=False)
    id: str = field(repr=False)
    topic: str = field(repr=False)
    data: dict = field(repr=False, compare=False)


@dataclass(frozen=True)
class Change:
    """A change of a Node.

    `kind` is `taint`, `label`, `annotation`, `cordon` or `ready`. `value` is a taint's effect, or
    Ready's status. Of labels and annotations, only those under `zonewatch.io/` are followed.
    """

    time: float
    node: str
    zone: str | None
    kind: str
    key: str
    value: str
    added: bool

    @property
    def ours(self):
        return self.key.startswith("zonewatch.io/")


def marks(node):
    """A Node's marks, as (kind, key, value)."""
    if node is None:
        return set()
    found = {("taint", taint["key"], taint["effect"]) for taint in node["spec"].get("taints", [])}
    for kind in ("label", "annotation"):
        pairs = node["metadata"].get(f"{kind}s", {}).items()
        found |= {(kind, key, value) for key, value in pairs if key.startswith("zonewatch.io/")}
    if node["spec"].get("unschedulable"):
        found.add(("cordon", "unschedulable", "true"))
    conditions = node["status"].get("conditions", [])
    return found | {("ready", "Ready", c["status"]) for c in conditions if c["type"] == "Ready"}


def select(things, after, wanted):
    """Those whose attributes have the wanted value, or one of a collection of values."""

    def fits(thing):
        return all(
            getattr(thing, name) in (value if isinstance(value, set | list | tuple) else [value])
            for name, value in wanted.items()
        )

    return [thing for thing in list(things) if thing.time >= after and fits(thing)]


class Record:
    def __init__(self, logs):
        self.start = time.time()
        self.deliveries = []
        """Every event that Kafka holds, repeats included."""
        self.events = []
        """Each event's first delivery."""
        self.changes = []
        self.lines = []
        self._ids = set()
        self._file = logs / "timeline.txt"
        self._lock = threading.RLock()

    def note(self, who, text, subject=""):
        """Add a line to the timeline, and return its time. The story's own lines show at once."""
        with self._lock, self._file.open("a") as file:
            now = time.time()
            self.lines.append((now, who, text, subject))
            line = f"{now - self.start:7.1f}  {who:10}  {subject} {text}".rstrip()
            file.write(f"{time.strftime('%T')} {line}\n")
        if who in ("lab", "story"):
            print(f"{now - self.start:7.1f}  {text}", flush=True)
        return now

    def delivered(self, topic, envelope):
        data = envelope["data"]
        names = "scope name state previous confidence reason incident sequence zone"
        fields = {name: data[name] for name in names.split()}
        identity = {"subject": envelope["subject"], "id": envelope["id"]}
        with self._lock:
            event = Event(time=time.time(), topic=topic, data=data, **identity, **fields)
            self.deliveries.append(event)
            if event.id not in self._ids:
                self._ids.add(event.id)
                self.events.append(event)
                verdict = f"{event.state} ({event.confidence}, {event.reason})"
                self.note("zonewatch", f"{event.scope} {verdict}", event.name)

    def node_changed(self, old, new):
        metadata = (new or old)["metadata"]
        zone = metadata.get("labels", {}).get(layout.ZONE_LABEL)
        before, after = marks(old), marks(new)
        for mark in sorted(before ^ after):
            change = Change(time.time(), metadata["name"], zone, *mark, added=mark in after)
            self.changes.append(change)
            who = "zonewatch" if change.ours else "kubernetes"
            if change.kind == "ready" and change.added:
                self.note(who, f"Ready={change.value}", change.node)
            elif change.kind == "taint":
                sign = "+" if change.added else "-"
                self.note(who, f"{sign}{change.key}:{change.value}", change.node)
