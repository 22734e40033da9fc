"""Keeps the dispatcher's sinks in step with the WebhookSinks, on every replica."""

import asyncio
import contextlib
import logging

from zonewatch.config.settings import Settings
from zonewatch.daemon.core.leadership import Leadership
from zonewatch.daemon.webhooksinks.registration import Registration
from zonewatch.kube.client.api import KubeClient
from zonewatch.kube.client.informer import Informer
from zonewatch.sinks.dispatcher import Dispatcher
from zonewatch.sinks.webhook_resource import Resource, sinks_path

log = logging.getLogger(__name__)

EXPECTED = "webhooks"


class WebhookSinks:
    def __init__(
        self, settings: Settings, kube: KubeClient, leadership: Leadership, dispatcher: Dispatcher
    ) -> None:
        self._settings = settings
        self._kube = kube
        self._leadership = leadership
        self._dispatcher = dispatcher
        dispatcher.expect(EXPECTED)

    async def run(self) -> None:
        settings, kube, dispatcher = self._settings, self._kube, self._dispatcher
        changed = asyncio.Event()
        informer: Informer[Resource] = Informer(
            kube, sinks_path(settings), dict, on_change=changed.set
        )
        running: dict[str, tuple[Registration, asyncio.Task[None]]] = {}
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(informer.run(optional=True))
            while True:
                changed.clear()
                present = {one["metadata"]["uid"]: one for one in informer.objects.values()}
                for uid in running.keys() - present.keys():
                    registration, task = running.pop(uid)
                    task.cancel()
                    dispatcher.remove(registration.name)
                    log.info("removed %s", registration.name)
                for uid, resource in present.items():
                    if uid not in running:
                        registration = Registration(
                            settings, kube, self._leadership, dispatcher, resource
                        )
                        running[uid] = registration, tasks.create_task(registration.run())
                        log.info("added %s", registration.name)
                    running[uid][0].resource = resource
                if informer.synced.is_set() or informer.unavailable:
                    dispatcher.settled(EXPECTED)
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(1):
                        await changed.wait()
