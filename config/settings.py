"""All settings, one section a file. `loading.py` reads them."""

from pathlib import Path

from pydantic import Field

from zonewatch.config.actions import ActionSettings
from zonewatch.config.agents import AgentSettings
from zonewatch.config.base import Section
from zonewatch.config.cluster import HaSettings, KubernetesSettings
from zonewatch.config.detection import DetectionSettings
from zonewatch.config.gate import GateSettings
from zonewatch.config.sinks import SinkSettings
from zonewatch.config.telemetry import TelemetrySettings
from zonewatch.config.web import WebSettings


class Settings(Section):
    cluster: str = Field(default="default", pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$")
    """This cluster's name in events and Kafka keys."""
    state_dir: Path | None = None
    """Where the outbox lives. Unset: `$XDG_STATE_HOME/zonewatch/<cluster>`."""
    kubernetes: KubernetesSettings = Field(default_factory=KubernetesSettings)
    ha: HaSettings = Field(default_factory=HaSettings)
    detection: DetectionSettings = Field(default_factory=DetectionSettings)
    sinks: SinkSettings = Field(default_factory=SinkSettings)
    actions: ActionSettings = Field(default_factory=ActionSettings)
    agents: AgentSettings = Field(default_factory=AgentSettings)
    gate: GateSettings = Field(default_factory=GateSettings)
    web: WebSettings = Field(default_factory=WebSettings)
    telemetry: TelemetrySettings = Field(default_factory=TelemetrySettings)
