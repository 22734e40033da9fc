"""Detection without agents, by the size of a zone, in the simulator's cluster of three zones.

Each cut comes at a random moment, and is timed on the model's clock until `partitioned`. The
baseline is the first Unknown from the model's node controller (50 s of grace) in that run. False
verdicts are counted in runs without a cut. In those, a tenth of all renewals come up to 3 s late,
and every minute our watch stalls or etcd holds an election, after which some renewals hang.

![Detection time and false verdicts against nodes a zone](detection-curve.png)
"""

import random
from pathlib import Path
from statistics import median, quantiles

from tests.benchmarks.table import Row
from tests.simulation.cluster import Cluster
from tests.simulation.observer import Observer
from zonewatch.config.detection import DetectionSettings

PICTURE = Path(__file__).parents[2] / "docs" / "detection-curve.png"
SIZES = (2, 3, 5, 10, 20, 30, 100, 300, 1667)
TARGETS = {2: 13.0, 30: 6.0, 100: 5.0, 300: 6.0, 1667: 6.0}
TICK = 0.1


def _start(size, seed):
    cluster = Cluster(random.Random(f"{size} {seed}"), dict.fromkeys("abc", size))
    return cluster, Observer(cluster, DetectionSettings())


def _watch(cluster, observer, seconds, tick=TICK):
    for _ in range(round(seconds / tick)):
        cluster.run_until(cluster.now + tick)
        yield from observer.step()


def time_a_cut(size, seed):
    cluster, observer = _start(size, seed)
    assert not list(_watch(cluster, observer, cluster.rng.uniform(15, 25)))
    cluster.begin("cut", "c")
    began = cluster.now
    seen = next(t for t in _watch(cluster, observer, 30) if t.state == "partitioned")
    assert seen.subject == "zone/c"
    observer.stop()
    while all(cluster.api.ready(machine.name) == "True" for machine in cluster.select("c")):
        cluster.run_until(cluster.now + 1)
    return seen.time - began, cluster.now - began


def false_verdicts(size, minutes):
    cluster, observer = _start(size, "quiet")
    cluster.slow_share, rng, count = 0.1, cluster.rng, 0
    for minute in range(minutes):
        begins, lasts = rng.uniform(15, 25), rng.uniform(1, 6)
        if minute % 2:
            cluster.after(begins, cluster.begin_outage)
            cluster.after(begins + lasts, cluster.end_outage, 7, 0.2)
        else:
            cluster.after(begins, observer.stall, lasts, 2)
        for transition in _watch(cluster, observer, 60, tick=0.25):
            count += transition.state in ("partitioned", "unreachable", "degraded")
    return count


def _draw(points):
    from matplotlib.figure import Figure

    sizes = [point["size"] for point in points]
    figure = Figure(figsize=(8, 4.5), layout="constrained")
    times = figure.subplots()
    times.plot(sizes, [p["kubernetes"] for p in points], "s--", color="0.45", label="Kubernetes")
    times.plot(sizes, [p["median"] for p in points], "o-", label="zonewatch, median")
    low, high = ([point[key] for point in points] for key in ("low", "high"))
    times.fill_between(sizes, low, high, alpha=0.2, label="zonewatch, 5th to 95th percentile")
    for point in points:
        place = (point["size"], point["high"])
        times.annotate(
            f"{point['median']:.1f}", place, (0, 5), textcoords="offset points", ha="center"
        )
    times.set(
        xscale="log", ylim=(-2, 56), xlabel="Nodes a zone", ylabel="Seconds from cut to verdict"
    )
    times.set_xticks(sizes, [f"{size:,}" for size in sizes])
    times.minorticks_off()
    times.grid(alpha=0.25)
    wrong = times.twinx()
    rates = [point["false"] / point["hours"] for point in points]
    wrong.plot(sizes, rates, "x:", color="tab:red", label="false verdicts (right axis)")
    top = max(1.0, 3 * max(rates))
    wrong.set(ylim=(-top / 28, top), ylabel="False verdicts an hour")
    handles = [*times.get_legend_handles_labels()[0], *wrong.get_legend_handles_labels()[0]]
    times.legend(handles=handles, loc="center right")
    times.set_title("Detection without agents (simulated, three zones)")
    figure.savefig(PICTURE, dpi=110)


def measure():
    points, rows = [], []
    for size in SIZES:
        cuts = max(20, min(200, 6000 // size))
        ours, theirs = zip(*(time_a_cut(size, seed) for seed in range(cuts)), strict=True)
        low, *_, high = quantiles(ours, n=20, method="inclusive")
        minutes = max(30, min(1200, 24_000 // size))
        point = {"size": size, "median": median(ours), "low": low, "high": high}
        point |= {"kubernetes": median(theirs), "hours": minutes / 60}
        point["false"] = false_verdicts(size, minutes)
        points.append(point)
        target = TARGETS.get(size)
        rows.append(
            Row(
                f"{size:,} nodes a zone",
                f"median {point['median']:.1f} s of {cuts} cuts; "
                f"{point['false']} false in {point['hours']:.1f} h",
                f"Kubernetes: {point['kubernetes']:.0f} s",
                f"at most {target:.0f} s" if target else "",
                point["median"] <= target if target else None,
            )
        )
    _draw(points)
    return rows
