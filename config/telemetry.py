"""Settings of logs, metrics and traces."""

from typing import Literal

from zonewatch.config.base import Section


class TelemetrySettings(Section):
    """How zonewatch reports on itself. The standard `OTEL_*` variables set up OTLP."""

    log_level: Literal["debug", "info", "warning", "error"] = "info"
    """The least that is logged. Logs go to stderr."""
    log_format: Literal["text", "json"] = "text"
    """`json` writes one object a line."""
