"""What `doctor` checks of WebhookSinks."""

from zonewatch.common.checks import Check
from zonewatch.config.settings import Settings
from zonewatch.kube.client.api import KubeClient
from zonewatch.kube.client.errors import ApiError
from zonewatch.sinks.webhook_resource import problem_of, sinks_path


async def checks(settings: Settings, kube: KubeClient) -> list[Check]:
    if not settings.ha.enabled:
        return []
    try:
        resources = await kube.items(sinks_path(settings))
    except ApiError as error:
        return [Check(False, "WebhookSinks", str(error), "install or upgrade the chart")]
    found = []
    for resource in resources:
        name, problem = resource["metadata"]["name"], problem_of(resource)
        fix = f"mend it, then run `zonewatch sink test {name}`" if problem else ""
        found.append(Check(not problem, f"WebhookSink {name}", problem or "delivering", fix))
    return found
