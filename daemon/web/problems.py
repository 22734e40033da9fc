"""Refusals, all in one shape."""

from collections.abc import Mapping

from aiohttp import web
from aiohttp.typedefs import Handler


class ProblemError(Exception):
    def __init__(self, status: int, message: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.headers = headers


@web.middleware
async def problems_as_json(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except ProblemError as error:
        return web.json_response({"error": str(error)}, status=error.status, headers=error.headers)
    except web.HTTPNotFound:
        return web.json_response({"error": "no such route; see /openapi.json"}, status=404)
    except web.HTTPMethodNotAllowed as error:
        allowed = {"Allow": error.headers["Allow"]}
        return web.json_response({"error": "the API is read-only"}, status=405, headers=allowed)
