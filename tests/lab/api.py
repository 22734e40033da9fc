"""The story's way to the API: through whichever zone's server is in working order."""

import http.client
import ssl
import time

from tests.lab import layout
from tests.lab.pki import PKI
from tests.servers.api_client import Client, Refused
from tests.waiting import PATIENCE, eventually


class Api(Client):
    """`Client`'s methods, repeated on another server while one cannot answer."""

    def __init__(self, zones):
        """`zones()` gives the zones to try, the most promising first."""
        self._zones = zones
        self._token = ""
        self._local = None
        self._tls = ssl.create_default_context(cafile=PKI / "ca.crt")
        self._tls.load_cert_chain(PKI / "admin.crt", PKI / "admin.key")

    def connect(self, zone, timeout):
        address = layout.address(f"{zone}-cp")
        return http.client.HTTPSConnection(address, 6443, context=self._tls, timeout=timeout)

    def is_ready(self, zone):
        try:
            return self._ask(zone, "GET", "/readyz", None, {}, timeout=3)[0].status == 200
        except Refused:
            return False

    def ready_zone(self):
        def first():
            return next(filter(self.is_ready, self._zones()), None)

        return eventually(first, "an API server that is ready", every=0.3)

    def _ask(self, zone, method, target, payload, headers, timeout=8):
        connection = self.connect(zone, timeout)
        try:
            connection.request(method, target, payload, headers)
            answer = connection.getresponse()
            return answer, answer.read().decode()
        except (OSError, http.client.HTTPException) as error:
            raise Refused(0, f"{method} {target} in zone {zone}: {error!r}") from error
        finally:
            connection.close()

    def _exchange(self, method, target, payload, headers):
        headers = {"Content-Type": headers["Content-Type"]}
        deadline = time.monotonic() + PATIENCE
        zone = self._zones()[0]
        while True:
            try:
                answer, text = self._ask(zone, method, target, payload, headers)
                if answer.status not in (429, 503, 504) and "etcdserver" not in text[:300]:
                    return answer, text
                raise Refused(answer.status, f"{method} {target}: {text[:300]}")
            except Refused:
                if time.monotonic() > deadline:
                    raise
            time.sleep(0.2)
            zone = self.ready_zone()
