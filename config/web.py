"""Settings of the HTTP API and the page."""

from zonewatch.config.base import Section


class WebSettings(Section):
    listen: str | None = None
    """`HOST:PORT`, or `:PORT` for loopback. Unset, nothing listens."""
