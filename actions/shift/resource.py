"""The resource ZoneShift: one shift, by hand or automatic, as the cluster stores it."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any, Literal

import msgspec
from msgspec import field

from zonewatch.config.durations import parse_duration
from zonewatch.detectors.events import whole_seconds
from zonewatch.kube.objects.meta import ApiStruct, Meta
from zonewatch.kube.objects.paths import API_VERSION

SHIFTS = f"/apis/{API_VERSION}/zoneshifts"
LONGEST = 72 * 3600.0
MOST_LISTED = 100
"""How many Services a status names in each of its lists."""

Cause = Literal["ByHand", "Impaired", "Lost"]
CAUSES: tuple[Cause, ...] = ("ByHand", "Impaired", "Lost")
"""The weakest first."""
Phase = Literal["Waiting", "Shifting", "InForce", "Overridden"]


class Stay(ApiStruct):
    """Why a Service keeps endpoints that a shift would withdraw."""

    service: str
    reason: str
    message: str


class ShiftSpec(ApiStruct):
    zone: str = ""
    node: str = ""
    reason: str = ""
    duration: str = ""
    """Of a shift by hand, counted from its creation."""
    cause: Cause = "ByHand"
    incident: str = ""
    keep_local: bool = False
    """The zone still reaches the API, so its own clients must keep its endpoints."""
    overridden: bool = False

    @property
    def subject(self) -> str:
        return f"node/{self.node}" if self.node else f"zone/{self.zone}"


class ShiftStatus(ApiStruct):
    phase: Phase | None = None
    message: str = ""
    shifted: int = 0
    staying: int = 0
    services: tuple[str, ...] = ()
    stays: tuple[Stay, ...] = ()


class ZoneShift(ApiStruct):
    metadata: Meta
    spec: ShiftSpec
    status: ShiftStatus = field(default_factory=ShiftStatus)

    @property
    def path(self) -> str:
        return f"{SHIFTS}/{self.metadata.name}"

    @property
    def by_hand(self) -> bool:
        return self.spec.cause == "ByHand"

    @property
    def expires(self) -> float | None:
        if not self.by_hand:
            return None
        created = datetime.fromisoformat(self.metadata.creation_timestamp or "").timestamp()
        return created + parse_duration(self.spec.duration)

    def has_expired(self, now: float) -> bool:
        return (expires := self.expires) is not None and now >= expires

    def is_active(self, now: float) -> bool:
        """Anyone may ask for a shift by hand, so it counts only once the leader has allowed it."""
        if self.by_hand:
            return self.status.phase in ("Shifting", "InForce") and not self.has_expired(now)
        return not self.spec.overridden

    def document(self) -> dict[str, Any]:
        """What the HTTP API and `zonewatch shift -o json` show."""
        spec, status, expires = self.spec, self.status, self.expires
        return {
            "name": self.metadata.name,
            "subject": spec.subject,
            "cause": spec.cause,
            "reason": spec.reason,
            "incident": spec.incident or None,
            "since": self.metadata.creation_timestamp,
            "expires": whole_seconds(expires) if expires else None,
            "keepLocal": spec.keep_local,
            "phase": status.phase or ("Waiting" if self.by_hand else "Shifting"),
            "message": status.message,
            "shifted": status.shifted,
            "staying": status.staying,
            "services": list(status.services),
            "stays": msgspec.to_builtins(list(status.stays)),
        }

    def lines(self) -> Iterator[str]:
        """For a terminal. The text comes from the cluster, and is not escaped yet."""
        shown, status = self.document(), self.status
        how = f"by hand until {shown['expires']}" if self.by_hand else "automatic"
        yield f"{self.spec.subject}: {shown['phase']}, {how}: {self.spec.reason}"
        if status.message:
            yield f"  {status.message}"
        yield from (f"  {stay.service} stays: {stay.message}" for stay in status.stays)
        if more := status.staying - len(status.stays):
            yield f"  and {more} more"


def manifest(metadata: dict[str, str], spec: ShiftSpec) -> dict[str, Any]:
    kind = {"apiVersion": API_VERSION, "kind": "ZoneShift"}
    return kind | {"metadata": metadata, "spec": msgspec.to_builtins(spec)}


def services(count: int) -> str:
    return f"{count} Service{'s' * (count != 1)}"
