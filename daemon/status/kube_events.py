"""Kubernetes Events for verdicts and actions. They are a courtesy: sinks carry the record."""

import asyncio
import logging
import secrets
from collections import deque
from collections.abc import Sequence
from typing import Any

from zonewatch.daemon.core.bus import ActionRecord, EventBus
from zonewatch.daemon.core.leadership import Leadership
from zonewatch.daemon.core.view import ClusterView
from zonewatch.daemon.status.zone_health import object_name
from zonewatch.detectors.events import Event, whole_seconds
from zonewatch.detectors.transitions import Transition
from zonewatch.kube.client.api import KubeClient
from zonewatch.kube.client.errors import ApiError
from zonewatch.kube.client.retry import RetryBudget
from zonewatch.kube.objects.paths import API_VERSION

log = logging.getLogger(__name__)

_A_SECOND = 10
_MOST_WAITING = 200
_TIMEOUT = 10.0
_WARNINGS = {"unreachable", "partitioned", "degraded", "held", "refused", "failed"}


class KubeEvents:
    def __init__(
        self,
        kube: KubeClient,
        namespace: str,
        cluster: ClusterView,
        leadership: Leadership,
        bus: EventBus,
    ) -> None:
        self._kube = kube
        self._namespace = namespace
        self._cluster = cluster
        self._leadership = leadership
        # Apart, so that a large zone's node Events cannot push out the zone's own.
        self._of_nodes: deque[dict[str, Any]] = deque(maxlen=_MOST_WAITING)
        self._of_others: deque[dict[str, Any]] = deque(maxlen=_MOST_WAITING)
        self._waiting = asyncio.Event()
        bus.on_transition(self._on_transition)
        bus.on_action(self._on_action)

    async def run(self) -> None:
        while True:
            await self._waiting.wait()
            self._waiting.clear()
            while queue := self._of_others or self._of_nodes:
                await self._create(queue.popleft())
                await asyncio.sleep(1 / _A_SECOND)

    async def _create(self, event: dict[str, Any]) -> None:
        path = f"/api/v1/namespaces/{event['metadata']['namespace']}/events"
        operation = RetryBudget(_TIMEOUT, retry=True)
        try:
            # The name is fixed, so a second try cannot make a second Event.
            await operation.run(
                lambda: self._kube.create(path, event, bytes, timeout=operation.timeout),
                idempotent=True,
            )
        except ApiError as error:
            if error.status != 409:
                log.info("no Kubernetes Event for %s: %s", event["reason"], error)

    def _on_transition(self, transition: Transition, events: Sequence[Event]) -> None:
        if self._leadership.leading and transition.state != "suspect":
            reason = f"{transition.scope.capitalize()}{transition.state.capitalize()}"
            self._add(transition.subject, reason, transition.state, transition.message)

    def _on_action(self, record: ActionRecord) -> None:
        reason = f"{record.action}-{record.outcome}".title().replace("-", "")
        self._add(record.subject, reason, record.outcome, record.message)

    def _add(self, subject: str, reason: str, outcome: str, message: str) -> None:
        about = self._object_for(subject)
        now = whole_seconds(self._cluster.now())
        name = f"{about['name'][:200]}.{secrets.token_hex(8)}"
        queue = self._of_nodes if about["kind"] == "Node" else self._of_others
        queue.append(
            {
                "metadata": {"name": name, "namespace": about.get("namespace", "default")},
                "involvedObject": about,
                "type": "Warning" if outcome in _WARNINGS else "Normal",
                "reason": reason,
                "message": message[:1000],
                "source": {"component": "zonewatch", "host": self._leadership.identity},
                "firstTimestamp": now,
                "lastTimestamp": now,
                "count": 1,
            }
        )
        self._waiting.set()

    def _object_for(self, subject: str) -> dict[str, str]:
        scope, _, name = subject.partition("/")
        if scope == "node":
            view = self._cluster.picture.nodes.get(name)
            uid = view.node.metadata.uid if view else name
            return {"apiVersion": "v1", "kind": "Node", "name": name, "uid": uid}
        if scope in ("zone", "link"):
            zone = object_name(name.partition("->")[0])
            return {"apiVersion": API_VERSION, "kind": "ZoneHealth", "name": zone}
        if scope == "workload" and name.count("/") == 2:
            kind, namespace, name = name.split("/")
            return {"kind": kind, "namespace": namespace, "name": name}
        return {"kind": "Deployment", "namespace": self._namespace, "name": "zonewatch"}
