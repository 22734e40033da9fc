"""Starts the actions. Without one switched on, it asks nothing of the cluster."""

from zonewatch.actions.drain import DrainAction
from zonewatch.actions.fence import FenceAction
from zonewatch.daemon.acting.draining import Drainer
from zonewatch.daemon.acting.fencing import Fencer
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
        works = [Reconciler(replica, acting).run()]
        for action in acting.planner.actions:
            if isinstance(action, DrainAction):
                works.append(Drainer(replica, acting, action).run())
            elif isinstance(action, FenceAction):
                works.append(Fencer(replica, acting, action).run())
        await run_together(*works)

    await run_together(
        acting.pause.run(replica.kube, settings.kubernetes.namespace), replica.while_leading(lead)
    )
