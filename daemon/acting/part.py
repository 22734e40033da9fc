"""Starts the actions. Without one switched on, it asks nothing of the cluster."""

from zonewatch.daemon.acting.hub import Acting
from zonewatch.daemon.acting.reconciler import Reconciler
from zonewatch.daemon.controller.replica import Replica
from zonewatch.daemon.controller.tasks import run_together


async def run(replica: Replica) -> None:
    settings = replica.settings
    if not settings.actions.enabled and not settings.gate.enabled:
        return
    acting = Acting.of(replica)

    async def lead() -> None:
        await Reconciler(replica, acting).run()

    await run_together(
        acting.pause.run(replica.kube, settings.kubernetes.namespace), replica.while_leading(lead)
    )
