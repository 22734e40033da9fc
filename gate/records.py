"""A quorum's record: a custom resource in zonewatch's own namespace, where no tenant can write."""

from typing import Any

import msgspec

from zonewatch.gate.hold import Hold
from zonewatch.gate.protocol import Member, Message
from zonewatch.gate.view import View
from zonewatch.kube.objects.meta import ApiStruct, Meta
from zonewatch.kube.objects.paths import API_VERSION


class Opened(Message, frozen=True):
    """One use of `zonewatch gate open`."""

    by: str
    at: str
    reason: str
    pods: tuple[str, ...]

    @property
    def deed(self) -> str:
        return f"declared {', '.join(self.pods) or 'the absent members'} dead"


class Contents(Message, frozen=True):
    version: int = 1
    term: str = ""
    """Each leader writes its own before it decides anything, so no earlier write can land."""
    workload: str = ""
    size: int = 0
    view: View = View()
    stuck: bool = msgspec.field(default=False, name="frozen")
    missing: tuple[Member, ...] = ()
    holds: tuple[Hold, ...] = ()
    opened: tuple[Opened, ...] = ()


class Record(ApiStruct):
    metadata: Meta
    spec: Contents = Contents()

    @property
    def quorum(self) -> str:
        return self.metadata.name.replace(".", "/", 1)


def record_name(quorum: str) -> str:
    return quorum.replace("/", ".")


def records_path(namespace: str, quorum: str = "") -> str:
    return f"/apis/{API_VERSION}/namespaces/{namespace}/quorums/{record_name(quorum)}".rstrip("/")


def record_body(quorum: str, contents: Contents, resource_version: str = "") -> dict[str, Any]:
    metadata = {"name": record_name(quorum), "resourceVersion": resource_version}
    spec = msgspec.to_builtins(contents)
    return {"apiVersion": API_VERSION, "kind": "Quorum", "metadata": metadata, "spec": spec}
