"""A real API server holds 5,000 Nodes of 12 kB, which renew their Leases every 10 s. The whole
daemon (`run --taint --listen`, reading Nodes, Leases and Events) and three baselines that only
count watch it at the same time. CPU is each process's user and system time over 60 s, divided by
the renewals in that time; memory is its peak resident size. Cold start is from exec to the first
complete picture, the median of three, before the renewals begin.
"""

import contextlib
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from tests.benchmarks.large_cluster import LargeCluster
from tests.benchmarks.resident import peak_megabytes
from tests.benchmarks.stopwatch import seconds_for
from tests.benchmarks.table import Row
from tests.servers.children import spawn
from tests.servers.control_plane import AS_KUBEADM, ControlPlane
from tests.servers.daemon import COMMAND, Daemon
from tests.servers.programs import CACHE, free_port, program
from tests.waiting import eventually

PEERS = Path(__file__).parent / "peers"
SIZE = 5000
WINDOW = 60


def cpu_seconds(process):
    return sum(psutil.Process(process.pid).cpu_times()[:2])


def command_time(command):
    def once():
        subprocess.run(command, check=True, capture_output=True)

    return statistics.median(seconds_for(once) for _ in range(9))


def start_peer(stack, command, log):
    process = spawn(command, log)
    stack.callback(process.kill)
    eventually(lambda: "counted" in log.read_text(), f"{log.name} to start", timeout=300)
    return process


def measure():
    informer = CACHE / "informer"
    subprocess.run([program("go"), "build", "-o", informer], cwd=PEERS / "informer", check=True)
    helping, bare = command_time([*COMMAND, "--help"]), command_time([sys.executable, "-c", ""])
    with contextlib.ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        plane = stack.enter_context(ControlPlane(directory / "plane", etcd_flags=AS_KUBEADM))
        cluster = stack.enter_context(LargeCluster(plane, SIZE))
        flags = ["--taint", "--listen", f"127.0.0.1:{free_port()}"]
        daemon = Daemon(directory / "daemon", plane.kubeconfig, {}, *flags)
        starts = []
        for _ in range(3):
            starts.append(seconds_for(lambda: daemon.start().until_ready()))
            daemon.kill()
        commands = {
            "client-go on JSON": [informer, plane.kubeconfig, "application/json"],
            "client-go on protobuf": [
                *(informer, plane.kubeconfig, "application/vnd.kubernetes.protobuf")
            ],
        }
        peers = {name: start_peer(stack, one, directory / name) for name, one in commands.items()}
        stack.enter_context(daemon).until_ready()
        cluster.renewing.set()
        library = [sys.executable, PEERS / "library_watch.py", plane.kubeconfig]
        peers["the `kubernetes` package"] = start_peer(stack, library, directory / "library")
        time.sleep(15)

        everyone = peers | {"ours": daemon.process}
        before = {name: cpu_seconds(process) for name, process in everyone.items()}
        renewals = cluster.renewals
        time.sleep(WINDOW)
        renewals = cluster.renewals - renewals
        cpu = {name: cpu_seconds(process) - before[name] for name, process in everyone.items()}
        memory = {name: peak_megabytes(process.pid) for name, process in everyone.items()}
        verdicts = [one for one in daemon.events() if one["data"]["state"] == "partitioned"]
    return rows(cpu, memory, renewals, verdicts, statistics.median(starts), helping, bare)


def rows(cpu, memory, renewals, verdicts, start, helping, bare):
    def an_event(name):
        return f"{cpu[name] / renewals * 1e6:.0f} µs"

    rate = renewals / WINDOW
    share = cpu["ours"] / renewals * 500 * 100
    table = [Row("Renewals a second", f"{rate:.0f}", "", "500", rate >= 490)]
    for name in [name for name in cpu if name != "ours"]:
        judged = "protobuf" not in name
        met = cpu["ours"] < cpu[name] if judged else None
        what = f"CPU an event, beside {name}"
        table.append(Row(what, an_event("ours"), an_event(name), "less" if judged else "", met))
    informers = f"client-go on JSON {memory['client-go on JSON']:.0f} MB"
    return [
        *table,
        Row("Share of a core at 500 a second", f"{share:.1f} %", "", "5 %", share <= 5),
        Row("Peak memory", f"{memory['ours']:.0f} MB", informers, "200 MB", memory["ours"] <= 200),
        Row("False `partitioned` events", str(len(verdicts)), "", "0", not verdicts),
        Row("Cold start", f"{start:.1f} s", "", "5 s", start <= 5),
        Row(
            "`zonewatch --help`",
            f"{helping:.2f} s",
            f"Python {bare:.2f} s",
            "0.2 s",
            helping <= 0.2,
        ),
    ]
