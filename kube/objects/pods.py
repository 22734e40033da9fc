"""Pods."""

from msgspec import field

from zonewatch.kube.objects.meta import ApiStruct, Condition, OwnedMeta, Present, is_ready
from zonewatch.kube.objects.quantities import Quantities
from zonewatch.kube.objects.scheduling import Affinity, Spread
from zonewatch.kube.objects.taints import Taint, Toleration, toleration_for
from zonewatch.kube.objects.well_known import EVICTABLE_VOLUMES

PODS = "/api/v1/pods"


class Resources(ApiStruct):
    requests: Quantities | None = None
    limits: Quantities | None = None


class Container(ApiStruct):
    name: str = ""
    resources: Resources | None = None
    restart_policy: str | None = None


class ClaimSource(ApiStruct):
    claim_name: str = ""


class PodVolume(ApiStruct):
    name: str = ""
    persistent_volume_claim: ClaimSource | None = None
    empty_dir: Present | None = None


class PodSpec(ApiStruct):
    node_name: str | None = None
    node_selector: dict[str, str] | None = None
    affinity: Affinity | None = None
    tolerations: list[Toleration] | None = None
    topology_spread_constraints: list[Spread] | None = None
    containers: list[Container] | None = None
    init_containers: list[Container] | None = None
    resources: Resources | None = None
    overhead: Quantities | None = None
    volumes: list[PodVolume] | None = None
    scheduler_name: str | None = None
    scheduling_gates: list[Present] | None = None


class StateDetail(ApiStruct):
    reason: str | None = None
    exit_code: int | None = None
    finished_at: str | None = None
    started_at: str | None = None


class ContainerState(ApiStruct):
    waiting: StateDetail | None = None
    terminated: StateDetail | None = None
    running: StateDetail | None = None


class ContainerStatus(ApiStruct):
    name: str = ""
    restart_count: int = 0
    state: ContainerState | None = None
    last_state: ContainerState | None = None
    started: bool | None = None
    ready: bool | None = None


class PodAddress(ApiStruct):
    ip: str = ""


class PodStatus(ApiStruct):
    phase: str = ""
    conditions: list[Condition] | None = None
    container_statuses: list[ContainerStatus] | None = None
    init_container_statuses: list[ContainerStatus] | None = None
    reason: str | None = None
    message: str | None = None
    addresses: list[PodAddress] | None = field(default=None, name="podIPs")


class Pod(ApiStruct):
    metadata: OwnedMeta
    spec: PodSpec = field(default_factory=PodSpec)
    status: PodStatus = field(default_factory=PodStatus)

    @property
    def key(self) -> str:
        return f"{self.metadata.namespace}/{self.metadata.name}"

    @property
    def path(self) -> str:
        return f"/api/v1/namespaces/{self.metadata.namespace}/pods/{self.metadata.name}"

    @property
    def controller_kind(self) -> str | None:
        return owner.kind if (owner := self.metadata.owner) else None

    @property
    def finished(self) -> bool:
        return self.status.phase in ("Succeeded", "Failed")

    @property
    def terminating(self) -> bool:
        return self.metadata.deletion_timestamp is not None

    @property
    def ready(self) -> bool:
        return is_ready(self.status.conditions or ())

    @property
    def node(self) -> str:
        """Empty until the pod is scheduled."""
        return self.spec.node_name or ""

    @property
    def addresses(self) -> list[str]:
        return [address.ip for address in self.status.addresses or ()]

    def tolerates_for_ever(self, taint: Taint) -> bool:
        toleration = toleration_for(taint, self.spec.tolerations or ())
        return toleration is not None and toleration.toleration_seconds is None

    @property
    def has_empty_dir(self) -> bool:
        """Whether an eviction would erase data that the pod does not call disposable."""
        for volume in self.spec.volumes or ():
            if volume.empty_dir is not None:
                disposable = (self.metadata.annotations or {}).get(EVICTABLE_VOLUMES, "")
                if volume.name not in disposable.split(","):
                    return True
        return False
