"""Requests to the Kubernetes API, each with a deadline, to whichever API server is alive."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Any, Generic, Literal, TypeVar

import aiohttp
import msgspec

from zonewatch.common.decoding import UNREADABLE
from zonewatch.config.cluster import KubernetesSettings
from zonewatch.kube.client.connection import Connection, Query
from zonewatch.kube.client.credentials import Credentials
from zonewatch.kube.client.errors import ApiError
from zonewatch.kube.client.kubeconfig import resolve
from zonewatch.kube.client.retry import RetryBudget
from zonewatch.kube.objects.paths import NODE_LEASES_PATH

log = logging.getLogger(__name__)
T = TypeVar("T")

PatchKind = Literal["merge", "json", "strategic", "apply"]
_PATCH_TYPES = {
    "merge": "application/merge-patch+json",
    "json": "application/json-patch+json",
    "strategic": "application/strategic-merge-patch+json",
    "apply": "application/apply-patch+yaml",
}
_TIMEOUT = 10.0
_LIST_TIMEOUT = 60.0
_CONNECT_TIMEOUT = 5.0
_PROBE_TIMEOUT = 2.0


class ListMeta(msgspec.Struct, rename="camel"):
    resource_version: str = ""
    next_page: str = msgspec.field(default="", name="continue")


class Page(msgspec.Struct, Generic[T]):
    metadata: ListMeta = msgspec.field(default_factory=ListMeta)
    items: list[T] | None = None


class KubeClient:
    """Answers are dicts, or whatever msgspec can decode `into`. Failures are `ApiError`s."""

    def __init__(self, credentials: Credentials, servers: Sequence[str], retry: bool) -> None:
        self._credentials = credentials
        self._retry = retry
        self._connection = Connection(credentials)
        self._search: asyncio.Task[bool] | None = None
        self.other_servers = list(servers)
        """Further ways to the same cluster, which `find_live_server` tries."""

    @property
    def server(self) -> str:
        return self._connection.server

    @property
    def in_cluster(self) -> bool:
        return self._credentials.target.in_cluster

    async def request(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        into: Any = dict,
        timeout: float = _TIMEOUT,
        headers: Mapping[str, str] | None = None,
        query: Query | None = None,
    ) -> Any:
        """`into=bytes` gives the answer undecoded."""
        budget = RetryBudget(timeout, self._retry)
        content = await budget.run(
            lambda: self._send(budget, method, path, query, body, headers),
            idempotent=method == "GET",
        )
        return _decoded(content, into, method, path)

    async def update(
        self,
        path: str,
        into: type[T],
        change: Callable[[T], dict[str, Any] | None],
        known: T | None = None,
        *,
        replace: bool = False,
        timeout: float = _TIMEOUT,
        **query: Any,
    ) -> T | None:
        """Read an object and write `change` of it, starting over if another writer came between.

        `change` gives a merge patch, or with `replace` the whole object. It must give None when
        nothing is left to do, since a write whose answer was lost may have happened. `known`
        saves the first read. Returns the object as it was before our write, or None without one.
        """
        budget = RetryBudget(timeout, self._retry)
        method = "PUT" if replace else "PATCH"
        headers = {} if replace else {"Content-Type": _PATCH_TYPES["merge"]}
        perhaps_changed: T | None = None

        async def attempt() -> T | None:
            nonlocal known, perhaps_changed
            stored, known = known, None
            if stored is None:
                stored = _decoded(await self._send(budget, "GET", path), into, "GET", path)
            if (body := change(stored)) is None:
                return perhaps_changed
            body = body | {"metadata": body.get("metadata", {}) | _preconditions(stored)}
            try:
                await self._send(budget, method, path, query, body, headers)
            except ApiError as error:
                if error.status == 0 or error.status >= 500:
                    perhaps_changed = stored
                raise
            return stored

        return await budget.run(attempt, idempotent=True, rereads=True)

    async def _send(
        self,
        budget: RetryBudget,
        method: str,
        path: str,
        query: Query | None = None,
        body: object = None,
        headers: Mapping[str, str] | None = None,
    ) -> bytes:
        async def once() -> bytes:
            limits = aiohttp.ClientTimeout(budget.timeout, sock_connect=_CONNECT_TIMEOUT)
            opened = self._connection.open(method, path, query or {}, limits, body, headers)
            async with opened as response:
                return await response.read()

        try:
            return await once()
        except ApiError as error:
            if error.status != 401 or not await self.renew_credentials():
                raise
        return await once()

    async def get(
        self, path: str, into: Any = dict, *, timeout: float = _TIMEOUT, **query: Any
    ) -> Any:
        return await self.request("GET", path, into=into, timeout=timeout, query=query)

    async def find(self, path: str, into: Any = dict, *, timeout: float = _TIMEOUT) -> Any:
        """None if it does not exist."""
        try:
            return await self.get(path, into, timeout=timeout)
        except ApiError as error:
            if error.status != 404:
                raise
            return None

    async def create(
        self, path: str, body: object, into: Any = dict, *, timeout: float = _TIMEOUT, **query: Any
    ) -> Any:
        return await self.request("POST", path, body, into=into, timeout=timeout, query=query)

    async def replace(
        self, path: str, body: object, into: Any = dict, *, timeout: float = _TIMEOUT, **query: Any
    ) -> Any:
        return await self.request("PUT", path, body, into=into, timeout=timeout, query=query)

    async def patch(
        self,
        path: str,
        body: object,
        kind: PatchKind = "merge",
        into: Any = dict,
        *,
        timeout: float = _TIMEOUT,
        **query: Any,
    ) -> Any:
        if kind == "apply":
            query = {"fieldManager": "zonewatch", "force": "true"} | query
        headers = {"Content-Type": _PATCH_TYPES[kind]}
        return await self.request(
            "PATCH", path, body, into=into, timeout=timeout, headers=headers, query=query
        )

    async def delete(
        self, path: str, body: object = None, *, timeout: float = _TIMEOUT, **query: Any
    ) -> Any:
        return await self.request("DELETE", path, body, timeout=timeout, query=query)

    async def listing(
        self, path: str, into: Any = dict, limit: int = 500, **query: Any
    ) -> AsyncIterator[Page[Any]]:
        """One consistent list, page by page. The next page is on its way while one is read."""

        def fetch(token: str) -> asyncio.Task[Page[Any]]:
            wanted = query | {"limit": limit, "continue": token}
            return asyncio.create_task(self.get(path, Page[into], timeout=_LIST_TIMEOUT, **wanted))

        coming = fetch("")
        try:
            while (page := await coming).metadata.next_page:
                coming = fetch(page.metadata.next_page)
                await asyncio.sleep(0.001)
                yield page
            yield page
        finally:
            coming.cancel()
            await asyncio.gather(coming, return_exceptions=True)

    async def pages(self, path: str, into: Any = dict, **query: Any) -> AsyncIterator[list[Any]]:
        async for page in self.listing(path, into, **query):
            yield page.items or []

    async def items(self, path: str, into: Any = dict, **query: Any) -> list[Any]:
        return [item async for page in self.pages(path, into, **query) for item in page]

    def stream(
        self, path: str, query: Query, silence: float
    ) -> AbstractAsyncContextManager[aiohttp.ClientResponse]:
        limits = aiohttp.ClientTimeout(sock_connect=_CONNECT_TIMEOUT, sock_read=silence)
        return self._connection.open("GET", path, query, limits)

    async def allowed(
        self,
        verb: str,
        resource: str,
        group: str = "",
        namespace: str = "",
        name: str = "",
        user: str | None = None,
    ) -> bool:
        """Whether we may, or another `user`."""
        resource, _, subresource = resource.partition("/")
        attributes = {"verb": verb, "resource": resource, "subresource": subresource}
        attributes |= {"group": group, "namespace": namespace, "name": name}
        review = await self.create(
            f"/apis/authorization.k8s.io/v1/{'' if user else 'self'}subjectaccessreviews",
            {"spec": {"resourceAttributes": attributes} | ({"user": user} if user else {})},
        )
        return bool(review["status"]["allowed"])

    async def renew_credentials(self) -> bool:
        renewed = await self._credentials.rejected()
        if self._credentials.certificate == self._connection.certificate:
            return renewed
        await self._use(Connection(self._credentials, self.server))
        return True

    async def find_live_server(
        self, among: Sequence[str] | None = None, unless: Callable[[], bool] = lambda: False
    ) -> bool:
        """Move to the first server that proves it has etcd's quorum, on new connections.

        Without `among`, the shared address is tried too, though each connection to it may meet
        another server. `unless` says, at the last moment, that ours has turned out to be alive.
        """
        if self._search is None or self._search.done():
            if among is None:
                among = [*self.other_servers, self._credentials.target.cluster.server]
            self._search = asyncio.create_task(self._race(among, unless))
        return await asyncio.shield(self._search)

    async def _race(self, servers: Sequence[str], unless: Callable[[], bool]) -> bool:
        async def probe(connection: Connection) -> Connection:
            if connection.server not in self.other_servers and self.other_servers:
                await asyncio.sleep(0.3)
            limits = aiohttp.ClientTimeout(total=_PROBE_TIMEOUT)
            # A list without a resourceVersion needs etcd's quorum, which a cut-off server lacks.
            async with connection.open("GET", NODE_LEASES_PATH, {"limit": 1}, limits) as response:
                await response.read()
            return connection

        runners = [Connection(self._credentials, server) for server in dict.fromkeys(servers)]
        probes = [asyncio.create_task(probe(runner)) for runner in runners]
        try:
            for finished in asyncio.as_completed(probes):
                try:
                    winner = await finished
                except ApiError as error:
                    log.debug("%s", error)
                    continue
                if unless():
                    return True
                if winner.server != self.server:
                    log.info("now using the API server at %s", winner.server)
                await self._use(winner)
                return True
            return False
        finally:
            for task in probes:
                task.cancel()
            await asyncio.gather(*probes, return_exceptions=True)
            await asyncio.gather(*(one.close() for one in runners if one is not self._connection))

    async def _use(self, connection: Connection) -> None:
        old, self._connection = self._connection, connection
        await old.close()

    async def close(self) -> None:
        if self._search:
            self._search.cancel()
            await asyncio.gather(self._search, return_exceptions=True)
        await self._connection.close()
        await self._credentials.close()


def _decoded(content: bytes, into: Any, method: str, path: str) -> Any:
    try:
        return content if into is bytes else msgspec.json.decode(content, type=into)
    except UNREADABLE as error:
        raise ApiError(502, f"cannot read the answer to {method} {path}: {error}") from None


def _preconditions(stored: Any) -> dict[str, str]:
    if isinstance(stored, dict):
        return {key: stored["metadata"][key] for key in ("uid", "resourceVersion")}
    return {"uid": stored.metadata.uid, "resourceVersion": stored.metadata.resource_version}


@asynccontextmanager
async def connect(settings: KubernetesSettings, retry: bool = True) -> AsyncIterator[KubeClient]:
    """`retry` is for commands; see `RetryBudget`."""
    credentials = Credentials(resolve(settings))
    await credentials.load()
    kube = KubeClient(credentials, settings.servers, retry)
    try:
        yield kube
    finally:
        await kube.close()
