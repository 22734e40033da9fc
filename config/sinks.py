"""Settings of the outbox and the destinations."""

from zonewatch.config.base import Section


class SinkSettings(Section):
    """Where events go."""
