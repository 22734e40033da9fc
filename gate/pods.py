"""What the gate reads from a member's pod."""

from datetime import datetime

from zonewatch.gate import declaration as declared
from zonewatch.kube.objects.pods import Pod

HELD_FROM = "zonewatch.io/held-from"
"""The annotation that lists the zones which admission kept this pod out of."""


class MemberPod(Pod):
    @property
    def quorum(self) -> str:
        return f"{self.metadata.namespace}/{(self.metadata.labels or {}).get(declared.LABEL)}"

    @property
    def gated(self) -> bool:
        return declared.has_gate(one.name for one in self.spec.init_containers or ())

    @property
    def takes_probes(self) -> bool:
        """Its wrapper dials ports for its agent. That of the first version does not."""
        return (self.metadata.labels or {}).get(declared.INJECTED, "v1") != "v1"

    @property
    def started_at(self) -> float:
        """Of the container that started last, in Unix time."""
        states = [one.state for one in self.status.container_statuses or () if one.state]
        times = [state.running.started_at for state in states if state.running]
        return max((datetime.fromisoformat(time).timestamp() for time in times if time), default=0)

    @property
    def starting(self) -> bool:
        """Its kubelet says so. A waiting gate keeps its container's startup probe from passing."""
        return not all(one.started for one in self.status.container_statuses or ())

    @property
    def left_a_minority(self) -> bool:
        """Its kubelet says that a container's last run ended with a declared exit code."""
        endings = [
            one.last_state.terminated
            for one in self.status.container_statuses or ()
            if one.last_state
        ]
        codes = declaration.exit_codes if (declaration := self.declaration) else ()
        return any(ending and ending.exit_code in codes for ending in endings)

    @property
    def declaration(self) -> declared.Declaration | None:
        """None if it is wrong, as it can be where admission did not see the pod."""
        try:
            return declared.declaration_of(self.metadata.labels, self.metadata.annotations)
        except declared.DeclarationError:
            return None

    @property
    def held_from(self) -> set[str]:
        return set(filter(None, (self.metadata.annotations or {}).get(HELD_FROM, "").split(",")))
