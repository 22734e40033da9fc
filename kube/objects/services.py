"""Services."""

from msgspec import field

from zonewatch.kube.objects.meta import ApiStruct, Meta

SERVICES = "/api/v1/services"
TOPOLOGY_MODE = "service.kubernetes.io/topology-mode"
_FORMER_TOPOLOGY_MODE = "service.kubernetes.io/topology-aware-hints"


class ServiceSpec(ApiStruct):
    selector: dict[str, str] | None = None
    publish_not_ready_addresses: bool = False
    internal_traffic_policy: str | None = None
    external_traffic_policy: str | None = None
    traffic_distribution: str | None = None


class Service(ApiStruct):
    metadata: Meta
    spec: ServiceSpec = field(default_factory=ServiceSpec)

    @property
    def topology_mode(self) -> str:
        annotations = self.metadata.annotations or {}
        return annotations.get(_FORMER_TOPOLOGY_MODE, annotations.get(TOPOLOGY_MODE, "")).lower()

    @property
    def prefers_own_zone(self) -> bool:
        return bool(self.spec.traffic_distribution) or self.topology_mode == "auto"
