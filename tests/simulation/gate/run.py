"""One seed's run: an install, then faults with restarts and rollouts in them, then the heal.

`python -m tests.simulation.gate.run [SEEDS]` runs many.
"""

import sys

from tests.simulation.gate.network import NODES, Network, random_fault
from tests.simulation.gate.promises import Violation
from tests.simulation.gate.rules import Rules
from tests.simulation.gate.world import World

PATIENCE = 90.0


def simulate(seed, rules=None):
    """Raises `Violation`."""
    world = World(seed, rules or Rules())
    random = world.random
    world.size = random.randint(2, 6)
    homes = random.sample(NODES, random.choice([3, 5, 9]))
    one_by_one = random.random() < 0.5
    for _ in range(world.size):
        world.place(random.choice(homes))
        if one_by_one:
            _expect_running(world, world.listed, "an ordered install")
    for _ in range(2):
        _come_to_rest(world)
        at_rest = random.random() < 0.7
        if not at_rest:
            _churn(world, 3)
        _fault(world, at_rest)
        while random.random() < 0.3:
            _fault(world, at_rest=False)
        world.history.append((world.now, Network()))
        world.run(random.uniform(0, 8))
        world.detected = frozenset()
    _come_to_rest(world)
    for pod in world.listed:
        world.restart(pod)
    _expect_running(world, world.listed, "a restart of the whole application")


def _fault(world, at_rest):
    random = world.random
    network = random_fault(random)
    world.history.append((world.now, network))
    members = list(world.listed)
    if at_rest:
        world.promises.members_before[network] = [pod.member.node for pod in members]
    if at_rest and network.kind == "outage" and len(members) >= world.size:
        world.restart_agent(members[0].member.node)
        world.restart(members[0])
        _expect_running(world, members, "a restart during an outage of the control plane")
    _churn(world, random.randint(2, 10))
    world.detected = network.blamed
    _churn(world, random.randint(5, 25))
    side = [
        pod for pod in members if network.api and network.connects(pod.member.node, network.api)
    ]
    if at_rest and network.full and 2 * len(side) > len(members):
        _expect_running(world, [pod for pod in side if pod in world.listed], "the majority's side")


def _churn(world, steps):
    random = world.random
    for _ in range(steps):
        choice = random.random()
        placeable = [node for node in NODES if world.network.has_api(node)]
        if choice < 0.5:
            for pod in random.sample(world.pods, min(2, len(world.pods))):
                world.restart(pod)
        elif choice < 0.6:
            world.restart_agent(random.choice(NODES))
        elif not placeable:
            pass
        elif choice < 0.67:
            world.elect(random.choice(placeable))
        else:
            if choice < 0.9 and len(world.listed) < 8:
                world.place(random.choice(placeable if random.random() < 0.8 else NODES))
            if choice > 0.77 and len(world.listed) > 1:
                world.listed.remove(random.choice(world.listed))
        world.run(random.uniform(0, 1.5))


def _come_to_rest(world):
    _expect_running(world, world.listed, "a healthy network")

    def view_follows():
        placed = {pod.member for pod in world.listed}
        told = [world.briefings.get(member.node) for member in placed]
        current = all(one and not one.survey and set(one.view) == placed for one in told)
        return current and set(world.stored.members) == placed and not world.stored.openings

    if not world.run(PATIENCE, until=view_follows):
        raise Violation("stranded", "the view stays frozen on a healthy network")


def _expect_running(world, pods, when):
    if not world.run(PATIENCE, until=lambda: all(pod.running for pod in pods)):
        waiting = [pod.member for pod in pods if not pod.running]
        raise Violation("stranded", f"{waiting} never started: {when}")


def failures(seeds, rules=None):
    """Each seed that breaks a promise, with its `Violation`."""
    for seed in seeds:
        try:
            simulate(seed, rules)
        except Violation as violation:
            yield seed, violation


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 1000
    broken = list(failures(range(count)))
    for seed, violation in broken:
        print(f"seed {seed}: {violation}")
    print(f"gate: {count - len(broken)} of {count} seeds kept every promise")
    sys.exit(bool(broken))
