"""What a Node's conditions, taints and verdict say about the pods on it."""

from zonewatch.detectors.conditions import ready_condition
from zonewatch.detectors.picture import NodeView
from zonewatch.kube.objects.meta import Condition
from zonewatch.kube.objects.nodes import Node
from zonewatch.kube.objects.well_known import POWERED_OFF_TAINTS

_SILENT = ("suspect", "unreachable", "partitioned")


def readiness(node: Node) -> Condition:
    return ready_condition(node) or Condition("Ready", "True")


def has_taint(node: Node, *keys: str) -> bool:
    return any(taint.key in keys for taint in node.spec.taints or ())


def is_silent(view: NodeView) -> bool:
    return view.state in _SILENT or readiness(view.node).status == "Unknown"


def is_lost(view: NodeView) -> bool:
    return is_silent(view) or readiness(view.node).status != "True"


def may_run_unseen(view: NodeView) -> bool:
    """Silent, and nothing says that it is off."""
    return is_silent(view) and not has_taint(view.node, *POWERED_OFF_TAINTS)
