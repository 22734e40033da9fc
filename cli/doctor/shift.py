"""What `doctor` checks of the shift."""

from zonewatch.actions.shift.resource import SHIFTS
from zonewatch.common.checks import Check
from zonewatch.config.settings import Settings
from zonewatch.kube.client.api import KubeClient
from zonewatch.kube.objects.endpoints import SHIFTED_LABEL, SLICES
from zonewatch.kube.objects.paths import MUTATING_WEBHOOKS
from zonewatch.kube.objects.services import SERVICES, TOPOLOGY_MODE, Service

_WEBHOOK = "shift.zonewatch.io"
_INSTALL = "install the chart with settings.actions.shift.enabled"


async def checks(settings: Settings, kube: KubeClient, version: str) -> list[Check]:
    shift = settings.actions.shift
    if not shift.enabled:
        return []
    if (stored := await kube.find(SHIFTS)) is None:
        return [Check(False, "shift", "the cluster has no resource ZoneShift", _INSTALL)]
    found = []
    if not settings.agents.enabled and shift.min_confidence == "confirmed":
        message = "without agents, an automatic shift comes no sooner than Kubernetes reacts"
        found.append(Check(False, "shift", message, "set agents.enabled"))
    if shift.keep_local and version.startswith("v1.30."):
        found += await _hints_are_obeyed(kube)
    if settings.actions.dry_run:
        return found or [Check(True, "shift", "it is a dry run, which needs no webhook")]
    configuration = await kube.find(f"{MUTATING_WEBHOOKS}/{settings.gate.admission.name}") or {}
    webhooks = [one for one in configuration.get("webhooks", ()) if one["name"] == _WEBHOOK]
    if not webhooks:
        message = f"there is no webhook {_WEBHOOK}, so Kubernetes undoes each edit after a second"
        found.append(Check(False, "shift", message, _INSTALL))
    elif not webhooks[0]["clientConfig"].get("caBundle"):
        message = f"the webhook {_WEBHOOK} has no certificate yet"
        found.append(Check(False, "shift", message, "read the controllers' logs"))
    if not stored["items"] and (left := await kube.items(SLICES, labelSelector=SHIFTED_LABEL)):
        message = f"no shift is stored, but {len(left)} EndpointSlices still carry {SHIFTED_LABEL}"
        found.append(Check(False, "shift", message, "run `zonewatch release --all`"))
    message = f"its webhook is installed, and {len(stored['items'])} shifts are stored"
    return found or [Check(True, "shift", message)]


async def _hints_are_obeyed(kube: KubeClient) -> list[Check]:
    services = await kube.items(SERVICES, Service)
    deaf = [one for one in services if one.spec.selector and one.topology_mode in ("", "disabled")]
    if not deaf:
        return []
    message = (
        f"kube-proxy 1.30 ignores topology hints for {len(deaf)} of {len(services)} Services, so"
        " their traffic returns to a shifted zone that still reaches the API"
    )
    fix = f"annotate them {TOPOLOGY_MODE}=zonewatch, or set actions.shift.keep-local: false"
    return [Check(False, "shift", message, fix)]
