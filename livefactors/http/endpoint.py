"""One request's way: admit it, read its arguments, call in a thread, and answer."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from typing import Any, get_type_hints
from urllib.parse import parse_qsl

import msgspec
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from livefactors.errors import LivefactorsError, UnavailableError
from livefactors.http import schema
from livefactors.http.access import Access, Guard, Headers, check_read_only
from livefactors.http.errors import RequestError
from livefactors.http.metrics import Metrics
from livefactors.http.models import Models
from livefactors.http.pool import Merging, Pool
from livefactors.store.store import NoSuchModelError

BODY_SECONDS = 10
REPEATED = frozenset({"exclude", "candidates", "recent", "fields"})
"""In a query string, these are given once for each value."""
AS_JSON = frozenset({"where", "pairs"})

_HEADERS = [(b"cache-control", b"no-store"), (b"x-content-type-options", b"nosniff")]
_ERROR_HEADERS = {401: (b"www-authenticate", b"Bearer"), 503: (b"retry-after", b"1")}

log = logging.getLogger(__name__)


class Operation:
    """What one path does.

    Args:
        call: Its name labels the path in metrics, and its annotations say what it takes (a
            `Query`, or the body as bytes) and gives (a `Response`, or something to send as JSON).
        pool: Where `call` runs. None for one that takes nothing and never blocks.
    """

    def __init__(
        self,
        path: str,
        methods: Sequence[str],
        access: Access,
        call: Callable[..., Any],
        pool: Pool | None = None,
        merging: Merging | None = None,
    ) -> None:
        self.path, self.methods, self.access = path, methods, access
        self.name, self.call, self.pool, self.merging = call.__name__, call, pool, merging
        hints = get_type_hints(call)
        self.gives: Any = hints.pop("return")
        self.takes: Any = next(iter(hints.values()), None)


class Endpoint:
    """An operation as an ASGI application."""

    def __init__(
        self, operation: Operation, guard: Guard, models: Models, metrics: Metrics, slow: Pool
    ):
        """`slow` reads other models than the served one, since they may have to be loaded."""
        self._operation, self._guard, self._slow = operation, guard, slow
        self._models, self._metrics = models, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start, access, query = time.perf_counter(), Access.PUBLIC, None
        operation, headers = self._operation, dict(scope["headers"])
        try:
            access = self._guard.admit(headers, operation.access)
            if operation.pool is None:
                answer = operation.call()
            else:
                with operation.pool:
                    query = await self._arguments(scope, receive, headers)
                    if access is Access.READ:
                        check_read_only(query)
                    loads = operation.pool.is_serial and self._names_other_model(query)
                    pool = self._slow if loads else operation.pool
                    answer = await pool.run(query, operation.call, operation.merging)
            response = answer if isinstance(answer, Response) else _json(answer)
        except Exception as error:
            response = failure(self._explain(error, query, access), access)
        await response(scope, receive, send)
        seconds = time.perf_counter() - start
        self._metrics.count_request(operation.name, response.status_code, seconds)

    async def _arguments(self, scope: Scope, receive: Receive, headers: Headers) -> Any:
        takes = self._operation.takes
        if scope["method"] != "POST":
            given = _from_query_string(scope["query_string"]) | scope["path_params"]
            return msgspec.convert(given, takes, strict=False)
        if scope["query_string"]:
            raise RequestError(400, "A POST takes its arguments in its body, and none in its URL.")
        body = await _body(Request(scope, receive), headers)
        return body if takes is bytes else msgspec.json.decode(body, type=takes)

    def _names_other_model(self, query: Any) -> bool:
        return getattr(query, "model", None) not in (None, self._models.name)

    def _explain(self, error: Exception, query: Any, access: Access) -> RequestError:
        match error:
            case RequestError():
                return error
            case msgspec.DecodeError() | UnicodeError():
                return RequestError(400, f"{error}.")
            case RecursionError():
                return RequestError(400, "The JSON is nested too deeply.")
            case NoSuchModelError() if self._names_other_model(query):
                return RequestError(404, str(error))
            case UnavailableError() | NoSuchModelError():
                return RequestError(503, str(error))
            case LivefactorsError() if str(error) == self._models.problem:  # such as a bad login
                return RequestError(503, str(error))
            case LivefactorsError() if access is Access.READ and getattr(query, "where", None):
                # The cause may list the catalogue's private fields.
                return RequestError(
                    400, "Check `where`. With the API key, this says what is wrong."
                )
            case LivefactorsError():
                return RequestError(400, str(error))
        log.error("A request for %s failed.", self._operation.name, exc_info=error)
        return RequestError(500, "This is a fault in livefactors. The server's log has the trace.")


def failure(error: RequestError, access: Access) -> Response:
    message = str(error)
    if error.status == 503 and access < Access.FULL:  # the cause names servers and other models
        message = "The model cannot be served just now. The server's log says why."
    response = _json({"error": message, **error.details}, error.status)
    if error.status in _ERROR_HEADERS:
        response.raw_headers.append(_ERROR_HEADERS[error.status])
    return response


def _json(document: object, status: int = 200) -> Response:
    response = Response(msgspec.json.encode(document), status, media_type="application/json")
    response.raw_headers += _HEADERS
    return response


def _from_query_string(text: bytes) -> dict[str, Any]:
    given: dict[str, Any] = {}
    for name, value in parse_qsl(text.decode(), keep_blank_values=True, errors="strict"):
        if name in REPEATED:
            # An id may hold a comma, so only the names of fields are split.
            given.setdefault(name, []).extend(value.split(",") if name == "fields" else [value])
        elif name in given:
            raise RequestError(400, f"`{name:.60}` is given twice.")
        elif name in AS_JSON:
            try:
                given[name] = msgspec.json.decode(value)
            except msgspec.DecodeError as error:
                raise RequestError(400, f"`{name}` must be JSON: {error}.") from None
        else:
            given[name] = value
    return given


async def _body(request: Request, headers: Headers) -> bytes:
    # No HTML form can send this type, and a script on another origin must ask first.
    if headers.get(b"content-type", b"").partition(b";")[0].strip().lower() != b"application/json":
        raise RequestError(415, "Send JSON, with the header Content-Type: application/json.")
    too_large = RequestError(413, f"A body can have at most {schema.MAX_BODY_BYTES:,} bytes.")
    if int(headers.get(b"content-length", 0)) > schema.MAX_BODY_BYTES:
        raise too_large
    body = bytearray()
    try:
        async with asyncio.timeout(BODY_SECONDS):
            async for chunk in request.stream():
                body += chunk
                if len(body) > schema.MAX_BODY_BYTES:
                    raise too_large
    except TimeoutError, ClientDisconnect:
        raise RequestError(408, f"The body did not arrive within {BODY_SECONDS} s.") from None
    return bytes(body)
