"""The collector as an ASGI application."""

import pkgutil
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from importlib import import_module
from importlib.metadata import version

from fastapi import FastAPI

from flightreel_collector import api
from flightreel_collector.api import problems
from flightreel_collector.collector import Collector


def create_app(collector: Collector) -> FastAPI:
    """The application closes the collector when it stops."""
    app = FastAPI(
        title="flightreel",
        version=version("flightreel"),
        root_path=collector.settings.root_path,
        lifespan=_lifespan,
        responses=problems.RESPONSES,
        redirect_slashes=False,
        # Both pages would load their scripts from another host.
        docs_url=None,
        redoc_url=None,
    )
    app.state.collector = collector
    problems.install(app)
    for module in pkgutil.iter_modules(api.__path__, f"{api.__name__}."):
        if router := getattr(import_module(module.name), "router", None):
            app.include_router(router)
    return app


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    collector: Collector = app.state.collector
    settings = collector.settings
    async with AsyncExitStack() as stack:
        stack.enter_context(collector)
        if settings.grpc_port is not None:
            from flightreel_collector.otlp.grpc_server import serving

            stack.enter_context(serving(collector, settings.host, settings.grpc_port))
        yield
