"""A small synchronous Kubernetes client, independent of the product's."""

import http.client
import json
import ssl
import threading
from urllib.parse import urlencode

PATCH_TYPES = {
    "merge": "application/merge-patch+json",
    "json": "application/json-patch+json",
    "strategic": "application/strategic-merge-patch+json",
}


class Refused(Exception):
    """The API server's answer was no success. `status` is 0 if there was none."""

    def __init__(self, status, message):
        super().__init__(f"{status}: {message}")
        self.status = status


class Client:
    """Paths in, dicts out. Each thread keeps a connection of its own."""

    def __init__(self, port, ca_file, token):
        self._port, self._token = port, token
        self._tls = ssl.create_default_context(cafile=ca_file)
        self._local = threading.local()

    def get(self, path, **query):
        return self.request("GET", path, **query)

    def find(self, path):
        """The object, or None if there is none."""
        return self._unless_missing("GET", path)

    def items(self, path, **query):
        return self.get(path, **query)["items"]

    def create(self, path, body):
        return self.request("POST", path, body)

    def replace(self, path, body):
        return self.request("PUT", path, body)

    def patch(self, path, body, kind="merge"):
        return self.request("PATCH", path, body, content_type=PATCH_TYPES[kind])

    def delete(self, path, body=None, **query):
        """Deleting what does not exist is fine."""
        return self._unless_missing("DELETE", path, body, **query)

    def request(self, method, path, body=None, content_type="application/json", **query):
        target = f"{path}?{urlencode(query)}" if query else path
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": content_type}
        payload = None if body is None else json.dumps(body)
        reused = getattr(self._local, "connection", None) is not None
        try:
            answer, text = self._exchange(method, target, payload, headers)
        except Refused:
            if not reused:
                raise
            answer, text = self._exchange(method, target, payload, headers)
        if answer.status >= 300:
            raise Refused(answer.status, f"{method} {path}: {text[:1000]}")
        return json.loads(text) if "json" in answer.getheader("Content-Type", "") else text

    def _exchange(self, method, target, payload, headers):
        connection = getattr(self._local, "connection", None) or http.client.HTTPSConnection(
            "127.0.0.1", self._port, context=self._tls, timeout=90
        )
        self._local.connection = None
        try:
            connection.request(method, target, payload, headers)
            answer = connection.getresponse()
            text = answer.read().decode()
        except (OSError, http.client.HTTPException) as error:
            connection.close()
            raise Refused(0, f"{method} {target}: {error!r}") from error
        self._local.connection = connection
        return answer, text

    def _unless_missing(self, *request, **query):
        try:
            return self.request(*request, **query)
        except Refused as error:
            if error.status != 404:
                raise
            return None
