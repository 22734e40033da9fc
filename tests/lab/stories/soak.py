"""Random cuts, kill -9 and bad disks: no transition lost, no mark left, memory flat.

SOAK_MINUTES sets its length (30), and SOAK_SEED repeats a run's choices.
"""

import contextlib
import json
import os
import random
import time
from pathlib import Path

from tests.lab import layout, promises
from tests.lab.memory import MemoryWatch

LONG = True
SPARED_ZONE = "a"
"""Its replica and agents are never killed, so that their memory can be followed to the end."""
MOST_GROWTH = 4
"""MB, along the slope after the first third of the run."""
SMALL_DISK = {"name": "state", "emptyDir": {"medium": "Memory", "sizeLimit": "16Mi"}}


class Faults:
    """Each does its harm, and registers its repair for the end of the round."""

    def __init__(self, lab, chance):
        self.lab, self.chance = lab, chance
        self.repairs = contextlib.ExitStack()

    def _victim(self, pods, leader=None):
        mortal = [pod for pod in pods if pod.zone != SPARED_ZONE and self.lab.processes(pod)]
        return leader if leader in mortal else self.chance.choice(mortal)

    def _replica(self):
        return self._victim(self.lab.replicas(), self.lab.leaders.zonewatch())

    def _state_directory(self, pod):
        return Path(f"/proc/{self.lab.processes(pod)[0].pid}/root/var/lib/zonewatch")

    def kill_replica(self):
        self.lab.kill(self._replica())

    def kill_agent(self):
        self.lab.kill(self._victim(self.lab.agents()))

    def kill_broker(self):
        self.lab.kafka.stop()
        self.repairs.callback(self.lab.kafka.start)

    def fill_disk(self):
        pod = self.lab.leaders.zonewatch() or self._replica()
        folder = os.open(self._state_directory(pod), os.O_DIRECTORY)
        self.repairs.callback(os.close, folder)
        ballast = Path(f"/proc/self/fd/{folder}/ballast")
        self.repairs.callback(ballast.unlink)
        with contextlib.suppress(OSError):
            ballast.write_bytes(bytes(17 << 20))
        self.lab.record.note("lab", f"fill the disk of {pod.name}")

    def corrupt_disk(self):
        pod = self._replica()
        for file in filter(Path.is_file, self._state_directory(pod).rglob("*")):
            with contextlib.suppress(OSError), file.open("r+b") as content:
                content.write(self.chance.randbytes(min(file.stat().st_size, 1 << 16)))
        self.lab.record.note("lab", f"corrupt the disk of {pod.name}")
        self.lab.kill(pod)

    def endless(self):
        """Shuffled decks rather than dice, so that a short run meets every kind too."""
        deck = [self.kill_replica, self.kill_agent, self.kill_broker]
        deck += [self.fill_disk, self.corrupt_disk]
        while True:
            yield self.chance.sample(deck[:], len(deck))


def play(lab, story):
    minutes = float(os.environ.get("SOAK_MINUTES", 30))
    seed = int(os.environ.get("SOAK_SEED", random.randrange(1_000_000)))
    story.note(f"{minutes:g} minutes, SOAK_SEED={seed}")
    chance = random.Random(seed)

    lab.install({"agents": {"enabled": True}, "detection": {"stable-for": "10s"}})
    patch = json.dumps({"spec": {"template": {"spec": {"volumes": [SMALL_DISK]}}}})
    lab.kubectl("-n", layout.NAMESPACE, "patch", "deployment", "zonewatch", "-p", patch)
    lab.wait_until_installed()
    promises.in_order(story)
    promises.nothing_lost(story)

    def spared():
        return [pod for pod in lab.replicas() + lab.agents() if pod.zone == SPARED_ZONE]

    faults = Faults(lab, chance)
    decks = faults.endless()
    end = time.time() + minutes * 60
    with MemoryWatch({pod.name: lab.processes(pod)[0] for pod in spared()}) as memory:
        while time.time() < end:
            deck = next(decks)
            for harms in (deck[:3], deck[3:]):
                if time.time() < end:
                    _round(lab, story, faults, harms)

    story.check("a replica was followed", any(p in lab.replicas() for p in spared()))
    for name, (size, growth) in memory.trends().items():
        story.check(f"{name} stays flat: {size:.0f} MB, {growth:+.1f} MB", growth < MOST_GROWTH)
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
        for harm in harms:
            time.sleep(chance.uniform(0, 6))
            harm()
        story.expect("a leader decides", lambda: _decided(lab, start, wanted), 120, start)
        time.sleep(chance.uniform(0, 10))
        heal = lab.heal()
    story.expect("Kafka has it", lambda: story.events(after=start, **wanted), 120, heal)
    story.expect("every incident is closed", lambda: not _open(story), 180, heal)
    story.expect("every mark is lifted", lambda: not lab.marked())
    # A container that was killed again and again waits up to five minutes for its restart.
    for pod in lab.replicas() + lab.agents():
        if pod.restarts > 1 and pod.zone != SPARED_ZONE:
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
    return [e for e in latest.values() if e.state not in ("healthy", "recovered")]


def _undelivered(lab, story):
    """What a replica says of its own blindness is on its disk alone, and may die with that."""
    decided = {event["id"] for event in lab.printed() if event["data"]["scope"] != "cluster"}
    return decided - {event.id for event in story.events()}
