"""Stores the history where it outlives the process: in the cluster, or in the state directory."""

import abc
import asyncio
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec

from zonewatch.common.backoff import Backoff
from zonewatch.daemon.history import stored
from zonewatch.daemon.history.history import History
from zonewatch.daemon.history.stored import PATH, ZoneIncident, name_of
from zonewatch.kube.client.api import KubeClient
from zonewatch.kube.client.errors import ApiError
from zonewatch.kube.client.informer import Informer
from zonewatch.kube.objects.frames import Added, Deleted, Modified
from zonewatch.kube.objects.paths import API_VERSION
from zonewatch.sinks.incidents.record import Incident

log = logging.getLogger(__name__)

_BETWEEN_WRITES = 0.1
_AFTER_A_CHANGE = 1.0
"""A verdict's first second belongs to the actions, whose steps are then stored with it."""


class Archive(abc.ABC):
    def __init__(self, history: History) -> None:
        self._history = history
        self._stored: dict[str, Incident] = {}
        self._loaded = asyncio.Event()

    async def keep(self) -> None:
        """For one term of leadership: make what is stored equal to the history."""
        await self._loaded.wait()
        self._history.note_what_is_open()
        backoff = Backoff(longest=30)
        while True:
            self._history.changed.clear()
            try:
                more = await self._write_one()
            except (ApiError, OSError) as error:
                log.warning("the history of incidents is not stored: %s", error)
                await backoff.wait()
                continue
            backoff.reset()
            await asyncio.sleep(_BETWEEN_WRITES)
            if not more:
                await self._history.changed.wait()
                await asyncio.sleep(_AFTER_A_CHANGE)

    async def flush(self) -> None:
        """Before an exit."""
        try:
            while self._loaded.is_set() and await self._write_one():
                pass
        except (ApiError, OSError) as error:
            log.warning("the latest steps of the history are not stored: %s", error)

    async def _write_one(self) -> bool:
        """False if nothing was left to do."""
        kept = {incident.id: incident for incident in self._history.kept()}
        if surplus := next((id for id in self._stored if id not in kept), None):
            await self._delete(surplus)
            self._stored.pop(surplus, None)
        stale = (one for one in kept.values() if self._stored.get(one.id) != one)
        if incident := min(stale, key=lambda one: one.scope == "node", default=None):
            await self._save(incident)
            self._stored[incident.id] = incident
        return bool(surplus or incident)

    def _found(self, incident: Incident) -> None:
        if incident.version <= stored.VERSION:
            self._stored[incident.id] = incident
            self._history.merge(incident)

    @abc.abstractmethod
    async def _save(self, incident: Incident) -> None: ...

    @abc.abstractmethod
    async def _delete(self, id: str) -> None: ...


class ClusterArchive(Archive):
    def __init__(self, history: History, kube: KubeClient) -> None:
        super().__init__(history)
        self._kube = kube
        self._informer = Informer(kube, PATH, ZoneIncident, on_frames=self._observe)
        self._loaded = self._informer.synced

    async def follow(self) -> None:
        await self._informer.run(optional=True)

    def _observe(self, frames: Sequence[Any]) -> None:
        for frame in frames:
            if isinstance(frame, Added | Modified):
                self._found(frame.object.spec)
            elif isinstance(frame, Deleted):
                incident: Incident = frame.object.spec
                self._stored.pop(incident.id, None)
                self._history.changed.set()
                if not incident.open:
                    self._history.forget(incident.id)

    async def _save(self, incident: Incident) -> None:
        name = name_of(incident.id)
        body = {"apiVersion": API_VERSION, "kind": "ZoneIncident"}
        whole = body | {"metadata": {"name": name}, "spec": msgspec.to_builtins(incident)}
        await self._kube.patch(f"{PATH}/{name}", whole, "apply", bytes)

    async def _delete(self, id: str) -> None:
        try:
            await self._kube.delete(f"{PATH}/{name_of(id)}")
        except ApiError as error:
            if error.status != 404:
                raise


class DirectoryArchive(Archive):
    def __init__(self, history: History, state_directory: Path) -> None:
        super().__init__(history)
        self._directory = state_directory / stored.FOLDER
        for incident in stored.read_directory(state_directory):
            self._found(incident)
        self._loaded.set()

    async def _save(self, incident: Incident) -> None:
        self._directory.mkdir(exist_ok=True)
        draft = self._directory / "draft"
        draft.write_bytes(msgspec.json.encode(incident))
        draft.replace(self._directory / f"{name_of(incident.id)}.json")

    async def _delete(self, id: str) -> None:
        (self._directory / f"{name_of(id)}.json").unlink(missing_ok=True)
