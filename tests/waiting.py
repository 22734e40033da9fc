"""Tests wait for a fact, never for a length of time."""

import asyncio
import inspect
import time

PATIENCE = 90.0


def eventually(check, what, timeout=PATIENCE, every=0.1):
    """The first true value of `check()`."""
    deadline = time.monotonic() + timeout
    while not (value := check()):
        assert time.monotonic() < deadline, f"waited {timeout:.0f} s for {what}"
        time.sleep(every)
    return value


async def soon(check, what, timeout=PATIENCE, every=0.02):
    """`eventually`, inside an event loop. `check` may be a coroutine function."""
    deadline = time.monotonic() + timeout
    while True:
        value = check()
        if value := (await value if inspect.isawaitable(value) else value):
            return value
        assert time.monotonic() < deadline, f"waited {timeout:.0f} s for {what}"
        await asyncio.sleep(every)
