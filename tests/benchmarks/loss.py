"""Ten minutes of 5 % packet loss between all nodes of the lab, with every core busy.

Three zones have 3 real nodes each, and the chart runs with the agents' defaults, Kafka and the
taint. nftables drops each packet between two nodes by chance, in both directions, while one busy
loop a core runs beside the lab. A verdict is `partitioned` or `unreachable`. Afterwards, under the
same loss and load, zone c is cut off, to show that the agents were awake. `LOSS_SECONDS` sets the
length.
"""

import os
import sys
import time

from tests.benchmarks.table import Row
from tests.lab import images, layout, machine
from tests.lab.lab import Lab
from tests.lab.stories import _mesh
from tests.lab.story import Story
from tests.servers.children import spawn

FULL_LENGTH = 600


def measure():
    seconds = int(os.environ.get("LOSS_SECONDS", FULL_LENGTH))
    machine.require()
    images.zonewatch()
    with Lab("loss-benchmark") as lab:
        story = Story(lab)
        _mesh.install(lab)
        lab.leaders.move_out_of("c")
        _mesh.until_meshed(lab)
        loops = [spawn([sys.executable, "-c", "while True: pass"]) for _ in os.sched_getaffinity(0)]
        try:
            start = lab.cut(layout.NODES, layout.NODES, loss=5)
            time.sleep(seconds)
            lab.catch_up()
            verdicts = len(_mesh.verdicts(story, start))
            unknown = len(story.changes(value="Unknown", added=True, after=start))
            cut = lab.cut("c")
            told = story.expect("the cut", lambda: _mesh.cut_of_kind(story, "c", "full", cut))
        finally:
            for loop in loops:
                loop.kill()
                loop.wait()
    return [
        Row(
            f"Zone and link verdicts in {seconds} s of 5 % loss on {len(loops)} busy cores",
            str(verdicts),
            f"{unknown} nodes Unknown",
            f"none in {FULL_LENGTH} s",
            not verdicts if verdicts or seconds >= FULL_LENGTH else None,
        ),
        Row("A real cut to `confirmed`, under that loss and load", f"{told[0].time - cut:.1f} s"),
    ]
