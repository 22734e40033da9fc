"""The latest events, which every stream reads at its own pace."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from zonewatch.detectors.events import Event

Place = tuple[int, int]
"""An event's sequence, and its index among those that share it: the same on every replica."""

MOST_BYTES = 8 * 2**20
_CHUNK = 100
_OVERHEAD = 400


@dataclass(frozen=True, slots=True)
class Chunk:
    events: Sequence[Event]
    first_index: int
    shared: bool
    """False for a replica's word about itself, which has no place in the others' order."""

    @property
    def size(self) -> int:
        return sum(len(event.body) + _OVERHEAD for event in self.events)

    @property
    def last(self) -> Place:
        return self.events[-1].sequence, self.first_index + len(self.events) - 1


class Backlog:
    def __init__(self, most_bytes: int = MOST_BYTES) -> None:
        self.start = 0
        self.end = 0
        self.grown = asyncio.Event()
        self._chunks: dict[int, Chunk] = {}
        self._room = most_bytes
        self._sequence = 0
        self._complete_after: Place | None = None

    def __getitem__(self, position: int) -> Chunk:
        return self._chunks[position]

    def add(self, events: Sequence[Event], shared: bool = True) -> None:
        """One transition's events. What a new leader sends again is here already."""
        if not events or (shared and events[0].sequence <= self._sequence):
            return
        if shared:
            self._sequence = events[0].sequence
            self._complete_after = self._complete_after or (self._sequence, 0)
        first = self.end
        for index in range(0, len(events), _CHUNK):
            chunk = self._chunks[self.end] = Chunk(events[index : index + _CHUNK], index, shared)
            self._room -= chunk.size
            self.end += 1
        while self._room < 0 and self.start < first:
            chunk = self._chunks.pop(self.start)
            self._room += chunk.size
            self.start += 1
            if chunk.shared:
                self._complete_after = chunk.last
        self.grown.set()
        self.grown = asyncio.Event()

    def has_all_after(self, place: Place) -> bool:
        return self._complete_after is not None and place >= self._complete_after
