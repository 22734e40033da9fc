"""A sink that appends events to a file, and an action that notes a cut zone on its nodes."""

import asyncio
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from zonewatch.actions.wishes import Action, Mark, Wish
from zonewatch.config.actions import ActionSettings
from zonewatch.detectors.events import Event
from zonewatch.detectors.picture import Picture
from zonewatch.sinks.base import Sink, SinkContext


class FileSink(Sink):
    batch_size = 100

    def __init__(self, path: Path) -> None:
        self._path = path

    async def send(self, events: Sequence[Event]) -> None:
        await asyncio.to_thread(self._append, b"".join(event.body + b"\n" for event in events))

    def _append(self, lines: bytes) -> None:
        with self._path.open("ab") as file:
            file.write(lines)
            file.flush()
            os.fsync(file.fileno())


class NoteAction:
    name = "note"

    def __init__(self, text: str) -> None:
        self._mark = Mark.annotation("zonewatch.io/note", text)

    def wishes(self, picture: Picture, now: float) -> Iterator[Wish]:
        for zone in picture.zones.values():
            if zone.state == "partitioned":
                yield Wish.about("zone", zone, self._mark)


def create_sink(options: dict[str, Any], context: SinkContext) -> Sink:
    if "path" not in options:
        raise ValueError("it needs the option path")
    return FileSink(Path(options["path"]))


def create_action(settings: ActionSettings) -> Action:
    return NoteAction(str(settings.plugins["note"].get("text", "this zone is cut off")))
