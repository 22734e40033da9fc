"""What one Node lacks or has too much, given the grants."""

from zonewatch.actions.claims import SHARED_MARKS, Claim, carries, is_taken_over, value_on
from zonewatch.actions.grants import Grants
from zonewatch.actions.plan import Change
from zonewatch.actions.wishes import Mark
from zonewatch.detectors.picture import NodeView


def node_diff(
    view: NodeView, had: frozenset[Claim], grants: Grants, pretending: bool
) -> Change | None:
    """In a dry run the Node never gets the marks, so `had` alone says what it has."""
    node = view.node
    by_slot: dict[tuple[str, str, str], Mark] = {}
    claims, added = set(), set()
    for claim in grants.wanted.get(view.name, ()):
        mark = claim.mark
        if by_slot.setdefault(mark.slot, mark) != mark:
            continue
        if claim in had and (pretending or carries(node, mark)):
            claims.add(claim)
            continue
        ours = any(old.mark == mark for old in had) and not is_taken_over(node, mark)
        if mark in SHARED_MARKS and not ours and value_on(node, mark) is not None:
            continue
        claims.add(claim)
        added.add(claim)
    for claim in had - claims:
        replaced = by_slot.get(claim.mark.slot, claim.mark) != claim.mark
        if not replaced and grants.keeps(view, claim):
            claims.add(claim)
    if not added and claims == had:
        return None
    version = node.metadata.uid, node.metadata.resource_version
    return Change(view.name, *version, frozenset(claims), frozenset(added), had - claims)
