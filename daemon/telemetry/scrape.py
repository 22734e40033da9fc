"""What telemetry offers the web part, for /metrics."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Scrape:
    MEDIA_TYPE = "text/plain; version=0.0.4; charset=utf-8"

    text: Callable[[], bytes]
