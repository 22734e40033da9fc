"""What `zonewatch sink` does to WebhookSinks."""

import asyncio
import base64
import contextlib
import secrets
import time
from collections.abc import Callable

from zonewatch.config.errors import InputError, ZonewatchError
from zonewatch.config.settings import Settings
from zonewatch.kube.client.api import KubeClient
from zonewatch.kube.client.errors import ApiError
from zonewatch.kube.objects.paths import API_VERSION
from zonewatch.sinks import webhook, webhook_resource
from zonewatch.sinks.base import SinkContext
from zonewatch.sinks.webhook_resource import Resource


class WebhookSinkClient:
    def __init__(self, kube: KubeClient, settings: Settings) -> None:
        self._kube = kube
        self._namespace = settings.kubernetes.namespace
        self._sinks = webhook_resource.sinks_path(settings)
        self._secrets = webhook_resource.secrets_path(settings)

    async def all(self) -> list[Resource]:
        try:
            return await self._kube.items(self._sinks)
        except ApiError as error:
            if error.status != 404:
                raise
            raise ZonewatchError(
                "this cluster has no WebhookSink resource; install zonewatch's chart"
            ) from None

    async def get(self, name: str) -> Resource:
        known = {resource["metadata"]["name"]: resource for resource in await self.all()}
        if name not in known:
            others = f"; there are: {', '.join(known)}" if known else ""
            raise InputError(f"no sink is named {name} in namespace {self._namespace}{others}")
        return known[name]

    async def add(self, name: str, spec: Resource, values: dict[str, str], replace: bool) -> str:
        """Creates the resource, and a Secret with `values`. Returns the Secret's name, or ""."""
        old = next((one for one in await self.all() if one["metadata"]["name"] == name), None)
        if old and not replace:
            raise InputError(f"the WebhookSink {name} exists; --replace changes it")
        secret_name = f"webhooksink-{name}"
        secret = await self._kube.find(f"{self._secrets}/{secret_name}")
        if secret and not webhook_resource.made_by_the_command(secret):
            raise InputError(f"the Secret {secret_name} exists, and is not from `zonewatch sink`")
        values = _with_signing_secrets(
            values, webhook_resource.secret_values(secret or {}), spec["format"] == "cloudevents"
        )
        if values:
            spec = spec | {"secretRef": {"name": secret_name}}
        webhook.create(webhook_resource.webhook_settings(spec, values), SinkContext())
        if values:
            metadata = {"name": secret_name, "labels": webhook_resource.MADE_BY_THE_COMMAND}
            body = {"metadata": metadata, "stringData": values}
            await self._put(self._secrets, secret, {"apiVersion": "v1", "kind": "Secret"} | body)
        if old:
            await self._kube.patch(
                f"{self._sinks}/{name}", [{"op": "replace", "path": "/spec", "value": spec}], "json"
            )
        else:
            head = {"apiVersion": API_VERSION, "kind": "WebhookSink"}
            await self._kube.create(self._sinks, head | {"metadata": {"name": name}, "spec": spec})
        return secret_name if "secret" in values else ""

    async def remove(self, name: str) -> None:
        await self.get(name)
        await self._kube.delete(f"{self._sinks}/{name}")
        with contextlib.suppress(ApiError):
            secret = await self._kube.find(f"{self._secrets}/webhooksink-{name}")
            if secret and webhook_resource.made_by_the_command(secret):
                await self._kube.delete(f"{self._secrets}/webhooksink-{name}")

    async def test(self, name: str, timeout: float) -> str | None:
        request = await self._ask(name, webhook_resource.TEST)
        status = await self._answer(
            name, lambda status: status.get("test", {}).get("request") == request, timeout
        )
        return str(status["test"]["problem"]) or None

    async def resend(self, name: str, timeout: float) -> int:
        count: int = (await self.get(name)).get("status", {}).get("setAside", 0)
        request = await self._ask(name, webhook_resource.RESEND)
        await self._answer(name, lambda status: status.get("resend") == request, timeout)
        return count

    async def _ask(self, name: str, annotation: str) -> str:
        await self.get(name)
        request = secrets.token_hex(6)
        body = {"metadata": {"annotations": {annotation: request}}}
        await self._kube.patch(f"{self._sinks}/{name}", body)
        return request

    async def _answer(
        self, name: str, answered: Callable[[Resource], bool], timeout: float
    ) -> Resource:
        deadline = time.monotonic() + timeout
        while True:
            status: Resource = (await self._kube.get(f"{self._sinks}/{name}")).get("status", {})
            if answered(status):
                return status
            if time.monotonic() > deadline:
                raise ZonewatchError(
                    f"no controller answered within {timeout:g} s. The request stands; "
                    f"is zonewatch running in namespace {self._namespace}, with ha.enabled?"
                )
            await asyncio.sleep(0.25)

    async def _put(self, path: str, old: Resource | None, body: Resource) -> None:
        if old:
            await self._kube.replace(f"{path}/{old['metadata']['name']}", body)
        else:
            await self._kube.create(path, body)


def _with_signing_secrets(
    values: dict[str, str], old: dict[str, str], needed: bool
) -> dict[str, str]:
    """A new secret signs beside the old one, so that the receiver can switch when it likes."""
    if "secret" in values:
        rotated = old.get("secret", values["secret"]) != values["secret"]
        return values | ({"previous-secret": old["secret"]} if rotated else {})
    if "secret" in old:
        return values | {key: old[key] for key in ("secret", "previous-secret") if key in old}
    generated = "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()
    return values | ({"secret": generated} if needed else {})
