"""Durations as Kubernetes users write them. Free of pydantic, so that light commands can use it."""

import re

_UNITS = {"d": 86400.0, "h": 3600.0, "m": 60.0, "s": 1.0, "ms": 0.001}
_NUMBER = r"\d{1,12}(?:\.\d{1,9})?"
_PART = re.compile(rf"({_NUMBER})\s*(ms|[dhms])\s*")


def parse_duration(value: object) -> float:
    """Seconds in `30s`, `1h30m`, `250ms` or a bare number."""
    if isinstance(value, int | float) and not isinstance(value, bool):
        return float(value)
    text = str(value).strip().lower()
    if re.fullmatch(_NUMBER, text):
        return float(text)
    if not text or _PART.sub("", text):
        raise ValueError(f"{value!r} is not a duration; write it like 500ms, 30s or 1h30m")
    return sum(float(number) * _UNITS[unit] for number, unit in _PART.findall(text))


def format_duration(seconds: float) -> str:
    for unit in ("h", "m"):
        if seconds and seconds % _UNITS[unit] == 0:
            return f"{seconds / _UNITS[unit]:.0f}{unit}"
    return f"{seconds:.6f}".rstrip("0").rstrip(".") + "s"
