"""A pool of connections to one API server, through the `kubernetes` package's REST client."""

import copy
import ipaddress
import socket
import ssl
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any
from urllib.parse import urlencode, urlsplit

import aiohttp

from zonewatch import __version__
from zonewatch.config.errors import InputError
from zonewatch.daemon.kube.credentials import Credentials
from zonewatch.daemon.kube.errors import ApiError, describe, refusal

Query = Mapping[str, str | int | None]


class Connection:
    def __init__(self, credentials: Credentials, server: str | None = None) -> None:
        from kubernetes.aio.client.rest import RESTClientObject

        self._credentials = credentials
        configuration = copy.copy(credentials.configuration)
        self.server: str = server or configuration.host
        self.certificate: str | None = configuration.cert_file
        named = urlsplit(configuration.host)
        if self.server != configuration.host and named.scheme == "https":
            # Each API server proves the name that they share, not its own address.
            configuration.tls_server_name = configuration.tls_server_name or named.hostname
        try:
            self._rest = RESTClientObject(configuration)
        except (OSError, ssl.SSLError) as error:
            raise InputError(f"cannot use the cluster's certificates: {error}") from None
        connector = aiohttp.TCPConnector(
            ssl=self._rest.ssl_context, limit=0, socket_factory=_kept_alive
        )
        self._rest.pool_manager = aiohttp.ClientSession(
            connector=connector, trust_env=not credentials.in_cluster, read_bufsize=2**20
        )
        self._headers = {"User-Agent": f"zonewatch/{__version__}", "Accept": "application/json"}
        if credentials.in_cluster or _is_loopback(named.hostname or ""):
            self._headers["Accept-Encoding"] = "identity"
        self._responses: set[aiohttp.ClientResponse] = set()

    @asynccontextmanager
    async def open(
        self,
        method: str,
        path: str,
        query: Query,
        timeout: aiohttp.ClientTimeout,
        body: object = None,
        headers: Mapping[str, str] | None = None,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """A successful response. Every other outcome, also while reading it, is an ApiError."""
        what = describe(method, path, watch="watch" in query)
        given = urlencode({key: value for key, value in query.items() if value not in (None, "")})
        url = f"{self.server}{path}{'&' if '?' in path else '?'}{given}".rstrip("?&")
        sent = self._headers | self._credentials.authorization() | dict(headers or {})
        if self._rest.pool_manager.closed:
            raise ApiError(0, f"cannot {what}: the connection to {self.server} was given up")
        try:
            answer = await self._rest.request(method, url, sent, body, _request_timeout=timeout)
            response: aiohttp.ClientResponse = answer.response
            self._responses.add(response)
            try:
                if response.status >= 300:
                    raise refusal(what, response.status, response.headers, await response.read())
                yield response
            finally:
                self._responses.discard(response)
                response.release()
        except (aiohttp.ClientError, OSError) as error:
            cause = "no answer in time" if isinstance(error, TimeoutError) else _cause(error)
            raise ApiError(0, f"cannot {what} at {self.server}: {cause}") from None

    async def close(self) -> None:
        """Fails whatever is in flight at once: the other end may never answer a goodbye."""
        for response in list(self._responses):
            response.content.set_exception(aiohttp.ClientConnectionError("connection given up"))
        await self._rest.close()


def _cause(error: Exception) -> str:
    # A response error's text would carry the request's headers.
    if isinstance(error, aiohttp.ClientResponseError):
        return error.message
    return str(error) or type(error).__name__


def _kept_alive(address: Any) -> socket.socket:
    """A quiet watch cannot tell a dead peer from a quiet cluster, but TCP can."""
    made = socket.socket(*address[:3])
    made.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for option, value in (("TCP_KEEPIDLE", 5), ("TCP_KEEPINTVL", 2), ("TCP_KEEPCNT", 3)):
        with suppress(AttributeError):
            made.setsockopt(socket.IPPROTO_TCP, getattr(socket, option), value)
    return made


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
