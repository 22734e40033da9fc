"""The one admission server. Every replica runs it, so it needs no leader."""

import functools
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

import msgspec
from aiohttp import web

from zonewatch.common.listener import listen
from zonewatch.config.errors import ZonewatchError
from zonewatch.config.gate import AdmissionSettings
from zonewatch.daemon.admission import self_check
from zonewatch.daemon.admission.certificate import Certificate
from zonewatch.kube.client.api import KubeClient

Handler = Callable[[dict[str, Any]], Awaitable[dict[str, Any]]]
"""Takes an AdmissionReview's `request`, and returns its `response`."""

_LARGEST_REVIEW = 8 << 20
_MOST_CONNECTIONS = 1024


class AdmissionServer:
    def __init__(
        self,
        settings: AdmissionSettings,
        kube: KubeClient,
        namespace: str,
        handlers: Mapping[str, Handler],
    ) -> None:
        self._settings = settings
        self._certificate = Certificate(kube, namespace, settings.name)
        self._handlers = {**handlers, self_check.PATH: self_check.answer}

    async def run(self) -> None:
        application = web.Application(client_max_size=_LARGEST_REVIEW)
        for path, handler in self._handlers.items():
            application.router.add_post(path, functools.partial(_review, handler))
        runner = web.AppRunner(application, access_log=None, shutdown_timeout=1)
        await runner.setup()
        try:
            address, port = self._settings.address or None, self._settings.port
            try:
                listeners = listen(address, port, _MOST_CONNECTIONS)
            except OSError as error:
                raise ZonewatchError(f"gate.admission.port {port}: {error}") from None
            for listener in listeners:
                await web.SockSite(runner, listener, ssl_context=self._certificate.context).start()
            await self._certificate.run()
        finally:
            await runner.cleanup()


async def _review(handler: Handler, request: web.Request) -> web.Response:
    try:
        response = await handler(msgspec.json.decode(await request.read())["request"])
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise web.HTTPBadRequest(text=f"not a review of a valid object: {error!r}") from None
    answer = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}
    return web.json_response(answer | {"response": response})
