"""What the formats for people share: an event's severity, its headline, the workloads hit."""

import asyncio
import logging
from collections.abc import Sequence

from zonewatch.detectors.events import Event
from zonewatch.sinks.base import SinkContext, describe

log = logging.getLogger(__name__)

SEVERITIES = ("info", "warning", "critical")
WORKLOADS_PATIENCE = 2.0
MOST_LISTED = 15


def severity(scope: str, state: str) -> str:
    if state in ("partitioned", "unreachable") and scope != "node":
        return "critical"
    if state in ("partitioned", "unreachable", "degraded", "blind", "held", "recovering"):
        return "warning"
    return "info"


def headline(event: Event) -> str:
    verb = (
        "has" if event.state == "recovered" else "is in" if event.state == "maintenance" else "is"
    )
    return f"{event.scope.capitalize()} {event.name} {verb} {event.state}"


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - MOST_LISTED} more" if len(names) > MOST_LISTED else ""
    return ", ".join(names[:MOST_LISTED]) + more


async def workloads_hit(context: SinkContext, nodes: Sequence[str]) -> str:
    """Empty if the API does not tell at once: the message matters more than this detail."""
    try:
        async with asyncio.timeout(WORKLOADS_PATIENCE):
            return listed(await context.workloads_on(nodes)) if nodes else ""
    except Exception as error:
        log.info("a message goes out without the workloads hit: %s", describe(error))
        return ""
