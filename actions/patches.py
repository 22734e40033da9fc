"""From a planned change to the merge patch that makes it."""

from collections.abc import Collection
from typing import Any

import msgspec

from zonewatch.actions.claims import RECORD, Claim, encode, is_taken_over
from zonewatch.actions.plan import Plan
from zonewatch.actions.wishes import Mark
from zonewatch.detectors.events import whole_seconds
from zonewatch.kube.objects.nodes import Node
from zonewatch.kube.objects.taints import Taint

Patch = dict[str, Any]


def node_patch(node: Node, plan: Plan) -> Patch | None:
    """None if there is nothing to do, or if the plan was made for another version of the Node."""
    change = plan.changes.get(node.metadata.name)
    version = node.metadata.uid, node.metadata.resource_version
    if change is None or version != (change.uid, change.resource_version):
        return None
    kept = {claim.mark.slot for claim in change.claims}
    lift = [claim.mark for claim in change.lifted if claim.mark.slot not in kept]
    lift = [mark for mark in lift if not is_taken_over(node, mark)]
    add = {claim.mark for claim in change.added}
    return marks_patch(node, change.claims, add, lift, plan.time)


def marks_patch(
    node: Node, claims: Collection[Claim], add: Collection[Mark], lift: Collection[Mark], now: float
) -> Patch:
    """The list of taints can only be replaced whole: `resourceVersion` protects others' entries."""
    metadata: Patch = {
        "uid": node.metadata.uid,
        "resourceVersion": node.metadata.resource_version,
        "annotations": {RECORD: encode(claims) if claims else None},
    }
    spec: Patch = {}
    for mark, wanted in [*((mark, False) for mark in lift), *((mark, True) for mark in add)]:
        if mark.kind == "cordon":
            spec["unschedulable"] = wanted or None
        elif mark.kind != "taint":
            metadata.setdefault(f"{mark.kind}s", {})[mark.key] = mark.value if wanted else None
    if touched := {(mark.key, mark.effect) for mark in (*add, *lift) if mark.kind == "taint"}:
        taints = [one for one in node.spec.taints or () if (one.key, one.effect) not in touched]
        taints += [_taint(mark, now) for mark in sorted(add) if mark.kind == "taint"]
        spec["taints"] = msgspec.to_builtins(taints) or None
    return {"metadata": metadata, "spec": spec} if spec else {"metadata": metadata}


def _taint(mark: Mark, now: float) -> Taint:
    # Pods' `tolerationSeconds` count from it.
    added = whole_seconds(now)
    evicts = mark.effect == "NoExecute"
    return Taint(mark.key, mark.effect, mark.value or None, added if evicts else None)
