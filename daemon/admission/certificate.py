"""The webhook's certificate. The controllers make it, share it in a Secret, and renew it."""

import asyncio
import base64
import logging
import ssl
import tempfile
from datetime import UTC, datetime, timedelta
from typing import Any

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from zonewatch.kube.client.api import KubeClient
from zonewatch.kube.client.errors import ApiError
from zonewatch.kube.objects.paths import MUTATING_WEBHOOKS, secrets

log = logging.getLogger(__name__)
_LIFE = timedelta(days=3650)
_RENEW_BEFORE = timedelta(days=365)
_EVERY = 5.0
_PEM = serialization.Encoding.PEM


def self_signed(host: str) -> dict[str, str]:
    """A TLS Secret's data."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "zonewatch gate")])
    now = datetime.now(UTC)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))
        .not_valid_after(now + _LIFE)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(host)]), critical=False)
        .sign(key, hashes.SHA256())
    )
    secret = key.private_bytes(
        _PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    files = {"tls.crt": certificate.public_bytes(_PEM), "tls.key": secret}
    return {name: base64.b64encode(content).decode() for name, content in files.items()}


def _needs_renewal(data: dict[str, str]) -> bool:
    try:
        certificate = x509.load_pem_x509_certificate(base64.b64decode(data["tls.crt"]))
        key = serialization.load_pem_private_key(base64.b64decode(data["tls.key"]), None)
    except (KeyError, ValueError, TypeError):
        return True
    expiring = certificate.not_valid_after_utc - datetime.now(UTC) < _RENEW_BEFORE
    return expiring or key.public_key() != certificate.public_key()


class Certificate:
    def __init__(self, kube: KubeClient, namespace: str, name: str) -> None:
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._kube = kube
        self._name = name
        self._host = f"{name}.{namespace}.svc"
        self._secrets = secrets(namespace)
        self._loaded = ""

    async def run(self) -> None:
        """Again and again, since an upgrade may wipe the configuration's `caBundle`."""
        complaint = ""
        while True:
            wait = _EVERY
            try:
                configuration = await self._kube.get(f"{MUTATING_WEBHOOKS}/{self._name}")
                data = await self._stored(configuration)
                self._load(data)
                await self._make_trusted(configuration, data["tls.crt"])
                complaint = ""
            except ApiError as error:
                wait = 1.0
                if error.status != 409 and str(error) != complaint:
                    log.warning("the admission webhook's certificate: %s", error)
                complaint = str(error)
            await asyncio.sleep(wait)

    async def _stored(self, configuration: dict[str, Any]) -> dict[str, str]:
        path = f"{self._secrets}/{self._name}"
        if (secret := await self._kube.find(path)) is None:
            # With an owner, it goes when zonewatch is uninstalled.
            owner = {key: configuration[key] for key in ("apiVersion", "kind")}
            owner |= {key: configuration["metadata"][key] for key in ("name", "uid")}
            metadata = {"name": self._name, "ownerReferences": [owner]}
            body = {"metadata": metadata, "type": "kubernetes.io/tls"}
            secret = await self._kube.create(
                self._secrets, body | {"data": self_signed(self._host)}
            )
        if _needs_renewal(secret.get("data") or {}):
            secret = await self._kube.replace(path, secret | {"data": self_signed(self._host)})
        data: dict[str, str] = secret["data"]
        return data

    def _load(self, data: dict[str, str]) -> None:
        if data["tls.crt"] == self._loaded:
            return
        # The ssl module reads keys only from files.
        with tempfile.NamedTemporaryFile() as file:
            file.write(b"\n".join(base64.b64decode(data[name]) for name in ("tls.key", "tls.crt")))
            file.flush()
            self.context.load_cert_chain(file.name)
        self._loaded = data["tls.crt"]

    async def _make_trusted(self, configuration: dict[str, Any], bundle: str) -> None:
        clients = [webhook["clientConfig"] for webhook in configuration.get("webhooks") or ()]
        if any(client.get("caBundle") != bundle for client in clients):
            for client in clients:
                client["caBundle"] = bundle
            await self._kube.replace(f"{MUTATING_WEBHOOKS}/{self._name}", configuration)
