"""Settings of the actions and their safety limits."""

from zonewatch.config.base import Section


class ActionSettings(Section):
    dry_run: bool = False
    """Report what would be done, and write nothing."""
