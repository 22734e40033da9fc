"""What `doctor` checks of the admission webhook: that the API server can call it."""

from zonewatch.common.checks import Check
from zonewatch.config.settings import Settings
from zonewatch.daemon.admission.rbac import is_served
from zonewatch.daemon.admission.self_check import ANSWER, LABEL
from zonewatch.kube.client.api import KubeClient
from zonewatch.kube.client.errors import ApiError
from zonewatch.kube.objects.paths import config_maps

_TIMEOUT = 15.0


async def checks(settings: Settings, kube: KubeClient) -> list[Check]:
    """By a dry run of a ConfigMap, which a controller's own account may create too."""
    if not is_served(settings):
        return []
    name = settings.gate.admission.name
    path = config_maps(settings.kubernetes.namespace)
    probe = {"metadata": {"generateName": "zonewatch-check-", "labels": {LABEL: "true"}}}
    try:
        created = await kube.create(path, probe, timeout=_TIMEOUT, dryRun="All")
    except ApiError as error:
        if "failed calling webhook" not in str(error):
            raise
        fix = (
            "see that a replica is ready, and open the replicas' port `admission` (10250 or 8443) "
            "to the API server; if that cannot reach pods at all, set the chart's hostNetwork=true"
        )
        return [Check(False, "webhook", f"the API server cannot call it: {error}", fix)]
    if created.get("data") != ANSWER:
        message = f"the MutatingWebhookConfiguration {name} is missing or out of date"
        return [Check(False, "webhook", message, "install or upgrade the chart")]
    return [Check(True, "webhook", "the API server called it in a dry run")]
