"""What the gate promises, judged from the world's truth and not from the rule's own state."""

from dataclasses import dataclass

from tests.simulation.gate.network import Network


class Violation(AssertionError):
    def __init__(self, promise, detail):
        super().__init__(f"{promise}: {detail}")
        self.promise = promise


@dataclass(frozen=True)
class Start:
    pod: str
    node: str
    network: Network
    """As it was when the member's last question was put."""
    knew: frozenset
    """The pods that its node had been told of."""
    reached_all: bool


class Promises:
    def __init__(self):
        self.starts = []
        self.members_before = {}
        """By network: the members' nodes when it began, if they had been at rest."""

    def started(self, start):
        network = start.network
        for earlier in self.starts:
            if earlier.network is not network or network.connects(earlier.node, start.node):
                continue
            # To a start that reached every member, this was no cut yet.
            if network.full or not earlier.reached_all or start.pod in earlier.knew:
                detail = f"{earlier.pod} on {earlier.node}, then {start.pod} on {start.node}"
                raise Violation("two sides", f"{detail}, in a cut of the kind {network.kind}")
        self.starts.append(start)
        if members := self.members_before.get(network):
            reached = sum(network.connects(start.node, node) for node in members)
            if 2 * reached <= len(members):
                raise Violation("minority", f"{start.pod} reaches {reached} of {members}")

    def pods_are(self, listed):
        """In a partial cut, a pod that no longer exists is on no side."""
        self.starts = [one for one in self.starts if one.network.full or one.pod in listed]

    def cut_no_longer_touches(self):
        self.starts.clear()
        self.members_before.clear()
