"""The permissions that the gate needs, and what `doctor` checks of it."""

from zonewatch.config.settings import Settings
from zonewatch.daemon.kube.permissions import Permission


def permissions(settings: Settings) -> list[Permission]:
    gate = settings.gate
    if not gate.enabled:
        return []
    needed = [
        Permission("", "pods", ("list", "watch"), "find the members of declared quorums"),
        Permission(
            "zonewatch.io",
            "quorums",
            ("get", "list", "watch", "create", "update", "delete"),
            "keep each quorum's view across changes of leader",
            namespaced=True,
        ),
    ]
    if not gate.admission.enabled:
        return needed
    name = (gate.admission.name,)
    certificate = "keep the admission webhook's certificate"
    needed += [
        Permission("", "secrets", ("create",), certificate, namespaced=True),
        Permission("", "secrets", ("get", "update"), certificate, namespaced=True, names=name),
        Permission(
            "admissionregistration.k8s.io",
            "mutatingwebhookconfigurations",
            ("get", "update"),
            "tell the API server which certificate to trust",
            names=name,
        ),
    ]
    if gate.hold.enabled:
        why = "replace pods that a released hold would leave unschedulable"
        needed.append(Permission("", "pods", ("delete",), why))
    return needed
