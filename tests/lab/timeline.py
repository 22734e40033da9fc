"""Prints a story's timeline, with zonewatch beside what Kubernetes did alone."""

from rich.console import Console
from rich.table import Table
from rich.text import Text

_TOGETHER = 2.0
_NAMED = 4


def show(record, start):
    """Like lines within two seconds become one. Seconds count from the first cut."""
    lines = [line for line in list(record.lines) if line[0] >= start and line[1] != "story"]
    cuts = (moment for moment, who, text, _ in lines if (who, text[:4]) == ("lab", "cut "))
    origin = next(cuts, start)
    rows, latest = [], {}
    for moment, who, text, subject in lines:
        row = latest.get((who, text))
        if row is None or not subject or moment - row[0] > _TOGETHER:
            rows.append(row := (moment, who, text, []))
            latest[who, text] = row
        row[3].append(subject)
    table = Table("s", "Lab", "zonewatch", "Kubernetes", box=None)
    for moment, who, text, subjects in rows:
        names = ", ".join(sorted(subjects)) if len(subjects) <= _NAMED else f"{len(subjects)} nodes"
        cell = Text(f"{names}: {text}" if names else text)
        cells = [cell if who == column else "" for column in ("lab", "zonewatch", "kubernetes")]
        table.add_row(f"{moment - origin:.1f}", *cells)
    console = Console()
    console.width = console.width if console.is_terminal else 170
    with console.capture() as captured:
        console.print(table)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))
