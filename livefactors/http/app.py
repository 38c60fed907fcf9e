"""Every route, put together as an ASGI application."""

import functools
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import NamedTuple

import prometheus_client
from starlette.convertors import PathConvertor, register_url_convertor
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route, Router
from starlette.types import ASGIApp, Receive, Scope, Send

from livefactors.http import openapi
from livefactors.http.access import Access, Guard
from livefactors.http.console import Console, pages
from livefactors.http.endpoint import Endpoint, Operation, failure
from livefactors.http.errors import RequestError
from livefactors.http.metrics import Metrics
from livefactors.http.models import Models
from livefactors.http.pool import Pool
from livefactors.http.reads import Reads
from livefactors.http.settings import ServeSettings
from livefactors.http.writes import Writes
from livefactors.kafka.settings import KafkaSettings
from livefactors.store.settings import StoreSettings

READ_SECONDS = 5
WRITE_SECONDS = 10
SLOW_SECONDS = 20

_GET, _POST, _EITHER = ("GET",), ("POST",), ("GET", "POST")


class ServerConfig(NamedTuple):
    settings: ServeSettings
    store: StoreSettings
    kafka: KafkaSettings
    topics: tuple[str, ...]


class _AnyText(PathConvertor):
    regex = r"[\s\S]+"


register_url_convertor("text", _AnyText())


def create_app(config: ServerConfig) -> ASGIApp:
    """Called once in each process."""
    settings = config.settings
    prometheus_client.disable_created_metrics()  # type: ignore[no-untyped-call]
    models, metrics = (
        Models(config.store, settings),
        Metrics(config.store.model, settings.processes),
    )
    reads = Reads(models, metrics, config.kafka, config.topics)
    writes = Writes(models, config.kafka, config.topics[0])
    console = Console(models)

    # What waits for Kafka has threads of its own, and so holds up no read.
    reading = Pool("reads", 1, READ_SECONDS, lambda: models.problem or "Redis may be too busy.")
    writing = Pool("writes", 32, WRITE_SECONDS, lambda: "Some records may still reach Kafka.")
    reporting = Pool("reports", 2, SLOW_SECONDS, lambda: "Check Kafka and Redis.")
    browsing = Pool("searches", 4, SLOW_SECONDS, lambda: "The model may still be loading.")
    read, full = Access.READ, Access.FULL
    api = [
        Operation("/v1/recommend", _EITHER, read, reads.recommend, reading, reads.merging),
        Operation("/v1/similar", _EITHER, read, reads.similar, reading),
        Operation("/v1/predict", _EITHER, read, reads.predict, reading),
        Operation("/v1/events", _POST, full, writes.events, writing),
        Operation("/v1/items", _POST, full, writes.items, writing),
        Operation("/v1/items/{id:text}", _GET, full, reads.item, reading),
        Operation("/v1/users/{id:text}", _GET, full, reads.user, reading),
        Operation("/v1/status", _GET, full, reads.status, reporting),
    ]
    probes = _Probes(models, metrics, openapi.document(api))
    others = [
        Operation("/healthz", _GET, Access.PUBLIC, probes.healthz),
        Operation("/readyz", _GET, Access.PUBLIC, probes.readyz),
        Operation("/metrics", _GET, Access.PUBLIC, probes.metrics),
        Operation("/openapi.json", _GET, Access.PUBLIC, probes.openapi),
        Operation("/console/overview", _GET, full, console.overview, browsing),
        Operation("/console/search", _GET, full, console.search, browsing),
        *(Operation(path, _GET, Access.PUBLIC, page) for path, page in pages().items()),
    ]
    for operation in api:
        metrics.declare(operation.name)

    def on_check() -> None:
        if is_ready := not models.problem:
            writes.prepare()
            console.sample()
        metrics.set_ready(is_ready)

    @asynccontextmanager
    async def lifespan(_: object) -> AsyncIterator[None]:
        models.watch(on_check)
        yield
        models.close()
        writes.close()

    guard = Guard(settings)
    routes = [
        Route(
            one.path,
            Endpoint(one, guard, models, metrics, browsing),
            methods=one.methods,
            name=one.name,
        )
        for one in api + others
    ]
    app: ASGIApp = functools.partial(
        _route, Router(routes, redirect_slashes=False, lifespan=lifespan)
    )
    if settings.allow_origin:
        app = CORSMiddleware(app, settings.allow_origin, _EITHER, ["Authorization"], max_age=3600)
    return app


async def _route(router: Router, scope: Scope, receive: Receive, send: Send) -> None:
    scope["app"] = router  # with which Starlette raises its 404 and 405, and sends no plain text
    try:
        await router(scope, receive, send)
    except HTTPException as error:
        refusal = RequestError(error.status_code, f"{error.detail}. /openapi.json has the routes.")
        response = failure(refusal, Access.PUBLIC)
        response.headers.update(error.headers or {})
        await response(scope, receive, send)


class _Probes:
    """The routes that wait for no server."""

    def __init__(self, models: Models, metrics: Metrics, document: object) -> None:
        self._models, self._metrics, self._document = models, metrics, document

    def healthz(self) -> Response:
        return PlainTextResponse("Alive.\n")

    def readyz(self) -> Response:
        if self._models.problem or not self._metrics.all_warm():
            raise RequestError(503, self._models.problem or "Other processes are still loading.")
        return PlainTextResponse("Ready.\n")

    def metrics(self) -> Response:
        return Response(self._metrics.exposition(), media_type="text/plain; version=0.0.4")

    def openapi(self) -> object:
        return self._document
