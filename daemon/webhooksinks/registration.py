"""One WebhookSink in one replica: its place in the dispatcher, and its status."""

import asyncio
import logging
import time
from collections.abc import Sequence
from typing import Any

from zonewatch.config.errors import InputError
from zonewatch.config.settings import Settings
from zonewatch.config.sinks import WebhookSettings
from zonewatch.daemon.core.leadership import Leadership
from zonewatch.detectors.events import Event, whole_seconds
from zonewatch.kube.client.api import KubeClient
from zonewatch.kube.client.errors import ApiError
from zonewatch.sinks import webhook, webhook_resource
from zonewatch.sinks.base import Sink, UnavailableError
from zonewatch.sinks.delivery import SinkStatus
from zonewatch.sinks.dispatcher import Dispatcher
from zonewatch.sinks.trial import try_out
from zonewatch.sinks.webhook_resource import Resource

log = logging.getLogger(__name__)

RECONCILE_EVERY = 1.0
SECRET_EVERY = 15.0
SECRET_EVERY_WHILE_FAILING = 2.0
SET_ASIDE_SHOWN = 10


class _Unusable(Sink):
    """Holds the place of a sink that cannot be built yet, so that its events wait."""

    def __init__(self, problem: str) -> None:
        self._problem = problem

    async def send(self, events: Sequence[Event]) -> None:
        raise UnavailableError(self._problem)


class Registration:
    def __init__(
        self,
        settings: Settings,
        kube: KubeClient,
        leadership: Leadership,
        dispatcher: Dispatcher,
        resource: Resource,
    ) -> None:
        self._install = settings
        self._kube = kube
        self._leadership = leadership
        self._dispatcher = dispatcher
        self.resource = resource
        self.name = webhook_resource.PREFIX + resource["metadata"]["name"]
        self._settings: WebhookSettings | None = None
        self._problem: str | None = None
        self._generation = 0
        self._secret_read_at = 0.0
        self._backfilling = False
        self._resend = resource.get("status", {}).get("resend", "")
        self._test: dict[str, str] = {}
        self._dispatcher.add(self.name, _Unusable("its Secret has not been read yet"))

    async def run(self) -> None:
        while True:
            try:
                await self._reconcile(self.resource)
            except ApiError as error:
                level = logging.WARNING if error.status == 403 else logging.DEBUG
                log.log(level, "%s: %s", self.name, error)
                await asyncio.sleep(30 if error.status == 403 else 1)
            await asyncio.sleep(RECONCILE_EVERY)

    async def _reconcile(self, resource: Resource) -> None:
        failing = self._problem or self._state().last_error
        every = SECRET_EVERY_WHILE_FAILING if failing else SECRET_EVERY
        test = webhook_resource.request_in(resource, webhook_resource.TEST)
        status = resource.get("status", {})
        answered = ("", self._test.get("request"), status.get("test", {}).get("request"))
        testing = test not in answered and self._leadership.leading
        respecified = resource["metadata"]["generation"] != self._generation
        if respecified or testing or time.monotonic() - self._secret_read_at > every:
            await self._configure(resource)
        if (
            resend := webhook_resource.request_in(resource, webhook_resource.RESEND)
        ) != self._resend:
            self._resend = resend
            self._dispatcher.resend(self.name)
        if not self._leadership.leading:
            self._backfilling = False
            return
        if self._settings and not (status.get("greeted") or self._backfilling):
            self._backfilling = True
            self._dispatcher.backfill(self.name)
        if testing:
            self._test = {"request": test, "problem": await self._try_out() or ""}
        wanted = self._status(status) | {
            "exemptGeneration": webhook_resource.exempt_generation(resource)
        }
        if any(status.get(key) != value for key, value in wanted.items()):
            meta = resource["metadata"]
            path = f"{webhook_resource.sinks_path(self._install)}/{meta['name']}/status"
            body = {"metadata": {"resourceVersion": meta["resourceVersion"]}, "status": wanted}
            await self._kube.patch(path, body)

    async def _configure(self, resource: Resource) -> None:
        generation = resource["metadata"]["generation"]
        try:
            settings = webhook_resource.webhook_settings(
                resource["spec"], await self._secret(resource)
            )
            if settings != self._settings:
                sink = webhook.create(settings, self._dispatcher.context)
                self._dispatcher.add(self.name, sink, filter=settings.filter)
            self._settings, self._problem = settings, None
        except InputError as error:
            if str(error) != self._problem:
                log.warning("%s: %s", self.name, error)
            self._problem = str(error)
            # While only its Secret is amiss, as when one is replaced, the last good one serves.
            if generation != self._generation or not self._settings:
                self._settings = None
                self._dispatcher.add(self.name, _Unusable(self._problem))
        self._generation, self._secret_read_at = generation, time.monotonic()

    async def _secret(self, resource: Resource) -> dict[str, str]:
        if not (name := webhook_resource.secret_name(resource)):
            return {}
        path = f"{webhook_resource.secrets_path(self._install)}/{name}"
        try:
            secret = await self._kube.get(path)
        except ApiError as error:
            if error.status in (403, 404):
                missing = f"the Secret {name} does not exist"
                raise InputError(missing if error.status == 404 else str(error)) from None
            raise
        webhook_resource.check_may_use(resource, secret)
        return webhook_resource.secret_values(secret)

    async def _try_out(self) -> str | None:
        if not self._settings:
            return self._problem
        sink = webhook.create(self._settings, self._dispatcher.context)
        return await try_out(sink, self._install.cluster)

    def _state(self) -> SinkStatus:
        return self._dispatcher.status_of(self.name)

    def _status(self, before: Resource) -> dict[str, Any]:
        state, cursors = self._state(), self._dispatcher.outbox.cursors
        problem = self._problem or state.last_error
        ready = {
            "type": "Ready",
            "status": "False" if problem else "True",
            "reason": "Invalid" if self._problem else "Failing" if problem else "Delivering",
            "message": problem or "",
            "lastTransitionTime": whole_seconds(time.time()),
        }
        for earlier in before.get("conditions", []):
            if earlier["status"] == ready["status"]:
                ready["lastTransitionTime"] = earlier["lastTransitionTime"]
        aside = list(cursors.set_aside[self.name].values())[-SET_ASIDE_SHOWN:]
        status = {
            "observedGeneration": self._generation,
            "conditions": [ready],
            "replica": self._leadership.identity,
            "greeted": before.get("greeted") or (self._backfilling and not cursors.due[self.name]),
            "backlog": state.backlog,
            "delivered": state.delivered,
            "dropped": state.dropped,
            "setAside": state.set_aside,
            "lastSetAside": [
                f"{one.event.subject} {one.event.state}: {one.refusal}" for one in aside
            ],
            "resend": self._resend,
        }
        if state.last_delivery:
            status["lastDelivery"] = whole_seconds(state.last_delivery)
        return status | ({"test": self._test} if self._test else {})
