"""Failed requests in the 60 s after a fault in the lab, with agents and the shift. One run each.

Two Services have a pod on each of the six workers. The baseline is the one that is annotated to be
left alone, so both meet the very same fault. A client in zone a sends each 20 requests a second on
new connections, and 20 over a pool of 20 kept connections, which gives up on one after 30 s. A
request fails without an answer in 1 s. Failures have ended at the last one before 2 s of calm; any
later one still counts. `SHIFT_FAULTS` names the faults to play, with commas between them.
"""

import os
import time
from dataclasses import dataclass, field

from tests.benchmarks.table import Row
from tests.lab import images, machine
from tests.lab.lab import Lab
from tests.lab.stories import _mesh, _traffic
from tests.lab.story import Story
from tests.waiting import eventually

SPAN = 60
STREAMS = {
    f"{mode} {service}": (mode, service) for mode in ("new", "pool") for service in ("web", "plain")
}


@dataclass(frozen=True)
class Fault:
    title: str
    within: float | None = None
    times_fewer: int | None = None
    where: str = "c"
    how: dict = field(default_factory=dict)
    resets: bool = False


FAULTS = {
    "pods": Fault("c's pod network", 3, 10, how={"pods_only": True}),
    "zone": Fault("Zone c", 3, 10),
    "node": Fault("One node", 5, 8, where="c2"),
    "loss": Fault("20 % loss in zone c", 9, 5, how={"loss": 20}),
    "partial": Fault("The link between a and c", how={"those": ("a",)}),
    "leaders": Fault("Zone c with all leaders", 15, 4),
    "pods-resets": Fault(
        "c's pod network, with resets", 3, 20, how={"pods_only": True}, resets=True
    ),
    "zone-resets": Fault("Zone c, with resets", 3, 20, resets=True),
    # Last, since it leaves the client's node with zone c's API server.
    "stale-proxy": Fault(
        "Zone c, with resets; the client's kube-proxy uses its API server", resets=True
    ),
}


def arrange(lab, name):
    if name == "leaders":
        lab.leaders.move_all("c")
    else:
        lab.leaders.move_out_of("c")
    if name == "stale-proxy":
        lab.balance("a1", "c")
        lab.hosts["a1"].stop("kube-proxy")
        lab.hosts["a1"].start("kube-proxy")
    _mesh.until_meshed(lab)


def rows_of(fault, traffic, cut):
    def figures(stream):
        requests = traffic.over(stream, cut - 0.05, SPAN)
        failures = [one for one in requests if not one.zone]
        return len(failures), len(requests), _traffic.end_of(failures, cut).time - cut

    def compared(title, mode, ours="web", theirs="plain"):
        (failed, total, end), (before, all_before, _) = (
            figures(f"{mode} {one}") for one in (ours, theirs)
        )
        return title, f"{failed} of {total}", f"{before} of {all_before}", failed, before, end

    title, ours, baseline, failed, before, end = compared(f"{fault.title}: new connections", "new")
    if fault.within:
        target = f"{fault.within} s, {fault.times_fewer} times fewer"
        met = end <= fault.within and failed * fault.times_fewer <= before
        yield Row(title, f"{ours}, until {end:.1f} s", baseline, target, met)
    else:
        yield Row(title, f"{ours}, until {end:.1f} s", baseline)
    yield Row(*compared("… kept connections", "pool")[:3])
    if fault.how:
        title, ours, baseline, failed, before, _ = compared("… a client in zone c", "inside")
        yield Row(title, ours, baseline, "no worse", failed <= before)


def stages(lab, story, traffic, fault, cut):
    """Where the time goes. The verdict's time is that of its event, as read from Kafka."""
    subject = f"{'zone' if fault.where == 'c' else 'node'}/{fault.where}"
    states = ("partitioned", "unreachable", "degraded")
    eventually(lambda: lab.api.items(_traffic.SHIFTS), "the shift", every=0.02)
    stored = time.time()
    eventually(lambda: "c2" not in traffic.ready(), "the edit", every=0.02)
    withdrawn = time.time()
    [verdict, *_] = eventually(lambda: story.events(subject, states, after=cut), "the verdict")
    times = (f"{one - cut:.2f} s" for one in (verdict.time, stored, withdrawn))
    return Row("… event read, shift stored, slice edited", ", ".join(times))


def by_hand(lab, traffic):
    start = time.time()
    lab.zonewatch("shift", "c", "--for", "10m", "--reason", "a rehearsal")
    traffic.over("new web", time.time(), 5)
    lab.zonewatch("shift", "c", "--end")
    traffic.until_served()
    span = time.time() + 5 - start
    requests = [one for mode in ("new", "pool") for one in traffic.over(f"{mode} web", start, span)]
    failed = sum(not one.zone for one in requests)
    return Row("A shift by hand, and its end", f"{failed} of {len(requests)}", "", "0", not failed)


def play(lab, names):
    story, resets = Story(lab), None
    with _traffic.Traffic(lab) as traffic:
        traffic.serve("web")
        traffic.serve("plain", shifted=False)
        for name in names:
            fault = FAULTS[name]
            if fault.resets != resets:
                options = {"hold-after-loss": "5s", "reset-connections": fault.resets}
                _traffic.install(lab, {"actions": {"shift": options}})
            resets = fault.resets
            eventually(lambda: not lab.api.items(_traffic.SHIFTS), "no shift", 180, every=0.5)
            arrange(lab, name)
            for service in ("web", "plain"):
                traffic.until_served(service)
            # New clients: the last fault has driven the old pool out of zone c.
            traffic.call("a1", **STREAMS)
            if fault.how:
                traffic.call("c1", **{f"inside {one}": ("new", one) for one in ("web", "plain")})
            traffic.until_steady()
            if name == names[0]:
                yield by_hand(lab, traffic)

            cut = lab.cut(fault.where, **fault.how)
            timing = stages(lab, story, traffic, fault, cut)
            traffic.over("new web", cut, SPAN)
            lab.heal()
            traffic.until_steady()
            yield from (*rows_of(fault, traffic, cut), timing)
            traffic.stop_clients()


def measure():
    machine.require()
    images.zonewatch()
    _traffic.image()
    with Lab("shift-benchmark") as lab:
        return list(play(lab, os.environ.get("SHIFT_FAULTS", ",".join(FAULTS)).split(",")))
