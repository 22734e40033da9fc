"""A zone of 100 nodes is cut off in the lab, without agents. One cut times both sides.

Each of three zones has 3 real nodes and 97 stand-ins, which renew real Leases every 10 s. The chart
runs with default detection, Kafka and the taint; no leader is in the cut zone. Times run from the
nftables rule to `partitioned` as kcat reads it, and to the last taint as a watch sees it. The
baseline is the node controller with its defaults: its first Ready=Unknown, and its last
`unreachable` NoSchedule taint.
"""

from tests.benchmarks.table import Row
from tests.lab import images, machine
from tests.lab.lab import Lab
from tests.lab.layout import TAINT
from tests.lab.story import Story

SIZE = 100
TIMES_SOONER = 10


def measure():
    machine.require()
    images.zonewatch()
    with Lab("zone-cut-benchmark") as lab:
        story = Story(lab)
        lab.enlarge_zones(SIZE)
        lab.install()
        lab.leaders.move_out_of("c")
        story.hold("two rounds of renewals pass quietly", lambda: not lab.marked(), 20)
        cut = lab.cut("c")

        def first(what, facts):
            return story.expect(what, facts, since=cut)[0].time - cut

        def last_taint(key):
            def complete():
                added = story.changes(key=key, value="NoSchedule", zone="c", added=True, after=cut)
                return len({change.node for change in added}) == SIZE and added[-1:]

            return first(f"{SIZE} times {key}", complete)

        event = first("the event", lambda: story.events("zone/c", "partitioned", after=cut))
        tainted = last_taint(TAINT)
        verdict = {"zone": "c", "value": "Unknown", "added": True, "after": cut}
        unknown = first("Unknown", lambda: story.changes(**verdict))
        unreachable = last_taint("node.kubernetes.io/unreachable")
    return [
        Row(
            f"Zone cut to event read from Kafka, {SIZE} nodes a zone",
            f"{event:.1f} s ({unknown / event:.1f} times sooner)",
            f"{unknown:.1f} s",
            f"{TIMES_SOONER} times sooner",
            unknown / event >= TIMES_SOONER,
        ),
        Row(f"Zone cut to the last of {SIZE} taints", f"{tainted:.1f} s", f"{unreachable:.1f} s"),
    ]
