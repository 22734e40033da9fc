"""Settings of logs, metrics and traces."""

from zonewatch.config.base import Section


class TelemetrySettings(Section):
    """How zonewatch reports on itself."""
