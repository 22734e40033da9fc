"""What a Node's conditions, taints and verdict say about the pods on it."""

from zonewatch.actions.fence import cloud_is_trusted
from zonewatch.config.actions import FenceSettings
from zonewatch.detectors.conditions import ready_condition
from zonewatch.detectors.maintenance_signals import is_shut_down
from zonewatch.detectors.picture import NodeView
from zonewatch.kube.objects.meta import Condition
from zonewatch.kube.objects.nodes import Node
from zonewatch.kube.objects.well_known import OUT_OF_SERVICE_TAINT, POWERED_OFF_TAINTS

_SILENT = ("suspect", "unreachable", "partitioned")


def readiness(node: Node) -> Condition:
    return ready_condition(node) or Condition("Ready", "True")


def has_taint(node: Node, *keys: str) -> bool:
    return any(taint.key in keys for taint in node.spec.taints or ())


def is_silent(view: NodeView) -> bool:
    return view.state in _SILENT or readiness(view.node).status == "Unknown"


def is_lost(view: NodeView) -> bool:
    return is_silent(view) or readiness(view.node).status != "True"


def is_off_for_good(node: Node) -> bool:
    """A machine that its cloud calls shut down may only be suspended, with its pods in memory."""
    by_the_cloud = is_shut_down(node) and cloud_is_trusted(node, FenceSettings())
    return by_the_cloud or has_taint(node, OUT_OF_SERVICE_TAINT)


def may_run_unseen(view: NodeView) -> bool:
    """Silent, and nothing says that it is off."""
    return is_silent(view) and not has_taint(view.node, *POWERED_OFF_TAINTS)
