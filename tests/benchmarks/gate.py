"""What the gate adds to a member's start on a healthy cluster.

A real API server, one controller and three agents run on loopback, with five members placed 2, 2
and 1. `true` is run to its end 200 times, alternately bare and behind the real wrapper. Each gated
start makes fresh probes and a write of the leader's Lease. A real network adds about five round
trips. "A new pod" starts the wrapper the instant its pod is created, so it includes the change of
view, which a real pod's init container hides.
"""

import statistics
import subprocess
import tempfile
from pathlib import Path

from tests.benchmarks.stopwatch import seconds_for
from tests.benchmarks.table import Row
from tests.servers.control_plane import ControlPlane
from tests.servers.gated import NODES, Gated

STARTS, NEW_PODS = 200, 20
TARGET = 0.2


def _timed(command, environment):
    quiet = subprocess.DEVNULL
    return seconds_for(lambda: subprocess.run(command, env=environment, check=True, stderr=quiet))


def _pair(member):
    """Seconds with the gate, and without."""
    return _timed([*member.call, "true"], member.environment), _timed(["true"], member.environment)


def _row(what, pairs, summary):
    gated, bare = (summary(times) for times in zip(*pairs, strict=True))
    target = (f"adds under {TARGET * 1000:.0f} ms", gated - bare < TARGET)
    return Row(what, f"{gated * 1000:.0f} ms", f"{bare * 1000:.1f} ms without the gate", *target)


def measure():
    with tempfile.TemporaryDirectory() as scratch:
        (plane := Path(scratch, "plane")).mkdir()
        with ControlPlane(plane) as cluster:
            cluster.namespace("zonewatch")
            with Gated(cluster, Path(scratch)) as gated:
                members = gated.place("ledger", ["a-1", "a-1", "b-1", "b-1", "c-1"])
                gated.until_at_rest("ledger", 5)
                restarts = [_pair(members[number % 5]) for number in range(STARTS)]
                firsts = [
                    _pair(*gated.place("ledger", [NODES[number % 3]], size=5, first=number))
                    for number in range(5, 5 + NEW_PODS)
                ]

    def p99(times):
        return statistics.quantiles(times, n=100)[-1]

    return [
        _row("A restart, median", restarts, statistics.median),
        _row("A restart, 99th percentile", restarts, p99),
        _row("A new pod, median", firsts, statistics.median),
    ]
