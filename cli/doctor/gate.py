"""What `doctor` checks of the gate."""

from zonewatch.common.checks import Check
from zonewatch.config.settings import Settings
from zonewatch.gate.declaration import LABEL
from zonewatch.gate.pods import MemberPod
from zonewatch.kube.client.api import KubeClient
from zonewatch.kube.objects.pods import PODS


async def checks(settings: Settings, kube: KubeClient) -> list[Check]:
    if not settings.gate.enabled:
        return []
    pods: list[MemberPod] = await kube.items(PODS, MemberPod, labelSelector=LABEL)
    bare = sorted({pod.metadata.workload for pod in pods if not (pod.gated or pod.finished)})
    if not bare:
        return [Check(True, "gate", f"{len(pods)} pods declare a quorum, and none lacks the gate")]
    message = f"these declare a quorum, but have pods without the gate: {', '.join(bare[:10])}"
    fix = "restart those pods, so that admission adds it, or use `zonewatch inject`"
    return [Check(False, "gate", message, fix)]
