"""Which marks on a node are ours. The node itself records it, so that no crash can lose it."""

import functools
from collections.abc import Iterable

import msgspec

from zonewatch.actions.wishes import (
    CORDON,
    EXCLUDE_FROM_LOAD_BALANCERS,
    OUT_OF_SERVICE,
    PREFIX,
    Mark,
)
from zonewatch.common.decoding import UNREADABLE
from zonewatch.config.actions import TAINT_PREFIXES
from zonewatch.kube.objects.nodes import Node

RECORD = f"{PREFIX}marks"
_BUILT_IN_TAINTS = {
    prefix + name for prefix in TAINT_PREFIXES for name in ("partitioned", "unreachable")
}
STATE = f"{PREFIX}state"
VERSION = 1
SHARED_MARKS = (CORDON, OUT_OF_SERVICE, EXCLUDE_FROM_LOAD_BALANCERS)
"""Others set these too, so they are ours only if the record says so."""


class Claim(msgspec.Struct, frozen=True, order=True):
    action: str
    subject: str
    mark: Mark


class _Version(msgspec.Struct):
    version: int


class _Record(_Version):
    claims: tuple[Claim, ...]


def may_set(mark: Mark) -> bool:
    if mark in SHARED_MARKS:
        return True
    if mark.kind == "taint":
        return mark.key.startswith(TAINT_PREFIXES)
    return mark.kind != "cordon" and mark.key.startswith(PREFIX) and mark.key != RECORD


def encode(claims: Iterable[Claim]) -> str:
    return msgspec.json.encode(_Record(VERSION, tuple(sorted(claims)))).decode()


@functools.lru_cache(maxsize=256)
def _decode(text: str) -> frozenset[Claim] | None:
    try:
        if msgspec.json.decode(text, type=_Version).version > VERSION:
            return None
        claims = msgspec.json.decode(text, type=_Record).claims
    except UNREADABLE:
        return frozenset()
    # A kubelet can write its Node's annotations, and must not make us lift what is not ours.
    return frozenset(claim for claim in claims if may_set(claim.mark))


def may_have_claims(node: Node) -> bool:
    """A quick test, for the many nodes that have none."""
    metadata = node.metadata
    return bool(
        node.spec.taints
        or (metadata.annotations and RECORD in metadata.annotations)
        or (metadata.labels and STATE in metadata.labels)
    )


def claims_on(node: Node, zone: str | None) -> frozenset[Claim] | None:
    """None if a later version of zonewatch wrote the record."""
    text = (node.metadata.annotations or {}).get(RECORD)
    recorded = _decode(text) if text else frozenset()
    if recorded is None:
        return None
    # The built-in marks are known by their keys, also after another writer dropped the record.
    found = [
        ("taint", Mark("taint", taint.key, taint.value or "", taint.effect))
        for taint in node.spec.taints or ()
        if taint.key in _BUILT_IN_TAINTS
    ]
    if state := (node.metadata.labels or {}).get(STATE):
        found.append(("label", Mark.label(STATE, state)))
    slots = {claim.mark.slot for claim in recorded}
    unrecorded = [
        Claim(action, _likely_subject(mark, node, zone), mark)
        for action, mark in found
        if mark.slot not in slots
    ]
    return recorded.union(unrecorded) if unrecorded else recorded


def _likely_subject(mark: Mark, node: Node, zone: str | None) -> str:
    if zone is not None and (mark.key.endswith("partitioned") or mark.value == "partitioned"):
        return f"zone/{zone}"
    return f"node/{node.metadata.name}"


def value_on(node: Node, mark: Mark) -> str | None:
    """What the node has in the mark's slot, whoever put it there."""
    if mark.kind == "taint":
        for taint in node.spec.taints or ():
            if taint.key == mark.key and taint.effect == mark.effect:
                return taint.value or ""
        return None
    if mark.kind == "cordon":
        return "" if node.spec.unschedulable else None
    entries = node.metadata.labels if mark.kind == "label" else node.metadata.annotations
    return entries.get(mark.key) if entries else None


def carries(node: Node, mark: Mark) -> bool:
    return value_on(node, mark) == mark.value


def is_taken_over(node: Node, mark: Mark) -> bool:
    """Somebody has given a shared mark a value of their own, which makes it theirs."""
    return mark in SHARED_MARKS and value_on(node, mark) not in (None, mark.value)


def is_ours(node: Node, mark: Mark) -> bool:
    return any(claim.mark == mark for claim in claims_on(node, None) or ())
