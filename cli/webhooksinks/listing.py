"""The rows of `zonewatch sink list`."""

from pathlib import Path
from typing import Any

from zonewatch.config.sinks import SinkSettings
from zonewatch.config.text import printable
from zonewatch.sinks.outbox.inspection import stored_sinks
from zonewatch.sinks.registry import configured
from zonewatch.sinks.webhook_resource import PREFIX, Resource, problem_of

Row = dict[str, Any]
COLUMNS = {
    "name": "NAME",
    "from": "FROM",
    "backlog": "BACKLOG",
    "setAside": "SET ASIDE",
    "dropped": "DROPPED",
    "problem": "PROBLEM",
}


def local_rows(settings: SinkSettings, directory: Path) -> list[Row]:
    """The sinks in the settings, and those that flags gave the process with this outbox."""
    stored = stored_sinks(directory)
    rows = []
    for name in dict.fromkeys([*(sink.name for sink in configured(settings)), *stored]):
        if not name.startswith(PREFIX):
            known = stored.get(name)
            aside = known.set_aside if known else []
            rows.append(
                {
                    "name": name,
                    "from": "settings",
                    "backlog": known.backlog if known else None,
                    "setAside": len(aside) if known else None,
                    "dropped": known.dropped if known else None,
                    "problem": None,
                    "refused": [
                        f"{one.event.subject} {one.event.state}: {one.refusal}" for one in aside
                    ],
                }
            )
    return rows


def resource_row(resource: Resource) -> Row:
    status = resource.get("status", {})
    return {
        "name": resource["metadata"]["name"],
        "from": "WebhookSink",
        **{key: status.get(key) for key in ("backlog", "setAside", "dropped")},
        "problem": problem_of(resource),
        "refused": status.get("lastSetAside", []),
    }


def as_text(rows: list[Row]) -> str:
    table = [list(COLUMNS.values())]
    table += [["-" if row[key] is None else str(row[key]) for key in COLUMNS] for row in rows]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = ["  ".join(map(str.ljust, cells, widths)).rstrip() for cells in table]
    for row in rows:
        if row["refused"]:
            lines += ["", f"Last set aside for {row['name']}:"]
            lines += [f"  {line}" for line in row["refused"][-10:]]
    return "\n".join(map(printable, lines))
