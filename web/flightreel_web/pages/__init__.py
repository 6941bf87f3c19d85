"""The dashboard's routes. Every module here that has a `router` is included."""

import importlib
import pkgutil

from fastapi import FastAPI
from starlette.middleware.gzip import GZipMiddleware

from flightreel_web import assets
from flightreel_web.error_pages import show_errors_as_pages


def mount(app: FastAPI) -> None:
    """Call it after the API's exception handlers are in place: it wraps them."""
    app.include_router(assets.router, include_in_schema=False)
    for found in pkgutil.iter_modules(__path__):
        module = importlib.import_module(f"{__name__}.{found.name}")
        if router := getattr(module, "router", None):
            app.include_router(router, include_in_schema=False)
    app.add_middleware(GZipMiddleware, minimum_size=2048, compresslevel=1)
    show_errors_as_pages(app)
