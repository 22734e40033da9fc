"""An installed leader, with `--listen` and a webhook, on a real API server. 300 Nodes are cordoned
and uncordoned without pause, and each change is an event that passes through the journal, the
outbox, the page's history and the metrics. Memory is the median resident size over the last 6,000
events; it swings by several MB between two collections. Every history and cache is full after a
third of the run, so the slope over the rest shows what grows without bound.
"""

import itertools
import statistics
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

from tests.benchmarks.table import Row
from tests.servers.control_plane import ControlPlane
from tests.servers.daemon import Daemon
from tests.servers.definitions import define_resources
from tests.servers.kubelets import NODES, Kubelets
from tests.servers.programs import free_port
from tests.servers.receiver import Receiver
from tests.waiting import eventually

EVENTS = 180_000
WINDOW = 6_000
MOST_GROWTH = 2.0


def measure():
    with (
        tempfile.TemporaryDirectory() as directory,
        ControlPlane(Path(directory, "plane")) as plane,
        Kubelets(plane.api, lease_seconds=40) as kubelets,
        Receiver() as receiver,
        ThreadPoolExecutor(4) as writers,
    ):
        plane.namespace("zonewatch")
        define_resources(plane)
        names = kubelets.add_zones(a=101, b=101, c=101)
        flapping = [name for name in names if not name.endswith("-1")]
        sinks = {"stdout": {"enabled": False}, "webhooks": [{"url": receiver.url}]}
        settings = {"ha": {"enabled": True}, "sinks": sinks}
        listen = ["--listen", f"127.0.0.1:{free_port()}"]
        with Daemon(Path(directory, "daemon"), plane.kubeconfig, settings, *listen) as daemon:
            daemon.until_logged("leading, with")
            process = psutil.Process(daemon.process.pid)
            sizes = {0: process.memory_info().rss / 1e6}
            turns = itertools.cycle([True, False])
            while (events := max(sizes)) < EVENTS:
                patch = {"spec": {"unschedulable": next(turns)}}
                paths = [f"{NODES}/{name}" for name in flapping]
                list(writers.map(plane.api.patch, paths, itertools.repeat(patch)))
                eventually(lambda: len(receiver.requests) >= len(flapping), "the events")
                del receiver.requests[: len(flapping)]
                sizes[events + len(flapping)] = process.memory_info().rss / 1e6
    marks = range(0, EVENTS + 1, EVENTS // 3)
    rows = [Row(f"Memory after {mark:,} events", f"{_size(sizes, mark):.1f} MB") for mark in marks]
    later = [at for at in sizes if at >= EVENTS // 3]
    slope = statistics.linear_regression(later, [sizes[at] for at in later]).slope
    growth = slope * (later[-1] - later[0])
    target = f"under {MOST_GROWTH:g} MB"
    return [
        *rows,
        Row("Growth after the first third", f"{growth:+.1f} MB", "", target, growth < MOST_GROWTH),
    ]


def _size(sizes, mark):
    return statistics.median(size for at, size in sizes.items() if mark - WINDOW < at <= mark)
