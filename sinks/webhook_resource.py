"""The WebhookSink resource and its Secret, and the settings that they amount to."""

import base64
from typing import Any

from pydantic import ValidationError

from zonewatch.config.errors import InputError
from zonewatch.config.settings import Settings
from zonewatch.config.sinks import WebhookSettings
from zonewatch.config.text import decode_text
from zonewatch.kube.objects.paths import API_VERSION, secrets

Resource = dict[str, Any]

PREFIX = "webhooksink/"
"""Sets their names apart from those of the sinks in the settings."""
RESEND = "zonewatch.io/resend"
TEST = "zonewatch.io/test"
"""Annotations. A new value is a request, which the status answers."""
HEADER_KEY = "header."
SECRET_LABEL = "zonewatch.io/webhook-secret"
MADE_BY_THE_COMMAND = {"app.kubernetes.io/managed-by": "zonewatch-sink"}


def sinks_path(settings: Settings) -> str:
    return f"/apis/{API_VERSION}/namespaces/{settings.kubernetes.namespace}/webhooksinks"


def secrets_path(settings: Settings) -> str:
    return secrets(settings.kubernetes.namespace)


def secret_name(resource: Resource) -> str | None:
    name: str | None = resource.get("spec", {}).get("secretRef", {}).get("name")
    return name


def request_in(resource: Resource, annotation: str) -> str:
    request: str = (resource["metadata"].get("annotations") or {}).get(annotation, "")
    return request


def made_by_the_command(secret: Resource) -> bool:
    return bool(MADE_BY_THE_COMMAND.items() <= (secret["metadata"].get("labels") or {}).items())


def exempt_generation(resource: Resource) -> int:
    """The generation that may use an unlabelled Secret, or 0.

    It is the one that was accepted before Secrets needed the label. Only controllers write the
    status, and the field is missing only from a status of that time.
    """
    status = resource.get("status", {})
    accepted = all(one["reason"] != "Invalid" for one in status.get("conditions", ()))
    earlier = status.get("observedGeneration", 0) if accepted else 0
    return int(status.get("exemptGeneration", earlier))


def check_may_use(resource: Resource, secret: Resource) -> None:
    """The right to create a WebhookSink must not be a way to read other Secrets."""
    meta = secret["metadata"]
    labelled = (meta.get("labels") or {}).get(SECRET_LABEL) == "true"
    exempt = exempt_generation(resource) == resource["metadata"]["generation"]
    if not (labelled or exempt or made_by_the_command(secret)):
        raise InputError(
            f"the Secret {meta['name']} is not marked for webhooks; run "
            f"`kubectl -n {meta['namespace']} label secret {meta['name']} {SECRET_LABEL}=true`"
        )


def secret_values(secret: Resource) -> dict[str, str]:
    return {
        key: decode_text(base64.b64decode(value), f"the Secret's key {key}").strip()
        for key, value in (secret.get("data") or {}).items()
        if key in ("url", "secret", "previous-secret") or key.startswith(HEADER_KEY)
    }


def webhook_settings(spec: Resource, secret: dict[str, str]) -> WebhookSettings:
    if "secretRef" in spec and not secret:
        raise InputError(
            f"the Secret {spec['secretRef']['name']} has none of the keys secret, url, header.NAME"
        )
    if "url" in spec and "url" in secret:
        raise InputError("the URL is given twice, in spec.url and in the Secret")
    if "url" not in spec and "url" not in secret:
        raise InputError("it needs spec.url, or a Secret with the key url")
    alike = ("format", "per", "ca", "timeout", "filter")
    values = {key: value for key, value in spec.items() if key in alike}
    if "keepAlive" in spec:
        values["keep-alive"] = spec["keepAlive"]
    values["url"] = spec.get("url", secret.get("url"))
    values["secret"] = "\n".join(secret.get(key, "") for key in ("secret", "previous-secret"))
    values["headers"] = spec.get("headers", {}) | {
        key.removeprefix(HEADER_KEY): value
        for key, value in secret.items()
        if key.startswith(HEADER_KEY)
    }
    try:
        return WebhookSettings.model_validate(values)
    except ValidationError as error:
        problems = (
            f"{'.'.join(map(str, one['loc']))}: {one['msg'].removeprefix('Value error, ')}"
            for one in error.errors()
        )
        raise InputError("; ".join(problems)) from None


def problem_of(resource: Resource) -> str | None:
    status = resource.get("status", {})
    if status.get("observedGeneration") != resource["metadata"]["generation"]:
        return "no controller has taken it up yet"
    ready = status["conditions"][0]
    return None if ready["status"] == "True" else str(ready["message"])
