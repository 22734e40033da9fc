"""Serves the HTTP API and the page."""

import asyncio

from aiohttp import web

from zonewatch.config.web import split_address
from zonewatch.daemon.controller.replica import Replica


async def run(replica: Replica) -> None:
    async def live(request: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def ready(request: web.Request) -> web.Response:
        return web.Response(status=200 if replica.picture.synced else 503)

    app = web.Application()
    app.add_routes([web.get("/healthz", live), web.get("/readyz", ready)])
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    try:
        await web.TCPSite(runner, *split_address(replica.settings.web.listen or "")).start()
        await asyncio.Event().wait()
    finally:
        await runner.cleanup()
