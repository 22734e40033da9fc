"""Settings of the detector."""

from zonewatch.config.base import Section


class DetectionSettings(Section):
    zone_label: str = "topology.kubernetes.io/zone"
    """The Node label whose values are the failure domains."""
