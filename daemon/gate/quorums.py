"""What the gate offers the actions, as `replica.shared[Quorums]`."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(slots=True)
class Quorums:
    synced: bool = False
    """False until this replica leads and has read every quorum."""
    members: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """By `namespace/name`: the node of each member in the view. A node may appear twice."""
    zones_to_taint: Mapping[str, str] = field(default_factory=dict)
    """Zones where a member of a listed namespace is latched, each with the sentence why."""
