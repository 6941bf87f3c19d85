"""The collector as an ASGI application."""

import pkgutil
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from importlib import import_module
from importlib.metadata import version

from fastapi import FastAPI
from starlette.types import ASGIApp, Receive, Scope, Send

from flightreel_collector import api
from flightreel_collector.access.upkeep import keeping_up
from flightreel_collector.alerts.watch import watching
from flightreel_collector.api import otlp, problems
from flightreel_collector.api.gate import Gate
from flightreel_collector.api.observer import Observer
from flightreel_collector.background import repeating
from flightreel_collector.collector import Collector
from flightreel_collector.debugger.retention import Expiry
from flightreel_collector.debugger.upkeep import sweeping
from flightreel_collector.observability.metrics import count_connections

_RETENTION_SECONDS = 10
_SPOOL_SECONDS = 2


def create_app(collector: Collector) -> FastAPI:
    """The application closes the collector when it stops."""
    app = FastAPI(
        title="flightreel",
        version=version("flightreel"),
        lifespan=_lifespan,
        responses=problems.RESPONSES,
        redirect_slashes=False,
        openapi_url=None,  # `api.openapi` serves it, under a rule
        # Both pages would load their scripts from another host.
        docs_url=None,
        redoc_url=None,
        # A collector that traced its own requests could end up receiving them.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.collector = collector
    app.add_middleware(otlp.Shortcut)
    app.add_middleware(Gate, collector)
    app.add_middleware(Observer)
    if root_path := collector.settings.root_path:
        app.add_middleware(_under, root_path)
    count_connections(collector.db.engine)
    problems.install(app)
    for module in pkgutil.iter_modules(api.__path__, f"{api.__name__}."):
        if module.name.endswith(".grpc_server"):  # it has no routes, and its library is slow to load
            continue
        if router := getattr(import_module(module.name), "router", None):
            app.include_router(router)
    return app


def _under(app: ASGIApp, root_path: str) -> ASGIApp:
    """Unlike uvicorn's own option, it takes a path with the prefix or, as a probe sends it, without."""

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        scope["root_path"] = root_path
        await app(scope, receive, send)

    return serve


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    collector: Collector = app.state.collector
    settings = collector.settings
    async with AsyncExitStack() as stack:
        stack.enter_context(collector)
        if settings.grpc_port is not None:
            from flightreel_collector.api.grpc_server import serving

            stack.enter_context(
                serving(collector, settings.host, settings.grpc_port, shared=settings.workers > 1)
            )
        await stack.enter_async_context(repeating(_RETENTION_SECONDS, Expiry(collector)))
        await stack.enter_async_context(keeping_up(collector))
        await stack.enter_async_context(sweeping(collector))
        await stack.enter_async_context(watching(collector))
        if settings.deliver_spools:
            await stack.enter_async_context(
                repeating(_SPOOL_SECONDS, partial(_deliver, settings.local_url, settings.spool_key))
            )
        yield


def _deliver(endpoint: str, key: str) -> None:
    from flightreel.recording import deliver_orphans

    deliver_orphans(endpoint, key, by_server=True)
