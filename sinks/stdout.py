"""Events on standard output, as JSON Lines or as text."""

import asyncio
import contextlib
import os
import select
import sys
import threading
from collections.abc import Sequence

from zonewatch.config.text import printable
from zonewatch.detectors.events import Event, timestamp
from zonewatch.sinks.base import Sink, SinkContext
from zonewatch.sinks.record import follows_zone, record_of


def text_line(event: Event) -> str:
    record = record_of(event)
    return printable(
        f"{timestamp(event.time)}  {event.subject:<24} {event.state:<12} {event.confidence:<10}"
        f"{record.reason}: {record.message}"
    )


class StdoutSink(Sink):
    batch_size = 200

    def __init__(self, as_text: bool) -> None:
        self._as_text = as_text

    async def send(self, events: Sequence[Event]) -> None:
        if self._as_text:
            lines = [text_line(event).encode() for event in events if not follows_zone(event)]
        else:
            lines = [event.body for event in events]
        if lines:
            await _write_aside(lines)


async def _write_aside(lines: list[bytes]) -> None:
    """A reader that stops reading must hold up neither the event loop nor the exit."""
    loop, done = asyncio.get_running_loop(), asyncio.Event()
    errors: list[Exception] = []

    def write() -> None:
        try:
            for chunk in _chunks(lines):
                _write_all(sys.stdout.fileno(), chunk)
        except Exception as error:
            errors.append(error)
        with contextlib.suppress(RuntimeError):
            loop.call_soon_threadsafe(done.set)

    threading.Thread(target=write, daemon=True).start()
    await done.wait()
    if errors:
        raise errors[0]


def _chunks(lines: list[bytes]) -> list[bytes]:
    """Whole lines that a pipe takes in one piece, so that no log line lands inside an event."""
    chunks = [b""]
    for line in lines:
        if len(chunks[-1]) + len(line) >= select.PIPE_BUF:
            chunks.append(b"")
        chunks[-1] += line + b"\n"
    return chunks


def _write_all(descriptor: int, content: bytes) -> None:
    while content:
        try:
            content = content[os.write(descriptor, content) :]
        except BlockingIOError:
            select.select([], [descriptor], [])


def create(options: object, context: SinkContext) -> Sink:
    return StdoutSink(as_text=context.output == "text")
