"""Settings of the way to the API, and of running as several replicas."""

from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from zonewatch.config.base import Duration, Items, Section


class KubernetesSettings(Section):
    kubeconfig: Path | None = None
    """Unset: `KUBECONFIG`, then `~/.kube/config`, then the pod's service account."""
    context: str | None = None
    """The kubeconfig's context. Unset: its current one."""
    namespace: str = "zonewatch"
    """Where zonewatch is installed, and keeps its Leases, journal and custom resources."""
    servers: Items[str] = ()
    """URLs of the cluster's single API servers, to move to when ours goes silent. In a pod they
    are found without this."""
    silence: Duration = Field(default=20.0, ge=3)
    """Look for a live API server when the Lease watch has carried nothing for this long. An
    installed replica renews a Lease every second, so it waits only 2.5 s."""


class HaSettings(Section):
    enabled: bool = False
    """Run as an installed replica: elect a leader, keep the journal and the ZoneHealth objects,
    and write Kubernetes Events. The chart sets it."""
    identity: str | None = None
    """This replica's name. Unset: the host name, which is the pod's."""
    node: str | None = None
    """The Node that this replica runs on."""
    address: str | None = None
    """The IP address at which agents and other replicas reach this replica."""
    lease_duration: Duration = Field(default=6.0, ge=4)
    """How long the others wait for a silent leader."""
    renew_deadline: Duration = Field(default=4.0, ge=2)
    """How long a leader goes on after it sent its last successful renewal."""

    @model_validator(mode="after")
    def _stops_before_the_lease_passes(self) -> Self:
        if self.renew_deadline > self.lease_duration - 1:
            raise ValueError("renew-deadline must be at least 1s below lease-duration")
        return self
