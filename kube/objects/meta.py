"""What objects of every kind share. A field that no struct names is never decoded."""

from collections.abc import Iterable

from msgspec import Struct


class ApiStruct(Struct, rename="camel", gc=False, omit_defaults=True):
    """Part of a Kubernetes object: snake_case here, camelCase on the wire."""


class Present(ApiStruct):
    """A field that matters only by being there."""


class Meta(ApiStruct):
    name: str
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    creation_timestamp: str | None = None
    deletion_timestamp: str | None = None
    labels: dict[str, str] | None = None
    annotations: dict[str, str] | None = None


class OwnerReference(ApiStruct):
    kind: str = ""
    name: str = ""
    controller: bool | None = None


class OwnedMeta(Meta):
    owner_references: list[OwnerReference] | None = None
    deletion_grace_period_seconds: int | None = None
    finalizers: list[str] | None = None

    @property
    def owner(self) -> OwnerReference | None:
        for one in self.owner_references or ():
            if one.controller:
                return one
        return None

    @property
    def workload(self) -> str:
        """`Kind/namespace/name` of what a user would edit."""
        owner = self.owner or OwnerReference("Pod", self.name)
        kind, name = owner.kind, owner.name
        suffix = f"-{(self.labels or {}).get('pod-template-hash')}"
        if kind == "ReplicaSet" and name.endswith(suffix):
            kind, name = "Deployment", name.removesuffix(suffix)
        return f"{kind}/{self.namespace}/{name}"


class PartialObject(ApiStruct):
    """An object of any kind, for a reader that needs only its metadata."""

    metadata: OwnedMeta


class ObjectReference(ApiStruct):
    kind: str = ""
    name: str = ""
    uid: str = ""
    namespace: str = ""


class Condition(ApiStruct):
    type: str = ""
    status: str = ""
    reason: str | None = None
    message: str | None = None
    last_transition_time: str | None = None
    last_heartbeat_time: str | None = None


def is_ready(conditions: Iterable[Condition]) -> bool:
    return any(one.type == "Ready" and one.status == "True" for one in conditions)
