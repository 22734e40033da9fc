"""The leader's ZoneHealth objects and Kubernetes Events."""

from zonewatch.daemon.controller.replica import Replica
from zonewatch.daemon.controller.tasks import run_together
from zonewatch.daemon.native.kube_events import KubeEvents
from zonewatch.daemon.native.zone_health import keep_zone_health


async def run(replica: Replica) -> None:
    await run_together(
        KubeEvents(replica).run(), replica.while_leading(lambda: keep_zone_health(replica))
    )
