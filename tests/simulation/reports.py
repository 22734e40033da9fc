"""The reports that agents would send on a given network: for simulations and scenarios."""

from collections.abc import Callable, Collection, Mapping
from functools import lru_cache

from zonewatch.detectors.mesh.peers import Ring
from zonewatch.detectors.mesh.report import Reachability, Report


def reports(
    zones: Mapping[str, str | None],
    passes: Callable[[str, str], bool],
    listener: str | None = None,
    dead: Collection[str] = (),
) -> list[Report]:
    """One round, as a replica on the node `listener` hears it. Without a listener, all of it.

    `zones` names each node's zone, `passes` says whether packets get from one node to another, and
    `dead` are nodes that run, but whose agent does not.
    """

    def reachability(node: str, peer: str) -> Reachability:
        if peer in dead:
            return "mute" if passes(node, peer) and passes(peer, node) else "silent"
        if not passes(peer, node):
            return "silent"
        return "answers" if passes(node, peer) else "deaf"

    def arrives(report: Report, at: str) -> bool:
        relays = (peer for peer, heard in report.peers.items() if heard == "answers")
        return any(sender == at or passes(sender, at) for sender in (report.node, *relays))

    def report_of(node: str, partners: list[str]) -> Report:
        peers = {peer: reachability(node, peer) for peer in partners}
        silent = tuple(peer for peer, said in peers.items() if said == "silent")
        return Report(node=node, peers=peers, vanished=silent)

    sent = (
        report_of(node, partners)
        for node, partners in _partners(tuple(zones.items())).items()
        if node not in dead
    )
    return [report for report in sent if listener is None or arrives(report, listener)]


@lru_cache(maxsize=4)
def _partners(nodes: tuple[tuple[str, str | None], ...]) -> dict[str, list[str]]:
    ring = Ring()
    for node, zone in nodes:
        ring.add(node, zone)
    return {
        node: [choice.node for choice in ring.peers_of(node) if choice.pace == 1]
        for node, _ in nodes
    }
