"""Random cuts, kill -9 and bad disks: no transition lost, no mark left, memory flat.

SOAK_MINUTES sets its length (30), and SOAK_SEED repeats a run's choices.
"""

import contextlib
import errno
import json
import os
import random
import time
from pathlib import Path

from tests.lab import layout, promises
from tests.lab.memory import MemoryWatch
from tests.lab.stories import _mesh
from tests.lab.story import Broken
from tests.waiting import eventually

LONG = True
SPARED_ZONE = "a"
"""Its replica and agents are never killed, so that their memory can be followed to the end."""
MOST_GROWTH = 4
"""MB, along the slope after the first third of the run."""
MOST_BROKEN = 4
SMALL_DISK = {"name": "state", "emptyDir": {"medium": "Memory", "sizeLimit": "16Mi"}}


class Faults:
    """Each does its harm, and registers its repair for the end of the round."""

    def __init__(self, lab, chance):
        self.lab, self.chance = lab, chance
        self.repairs = contextlib.ExitStack()

    def _victim(self, pods, leader=None):
        def running():
            return [pod for pod in pods() if pod.zone != SPARED_ZONE and self.lab.processes(pod)]

        mortal = eventually(running, "a pod that runs", every=0.5)
        leading = [pod for pod in mortal if leader and pod.name == leader.name]
        return self.chance.choice(leading or mortal)

    def _replica(self):
        return self._victim(self.lab.replicas, self.lab.leaders.zonewatch())

    def _state_directory(self, pod):
        host, uid = self.lab.hosts[pod.node], pod.raw["metadata"]["uid"]
        volumes = f"/proc/{host.pid}/root/var/lib/kubelet/pods/{uid}/volumes"
        return Path(volumes, "kubernetes.io~empty-dir/state")

    def kill_replica(self):
        self.lab.kill(self._replica())

    def kill_agent(self):
        self.lab.kill(self._victim(self.lab.agents))

    def kill_broker(self):
        self.lab.kafka.stop()
        self.repairs.callback(self.lab.kafka.start)

    def fill_disk(self):
        pod = self.lab.leaders.zonewatch() or self._replica()
        ballast = self._state_directory(pod) / "ballast"
        self.repairs.callback(ballast.unlink, missing_ok=True)
        try:
            ballast.write_bytes(bytes(17 << 20))
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise
        else:
            raise AssertionError(f"the disk of {pod.name} is larger than 16 MiB")
        self.lab.record.note("lab", f"fill the disk of {pod.name}")

    def corrupt_disk(self):
        pod = self._replica()
        for file in filter(Path.is_file, self._state_directory(pod).rglob("*")):
            with contextlib.suppress(OSError), file.open("r+b") as content:
                content.write(self.chance.randbytes(min(file.stat().st_size, 1 << 16)))
        self.lab.record.note("lab", f"corrupt the disk of {pod.name}")
        self.lab.kill(pod)

    def endless(self):
        """Each round's harms. Shuffled decks rather than dice, so a short run meets them all."""
        deck = [self.kill_replica, self.kill_agent, self.kill_broker]
        deck += [self.fill_disk, self.corrupt_disk]
        while True:
            self.chance.shuffle(deck)
            yield deck[:3]
            yield deck[3:]


def play(lab, story):
    minutes = float(os.environ.get("SOAK_MINUTES", 30))
    seed = int(os.environ.get("SOAK_SEED", random.randrange(1_000_000)))
    story.note(f"{minutes:g} minutes, SOAK_SEED={seed}")
    chance = random.Random(seed)

    lab.install(_mesh.SETTINGS)
    patch = json.dumps({"spec": {"template": {"spec": {"volumes": [SMALL_DISK]}}}})
    lab.kubectl("-n", layout.NAMESPACE, "patch", "deployment", "zonewatch", "-p", patch)
    lab.wait_until_installed()
    lab.leaders.move_zonewatch(SPARED_ZONE)
    _mesh.until_meshed(lab)
    promises.in_order(story)
    promises.nothing_lost(story)

    spared = [pod for pod in lab.replicas() + lab.agents() if pod.zone == SPARED_ZONE]
    faults = Faults(lab, chance)
    end = time.time() + minutes * 60
    with MemoryWatch({pod.name: lab.processes(pod)[0] for pod in spared}) as memory:
        for number, harms in enumerate(faults.endless(), 1):
            if time.time() > end or len(story.broken) >= MOST_BROKEN:
                break
            story.note(f"round {number}")
            # The story has failed by then, but the other rounds still tell something.
            with contextlib.suppress(Broken):
                _round(lab, story, faults, harms)

    for name, (size, growth) in memory.trends().items():
        story.never(
            f"{name} grows by {MOST_GROWTH} MB (it has {size:.0f} MB, {growth:+.1f} MB)",
            lambda growth=growth: growth >= MOST_GROWTH,
        )
    story.expect("all that any leader printed is in Kafka", lambda: not _undelivered(lab, story))


def _round(lab, story, faults, harms):
    chance = faults.chance
    zone = chance.choice(layout.ZONES)
    other = chance.choice([other for other in layout.ZONES if other != zone])
    node = chance.choice(layout.WORKERS)
    sides, blamed, wanted = chance.choice(
        [
            *[((zone,), {zone}, {"subject": f"zone/{zone}", "state": "partitioned"})] * 3,
            ((zone, other), {zone, other}, {"scope": "link", "state": "partitioned"}),
            ((node,), set(), {"subject": f"node/{node}", "state": "unreachable"}),
        ]
    )
    with faults.repairs:
        start = lab.cut(*sides)
        try:
            for harm in harms:
                time.sleep(chance.uniform(0, 6))
                harm()
            story.expect("a leader decides", lambda: _decided(lab, start, wanted), 120, start)
            time.sleep(chance.uniform(0, 10))
        finally:
            heal = lab.heal()
    story.expect("Kafka has it", lambda: story.events(after=start, **wanted), 120, heal)
    story.expect("every incident is closed", lambda: not _open(story), 180, heal)
    story.expect("every mark is lifted", lambda: not lab.marked())
    story.expect("every pod runs", lambda: all(p.ready for p in lab.replicas() + lab.agents()))
    # Killed in round after round, a container would wait up to five minutes for its restart.
    for pod in lab.replicas() + lab.agents():
        if pod.restarts and pod.zone != SPARED_ZONE:
            lab.delete(pod)
    lab.wait_until_installed()
    end = time.time()
    spared = set(layout.ZONES) - blamed
    story.never(
        f"a taint outside the cut of {' from '.join(sides)}",
        lambda: [
            change
            for change in story.changes(key=layout.TAINT, added=True, zone=spared, after=start)
            if change.time < end
        ],
    )


def _decided(lab, after, wanted):
    time.sleep(0.5)
    return any(
        wanted.items() <= (event["data"] | {"subject": event["subject"]}).items()
        for event in lab.printed(after=after)
    )


def _open(story):
    latest = {event.subject: event for event in story.events() if event.scope != "cluster"}
    return [e for e in latest.values() if e.state not in ("healthy", "recovered", "removed")]


def _undelivered(lab, story):
    """What a replica says of its own blindness is on its disk alone, and may die with that."""
    decided = {event["id"] for event in lab.printed() if event["data"]["scope"] != "cluster"}
    return decided - {event.id for event in story.events()}
