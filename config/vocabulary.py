"""The words of an event, which filters in the settings use too."""

from typing import Literal

Scope = Literal["node", "zone", "link", "cluster", "workload"]
State = Literal[
    "healthy",
    "suspect",
    "unreachable",
    "partitioned",
    "degraded",
    "maintenance",
    "recovering",
    "recovered",
    "removed",
    "blind",
    "held",
    "released",
]
Confidence = Literal["probable", "confirmed"]
