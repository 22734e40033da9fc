"""What the detector's picture says about the nodes of a quorum's members."""

from collections.abc import Iterable

from zonewatch.actions.fence import is_off_for_good
from zonewatch.config.actions import FenceSettings
from zonewatch.detectors.picture import Picture
from zonewatch.gate.protocol import Member
from zonewatch.gate.view import NodeStates

_LOST = ("unreachable", "partitioned", "recovering")


class NodeStateReader:
    def __init__(self, fence: FenceSettings) -> None:
        self._fence = fence
        self.gone: set[str] = set()
        """The nodes whose Node the API has said does not exist."""
        self._seen_outside_a_cut: set[str] = set()

    def read(self, members: Iterable[Member], picture: Picture) -> NodeStates:
        troubled: set[str] = set()
        blamed: set[str] = set()
        dead: set[str] = set()
        seen: set[str] = set()
        for member in members:
            name, node = member.node, picture.nodes.get(member.node)
            zone = picture.zones.get(member.zone or "")
            cut_off = zone is not None and zone.state == "partitioned"
            if cut_off:
                blamed.add(name)
            # A Node that was deleted during a cut, or before we saw it, may well be running still.
            if not cut_off if node else name in self._seen_outside_a_cut:
                seen.add(name)
            if node is None:
                (dead if name in self.gone and name in seen else troubled).add(name)
            elif is_off_for_good(node.node, self._fence):
                dead.add(name)
            elif cut_off or node.state in _LOST:
                troubled.add(name)
        self._seen_outside_a_cut = seen
        return NodeStates(frozenset(troubled), frozenset(blamed), frozenset(dead))
