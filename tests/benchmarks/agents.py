"""Zone c is cut off five times in the lab, with agents. The last cut also times Kubernetes.

Three zones have 3 real nodes each. The chart runs with the agents' defaults, Kafka and the taint;
no leader is in the cut zone. Each cut begins at a random moment. Times run from the nftables rule
to `partitioned`, `confirmed` as kcat reads it. The baseline is the node controller with its
defaults: its first Ready=Unknown. CPU and resident memory are those of the costliest of the nine
agents over 30 quiet seconds, beside the cheapest kubelet.
"""

import random
import statistics
import time

import psutil

from tests.benchmarks.table import Row
from tests.lab import images, layout, machine
from tests.lab.lab import Lab
from tests.lab.stories import _mesh
from tests.lab.story import Story

CUTS = 5
QUIET = 30


def measure():
    machine.require()
    images.zonewatch()
    with Lab("agents-benchmark") as lab:
        story = Story(lab)
        _mesh.install(lab, {"detection": {"stable-for": "2s"}})
        lab.leaders.move_out_of("c")
        _mesh.until_meshed(lab)
        agents = [process for pod in lab.agents() for process in lab.processes(pod)]
        kubelets = [
            child
            for node in layout.NODES
            for child in psutil.Process(lab.hosts[node].pid).children(recursive=True)
            if child.name() == "kubelet"
        ]
        shares = _shares_of_a_core([*agents, *kubelets])
        cpu, their_cpu = max(shares[: len(agents)]), min(shares[len(agents) :])
        memory, their_memory = max(map(_megabytes, agents)), min(map(_megabytes, kubelets))

        times = []
        for number in range(CUTS):
            if number:
                heal = lab.heal()
                story.expect(
                    "recovered", lambda t=heal: story.events("zone/c", "recovered", after=t)
                )
            time.sleep(random.random())
            cut = lab.cut("c")
            told = story.expect(
                "confirmed", lambda t=cut: _mesh.cut_of_kind(story, "c", "full", t), since=cut
            )
            times.append(told[0].time - cut)
        noticed = story.expect(
            "Unknown", lambda: story.changes(zone="c", value="Unknown", added=True, after=cut)
        )
    median, unknown = statistics.median(times), noticed[0].time - cut
    return [
        Row(
            f"Zone cut to `partitioned`, `confirmed`, median of {CUTS}",
            f"{median:.2f} s, at most {max(times):.2f} s ({unknown / median:.0f} times sooner)",
            f"{unknown:.1f} s",
            "2 s, 25 times sooner",
            median <= 2 and unknown / median >= 25,
        ),
        Row("An agent's share of a core", f"{cpu:.2f} %", f"{their_cpu:.2f} %", "1 %", cpu <= 1),
        Row(
            "An agent's memory", f"{memory:.0f} MB", f"{their_memory:.0f} MB", "50 MB", memory <= 50
        ),
    ]


def _shares_of_a_core(processes):
    before = [sum(process.cpu_times()[:2]) for process in processes]
    time.sleep(QUIET)
    after = [sum(process.cpu_times()[:2]) for process in processes]
    return [100 * (end - start) / QUIET for start, end in zip(before, after, strict=True)]


def _megabytes(process):
    return process.memory_info().rss / 1e6
