"""Who reaches whom. A probe is a round trip, so a one-way cut separates both ends."""

import itertools
from dataclasses import dataclass

ZONES = "abc"
NODES = [f"{zone}{number}" for zone in ZONES for number in (1, 2, 3)]


@dataclass(frozen=True, eq=False)
class Network:
    kind: str = "healthy"
    blocked: frozenset = frozenset()
    """Pairs of nodes."""
    api: str | None = "a1"
    """A node on the side that has etcd's quorum. None: there is no such side."""
    blamed: frozenset = frozenset()
    """What the detector will say, once it has noticed."""
    full: bool = False
    spares_controllers: bool = False
    deaf: frozenset = frozenset()
    """Nodes whose agents reach no controller, whatever else they reach."""

    def connects(self, one, other):
        return frozenset((one, other)) not in self.blocked

    def carries_control(self, one, other):
        return self.spares_controllers or self.connects(one, other)

    def has_api(self, node):
        return self.api is not None and self.carries_control(node, self.api)

    def joins(self, nodes):
        return all(self.connects(*pair) for pair in itertools.combinations(nodes, 2))


def _between(these, those):
    return frozenset(frozenset((one, other)) for one in these for other in those if one != other)


def _zone(zone):
    return {node for node in NODES if node[0] == zone}


def random_fault(random):
    first, second, third = random.sample(ZONES, 3)
    kind = random.choice(["zone", "zone", "any two sides", "partial", "partial", "links", "outage"])
    spares = random.random() < 0.25
    deaf = frozenset(random.sample(NODES, random.choice([0, 0, 4, 7])))
    if kind == "outage":
        return Network(kind, api=None)
    if kind == "partial":
        blamed = frozenset(random.choice([_zone(first), _zone(second), ()]))
        api = random.choice([first, third]) + "1"
        return Network(
            kind, _between(_zone(first), _zone(second)), api, blamed, False, spares, deaf
        )
    if kind == "links":
        pairs = [frozenset(random.sample(NODES, 2)) for _ in range(random.randint(3, 12))]
        return Network(
            kind, frozenset(pairs), random.choice(NODES), frozenset(), False, spares, deaf
        )
    lost = _zone(first) if kind == "zone" else set(random.sample(NODES, random.randint(1, 5)))
    rest = sorted(set(NODES) - lost)
    api = random.choice(rest) if random.random() < 0.9 else None
    return Network(kind, _between(lost, rest), api, frozenset(lost), True, spares)
