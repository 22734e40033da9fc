"""The cluster-wide pause: a ConfigMap that says until when no action may run."""

import time
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from zonewatch.detectors.events import whole_seconds
from zonewatch.kube.client.api import KubeClient
from zonewatch.kube.client.errors import ApiError
from zonewatch.kube.client.informer import Informer
from zonewatch.kube.objects.paths import config_maps

PAUSE = "zonewatch-pause"
VERSION = "1"
_UNREADABLE = f"the ConfigMap {PAUSE} cannot be read; `zonewatch resume` removes it"


@dataclass(frozen=True, slots=True)
class Pause:
    until: float
    reason: str = ""

    @property
    def end(self) -> str:
        return whole_seconds(self.until)

    def __str__(self) -> str:
        return f"actions are paused until {self.end}" + (f": {self.reason}" if self.reason else "")


def pause_reason(config_map: dict[str, Any] | None, now: float) -> str | None:
    """Somebody meant to pause, so what cannot be read counts as a pause."""
    if config_map is None:
        return None
    data = config_map.get("data") or {}
    try:
        until = datetime.fromisoformat(data["until"])
        if data["version"] != VERSION or until.tzinfo is None:
            return _UNREADABLE
        pause = Pause(until.timestamp(), data.get("reason", "")[:200])
        return str(pause) if now < pause.until else None
    except (KeyError, ValueError, OverflowError):
        return _UNREADABLE


async def read_pause(kube: KubeClient, namespace: str) -> str | None:
    """Asks the API server, where `PauseWatch` may lag."""
    return pause_reason(await kube.find(f"{config_maps(namespace)}/{PAUSE}"), time.time())


async def write_pause(kube: KubeClient, namespace: str, pause: Pause) -> None:
    body = {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": PAUSE},
        "data": {"version": VERSION, "until": pause.end, "reason": pause.reason},
    }
    path = f"{config_maps(namespace)}/{PAUSE}"
    try:
        await kube.patch(path, body, "apply")
    except ApiError as error:
        if error.status != 404:
            raise
        # A plain `zonewatch run` needs no namespace, and must be pausable all the same.
        await kube.create("/api/v1/namespaces", {"metadata": {"name": namespace}})
        await kube.patch(path, body, "apply")


async def end_pause(kube: KubeClient, namespace: str) -> bool:
    """Whether there was one."""
    was_paused = await read_pause(kube, namespace) is not None
    try:
        await kube.delete(f"{config_maps(namespace)}/{PAUSE}")
    except ApiError as error:
        if error.status != 404:
            raise
    return was_paused


class PauseWatch:
    def __init__(self, kube: KubeClient, namespace: str) -> None:
        self._kube = kube
        self._namespace = namespace
        only = f"metadata.name={PAUSE}"
        self._informer: Informer[dict[str, Any]] = Informer(
            kube, config_maps(namespace), dict, fieldSelector=only
        )

    @property
    def starting(self) -> bool:
        """The first list has neither come nor failed."""
        informer = self._informer
        return not (informer.synced.is_set() or informer.last_error)

    async def run(self) -> None:
        await self._informer.run()

    async def read(self) -> str | None:
        return await read_pause(self._kube, self._namespace)

    def reason(self) -> str | None:
        informer = self._informer
        if informer.last_error and informer.last_error.status == 403:
            return f"cannot tell whether actions are paused: {informer.last_error}"
        if not informer.synced.is_set():
            return "it is not known yet whether actions are paused"
        return pause_reason(next(iter(informer.objects.values()), None), time.time())
