"""Settings of the agents, and of the controllers' side of their protocol."""

from zonewatch.config.base import Section


class AgentSettings(Section):
    enabled: bool = False
    """Take reports from agents."""
