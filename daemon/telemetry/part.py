"""Metrics and traces of a replica."""

import asyncio

from zonewatch.daemon.controller.replica import Replica


async def run(replica: Replica) -> None:
    await asyncio.Event().wait()
