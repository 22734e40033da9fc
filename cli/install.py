"""Finds the chart's install and its settings, for commands that run outside it."""

import base64
from dataclasses import dataclass

from zonewatch.config.loading import settings_from_text
from zonewatch.config.settings import Settings
from zonewatch.kube.client.api import KubeClient
from zonewatch.kube.client.errors import ApiError


@dataclass(frozen=True)
class Install:
    settings: Settings
    account: str


async def find_install(kube: KubeClient, own: Settings) -> Install | None:
    """The chart's install, if it is there and we are not one of its pods."""
    namespace = own.kubernetes.namespace
    if own.ha.enabled:
        return None
    try:
        deployment = await kube.get(f"/apis/apps/v1/namespaces/{namespace}/deployments/zonewatch")
        pod = deployment["spec"]["template"]["spec"]
        secret = any("secret" in one for one in pod["volumes"] if one["name"] == "settings")
        kind = "secrets" if secret else "configmaps"
        stored = await kube.get(f"/api/v1/namespaces/{namespace}/{kind}/zonewatch-settings")
        text = stored["data"]["settings.yaml"]
        text = base64.b64decode(text).decode() if secret else text
    except (ApiError, KeyError, ValueError):
        return None
    ours = {"ha": {"enabled": True}, "kubernetes": {"namespace": namespace}}
    settings = settings_from_text(text, "the install's settings", ours)
    return Install(settings, f"system:serviceaccount:{namespace}:{pod['serviceAccountName']}")
