"""The latest incidents. Every replica keeps them, from what it hears and what is stored.

A record is a set of steps, so merging the two in any order, or twice, gives the same result.
"""

import asyncio
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from zonewatch.daemon.core.bus import ActionRecord, EventBus
from zonewatch.daemon.core.leadership import Leadership
from zonewatch.detectors.events import Event
from zonewatch.detectors.transitions import CLOSING, Transition
from zonewatch.detectors.verdicts.incidents import Recovery
from zonewatch.sinks.incidents import record
from zonewatch.sinks.incidents.record import ActionStep, Incident, Step, is_false_alarm
from zonewatch.sinks.record import REPLICA_GONE

MOST_INCIDENTS = 200
"""Of single nodes, and as many of all others: a thousand nodes must not push out a zone."""


@dataclass(slots=True)
class _IncidentParts:
    steps: list[Step] = field(default_factory=list)
    actions: list[ActionStep] = field(default_factory=list)
    nodes: set[str] = field(default_factory=set)
    large: bool = False
    assembled: tuple[Sequence[Transition], Incident] | None = None
    """The record, and what was open of it then."""

    def add(
        self, steps: Sequence[Step], actions: Sequence[ActionStep], nodes: Iterable[str]
    ) -> None:
        self.steps = record.bounded([*self.steps, *steps])
        if actions:
            self.actions = record.bounded_actions([*self.actions, *actions])
        self.nodes.update(nodes)
        self.large |= any(step.scope != "node" for step in steps)
        self.assembled = None

    @property
    def worth(self) -> tuple[bool, str]:
        return (
            (self.steps[-1].state not in CLOSING, self.steps[-1].time) if self.steps else (True, "")
        )


class History:
    def __init__(self, leadership: Leadership, bus: EventBus) -> None:
        self.changed = asyncio.Event()
        self._leadership = leadership
        self._entries: dict[str, _IncidentParts] = {}
        self._edition: list[int] = []
        self._still_open: dict[str, list[Transition]] = {}
        bus.on_transition(self._published)
        bus.on_action(self._acted)

    def find(self, id: str) -> Incident | None:
        return self._assemble(id, self._entries.get(id), self._open().get(id, ()))

    def kept(self) -> list[Incident]:
        return self._listing(self._entries, self._open())

    def listing(self) -> list[Incident]:
        """Also the open ones for which there is no room."""
        still_open = self._open()
        return self._listing(self._entries.keys() | still_open.keys(), still_open)

    def recoveries(self) -> list[Recovery]:
        return [
            Recovery(record.seconds(step.time), step.subject, id)
            for id, entry in self._entries.items()
            for step in entry.steps
            if step.state == "recovered"
        ]

    def note_what_is_open(self) -> None:
        """It may have begun before there was a history."""
        for transition in self._leadership.open_transitions():
            self._published(transition, ())

    def merge(self, stored: Incident) -> None:
        self._add(stored.id, stored.timeline, stored.actions, stored.nodes)

    def forget(self, id: str) -> None:
        self._entries.pop(id, None)

    def _published(self, transition: Transition, events: Sequence[Event]) -> None:
        # The leader cannot know whether a replica that is gone had gone blind.
        unheard_of = transition.reason == REPLICA_GONE and transition.incident not in self._entries
        if transition.incident and not (unheard_of or is_false_alarm(transition)):
            self._add(transition.incident, [Step.of(transition)], (), transition.nodes)
        self.changed.set()

    def _acted(self, did: ActionRecord) -> None:
        # An action can be quicker than the journal, so its verdict may be yet to come.
        if did.incident:
            step = ActionStep.of(did.time, did.action, did.outcome, did.subject, did.message)
            self._add(did.incident, (), [step], ())

    def _add(
        self, id: str, steps: Sequence[Step], actions: Sequence[ActionStep], nodes: Iterable[str]
    ) -> None:
        entries = self._entries
        entry = entries.setdefault(id, _IncidentParts())
        was_counted = bool(entry.steps) and (entry.large or not steps)
        entry.add(steps, actions, nodes)
        self.changed.set()
        if not was_counted and len(entries) > MOST_INCIDENTS:
            kind = entry.large, bool(entry.steps)
            alike = [key for key, one in entries.items() if (one.large, bool(one.steps)) == kind]
            if len(alike) > MOST_INCIDENTS:
                del entries[min(alike, key=lambda key: entries[key].worth)]

    def _open(self) -> dict[str, list[Transition]]:
        if self._edition != (edition := self._leadership.edition):
            self._edition, self._still_open = edition, {}
            for transition in self._leadership.open_transitions():
                if transition.incident and not is_false_alarm(transition):
                    self._still_open.setdefault(transition.incident, []).append(transition)
        return self._still_open

    def _listing(
        self, ids: Iterable[str], still_open: dict[str, list[Transition]]
    ) -> list[Incident]:
        found = (self._assemble(id, self._entries.get(id), still_open.get(id, ())) for id in ids)
        return list(filter(None, found))

    @staticmethod
    def _assemble(
        id: str, entry: _IncidentParts | None, still_open: Sequence[Transition]
    ) -> Incident | None:
        entry = entry or _IncidentParts()
        if not (entry.assembled and entry.assembled[0] is still_open):
            if not (steps := entry.steps or [Step.of(one) for one in still_open]):
                return None
            subjects = {transition.subject for transition in still_open}
            nodes = entry.nodes.union(*(transition.nodes for transition in still_open))
            entry.assembled = still_open, record.assemble(id, steps, entry.actions, nodes, subjects)
        return entry.assembled[1]
