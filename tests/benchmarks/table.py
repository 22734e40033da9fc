"""What a benchmark returns."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    what: str
    ours: str
    baseline: str = ""
    target: str = ""
    met: bool | None = None


def markdown(rows):
    verdicts = {True: "yes", False: "**no**", None: ""}
    lines = ["| What | zonewatch | Baseline | Target | Met |", "|---|---|---|---|---|"]
    lines += [
        f"| {row.what} | {row.ours} | {row.baseline} | {row.target} | {verdicts[row.met]} |"
        for row in rows
    ]
    return "\n".join(lines)
