"""The record of fences: one ConfigMap, so that one compare-and-swap guards the whole budget."""

from collections.abc import Mapping
from typing import Any, Literal

import msgspec

from zonewatch.actions.fence import Fence
from zonewatch.common.decoding import UNREADABLE
from zonewatch.config.errors import ZonewatchError
from zonewatch.kube.client.api import KubeClient
from zonewatch.kube.objects.paths import config_maps

FENCES = "zonewatch-fences"
_KEY = "fences.json"
_MOST_FENCES = 2000


class _StoredFences(msgspec.Struct):
    version: Literal[1]
    fences: list[Fence]


class FenceRecord:
    def __init__(self, kube: KubeClient, namespace: str) -> None:
        self._kube = kube
        self._namespace = namespace
        self._version: str | None = None

    async def read(self) -> dict[str, Fence]:
        found = await self._kube.find(f"{config_maps(self._namespace)}/{FENCES}")
        self._version = found["metadata"]["resourceVersion"] if found else None
        if found is None:
            return {}
        try:
            stored = msgspec.json.decode(found.get("data", {}).get(_KEY, ""), type=_StoredFences)
        except UNREADABLE as error:
            raise ZonewatchError(f"cannot read the ConfigMap {FENCES}: {error}") from None
        return {fence.uid: fence for fence in stored.fences}

    async def write(self, fences: Mapping[str, Fence]) -> None:
        """Fails with 409 if another has written since our last read or write."""
        if len(fences) > _MOST_FENCES:
            raise ZonewatchError(f"the record of fences is full, at {_MOST_FENCES}")
        text = msgspec.json.encode(_StoredFences(1, list(fences.values()))).decode()
        body: dict[str, Any] = {"metadata": {"name": FENCES}, "data": {_KEY: text}}
        path = config_maps(self._namespace)
        if self._version is None:
            written = await self._kube.create(path, body)
        else:
            body["metadata"]["resourceVersion"] = self._version
            written = await self._kube.replace(f"{path}/{FENCES}", body)
        self._version = written["metadata"]["resourceVersion"]
