"""The words for an incident, which Slack, the report and the page share."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

SEVERITIES = ("info", "warning", "critical")
CONFIDENCE = {
    "probable": "inferred from missed heartbeats alone",
    "confirmed": "borne out by the agents or by Kubernetes",
}
_MOST_LISTED = 15
_VERBS = {"recovered": "has", "maintenance": "is in", "removed": "was", "released": "was"}


class Stated(Protocol):
    """An event or a step."""

    @property
    def scope(self) -> str: ...
    @property
    def name(self) -> str: ...
    @property
    def state(self) -> str: ...


def severity(scope: str, state: str) -> str:
    if state in ("partitioned", "unreachable") and scope != "node":
        return "critical"
    if state in ("partitioned", "unreachable", "degraded", "blind", "held", "recovering"):
        return "warning"
    return "info"


def rank(said: Stated) -> int:
    return SEVERITIES.index(severity(said.scope, said.state))


def headline(*alike: Stated) -> str:
    """`Zone c is partitioned`, or `Zones b and c are partitioned`."""
    state = alike[0].state
    verb = _VERBS.get(state, "is")
    if len(alike) > 1:
        verb = verb.replace("is", "are").replace("has", "have").replace("was", "were")
    return f"{subjects(alike)} {verb} {state}"


def title(leading: Sequence[Stated]) -> str:
    """True both during an incident and after it: `Zone c partitioned`."""
    by_state: dict[str, list[Stated]] = {}
    for one in leading:
        by_state.setdefault(one.state, []).append(one)
    return "; ".join(
        f"{subjects(alike)} {'in ' * (state == 'maintenance')}{state}"
        for state, alike in by_state.items()
    )


def subjects(alike: Sequence[Stated]) -> str:
    names = sorted({one.name for one in alike})
    return f"{alike[0].scope.capitalize()}{'s' * (len(names) > 1)} {listed(names)}"


def listed(names: Sequence[str]) -> str:
    """`a, b and c`, or the first few `and 20 more`."""
    shown = list(names[:_MOST_LISTED])
    if len(names) > _MOST_LISTED:
        shown.append(f"{len(names) - _MOST_LISTED} more")
    return " and ".join(filter(None, (", ".join(shown[:-1]), *shown[-1:])))


def duration(seconds: float) -> str:
    seconds = max(0.0, seconds)
    if seconds < 59.95:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    if hours >= 24:
        return f"{hours // 24} d {hours % 24} h"
    return f"{hours} h {minutes} min" if hours else f"{minutes} min {rest} s"


def moment(time: str) -> str:
    """A timestamp, to the second: `2026-03-01 09:59:52 UTC`."""
    return f"{time[:10]} {time[11:19]} UTC"


def agents(count: int) -> str:
    return "1 agent" if count == 1 else f"{count} agents"


def evidence(item: Mapping[str, Any]) -> str:
    match item:
        case {"source": "leases", "silentFor": silent, "missedRenewals": missed}:
            return f"{missed} Lease renewals in a row were missed, over {silent} s"
        case {"source": "leases", "silentFor": silent}:
            return f"its Lease was not renewed for {silent} s"
        case {"source": "leases", "silent": silent, "nodes": nodes}:
            return f"{silent} of {nodes} nodes do not renew their Leases"
        case {"source": "probes", "answering": answering}:
            return f"its agents {'answer' if answering else 'do not answer'} probes"
        case {"source": "probes", "reportedBy": zone, "witnesses": count} if count:
            way = f" from {item['from']} to {item['to']}" if "from" in item else ""
            return f"probes{way} fail, as seen by {agents(count)} in {zone}"
        case {"source": "probes", "reportedBy": _} | {"source": "replicas" | "fence" | "outbox"}:
            return ""  # The message says it all.
        case {"source": "gate", "pod": pod, "zone": zone}:
            return f"reported by the gate of {pod}, in zone {zone}"
        case {"source": "zone", "zone": zone, "state": state}:
            return f"its zone {zone} is {state}"
        case {"source": "probes", "witnesses": count, "direction": _}:
            return f"measured by {agents(count)}"
        case {"source": "nodes", "unreachable": lost, "degraded": unwell, "nodes": nodes}:
            return f"of {nodes} nodes, {lost} are unreachable and {unwell} degraded"
        case {"source": "mark", "kind": kind, "key": key}:
            return f"it has the {kind} {key}"
        case {"source": "condition", "type": kind, "status": status}:
            return f"Kubernetes reports {kind}={status}"
        case {"source": "stream", "silentFor": silent}:
            return f"no Lease changed for {silent} s"
    facts = [
        re.sub("([A-Z])", r" \1", key).lower() + f" {value}"
        for key, value in item.items()
        if key != "source" and value is not None
    ]
    return f"{item.get('source', 'seen')}: {', '.join(facts)}" if facts else ""


def all_evidence(items: Sequence[Mapping[str, Any]]) -> list[str]:
    return list(dict.fromkeys(filter(None, map(evidence, items))))
