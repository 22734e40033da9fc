"""Webhooks: CloudEvents over HTTP, signed as Standard Webhooks."""

from collections.abc import Sequence

from zonewatch.config.sinks import WebhookSettings
from zonewatch.detectors.events import Event
from zonewatch.sinks.base import Sink, SinkContext
from zonewatch.sinks.poster import Poster


class WebhookSink(Sink):
    two_lanes = True

    def __init__(self, settings: WebhookSettings, context: SinkContext) -> None:
        self._poster = Poster(settings, context)

    async def send(self, events: Sequence[Event]) -> None:
        for event in events:
            await self._poster.post(
                event.id, event.body, "application/cloudevents+json", event.traceparent
            )

    async def check(self) -> None:
        await self._poster.request("OPTIONS")

    async def close(self) -> None:
        await self._poster.close()


def create(options: object, context: SinkContext) -> Sink:
    return WebhookSink(WebhookSettings.model_validate(options), context)
