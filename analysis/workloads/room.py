"""What the nodes have left, as pods are placed on them."""

from collections import defaultdict
from collections.abc import Sequence

from zonewatch.analysis.workloads.node_sets import NodeSet
from zonewatch.analysis.workloads.pods import Requests


class Room:
    """Room only shrinks, so a node that was too small is not tried for more than it had left."""

    def __init__(self, free: Sequence[dict[str, int] | None]) -> None:
        self._free = list(free)
        self._short: dict[str, dict[int, NodeSet]] = defaultdict(lambda: defaultdict(int))
        """By resource, and by roughly how much of it they had."""
        self._requests: Requests = ()
        self._ruled_out: NodeSet = 0
        """For the latest requests, since replicas come in a row."""

    def take(self, among: NodeSet, requests: Requests) -> int | None:
        """The position of the node that takes the pod."""
        if requests != self._requests:
            self._requests, self._ruled_out = requests, self._too_small(requests)
        untried = among ^ (among & self._ruled_out)
        while untried:
            if self._takes(position := untried.bit_length() - 1, requests):
                return position
            untried ^= 1 << position
            self._ruled_out |= 1 << position
        return None

    def _too_small(self, requests: Requests) -> NodeSet:
        found = 0
        for resource, amount in requests:
            size = _rounded_down(amount)
            for left, nodes in self._short[resource].items():
                if left < size:
                    found |= nodes
        return found

    def _takes(self, position: int, requests: Requests) -> bool:
        if (free := self._free[position]) is None:
            return True
        for resource, amount in requests:
            if (left := free.get(resource, 0)) < amount:
                self._short[resource][_rounded_down(max(left, 0))] |= 1 << position
                return False
        self._free[position] = free | {name: free[name] - amount for name, amount in requests}
        return True


def _rounded_down(amount: int) -> int:
    """To five significant bits, so that there are few sizes to go through."""
    dropped = max(0, amount.bit_length() - 5)
    return amount >> dropped << dropped
