"""Settings of the gate and the hold."""

from zonewatch.config.base import Section


class GateSettings(Section):
    enabled: bool = False
    """Arbitrate the starts of declared quorum members."""
