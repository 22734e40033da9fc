"""The cluster as the detector sees it now. Only the detector writes to it."""

from dataclasses import dataclass, field

from zonewatch.detectors.objects import Node
from zonewatch.detectors.testimony import Testimony
from zonewatch.detectors.transitions import Confidence, State


@dataclass(slots=True, kw_only=True, eq=False)
class Standing:
    """A subject's verdict. After `recovered` it rests as `healthy`."""

    name: str
    state: State = "healthy"
    confidence: Confidence = "confirmed"
    reason: str = ""
    message: str = ""
    incident: str = ""
    since: float = 0.0


@dataclass(slots=True, kw_only=True, eq=False)
class NodeView(Standing):
    node: Node
    zone: str | None = None
    last_heard: float | None = None
    """Our time of its last observed renewal."""
    proven: bool = False
    """Its verdict rests on what this process saw, not on a start's ignorance: it has renewed
    for `stable-for`, or was judged silent. Marks found on an unproven node are left as they are."""
    joined_during_incident: bool = False
    """It joined its zone after the zone's incident began, and renews its Lease."""


@dataclass(slots=True, kw_only=True, eq=False)
class ZoneView(Standing):
    nodes: set[str] = field(default_factory=set)
    agents_confirm: bool = False
    """Agents see the cut right now."""


@dataclass(slots=True, kw_only=True, eq=False)
class LinkView(Standing):
    source: str
    target: str


@dataclass(slots=True, eq=False)
class Picture:
    synced: bool = False
    """The first lists of Nodes and Leases are in."""
    blind: bool = False
    cluster: Standing = field(default_factory=lambda: Standing(name="cluster"))
    nodes: dict[str, NodeView] = field(default_factory=dict)
    zones: dict[str, ZoneView] = field(default_factory=dict)
    links: dict[tuple[str, str], LinkView] = field(default_factory=dict)
    testimony: Testimony = field(default_factory=Testimony)
    revision: int = 0
    """Rises when a verdict, a flag above or a Node object changes; not on a mere renewal."""
