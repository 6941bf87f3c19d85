"""Runs the application on uvicorn, in this process or in several."""

import errno
import gc
import os
import socket
import sys
from collections.abc import Callable
from contextlib import closing
from types import FrameType

import uvicorn
from fastapi import FastAPI
from sqlalchemy.exc import ArgumentError, DBAPIError
from uvicorn.supervisors import Multiprocess

from flightreel_collector.collector import Collector
from flightreel_collector.errors import Invalid, Unavailable
from flightreel_collector.settings import Settings
from flightreel_web.app import create_app

_WORKER_SETTINGS = "FLIGHTREEL_WORKER_SETTINGS"


def run(settings: Settings, on_start: Callable[[Settings], None]) -> None:
    """Serves until a signal ends it. What keeps it from starting is raised as a Problem."""
    with closing(_listen(settings.host, settings.port, "--port")) as listener:
        settings = settings.model_copy(update={"port": listener.getsockname()[1]})
        if settings.grpc_port is not None:
            _listen(settings.host, settings.grpc_port, "--grpc-port").close()
        collector = _open(settings)
        on_start(settings)
        if settings.workers == 1:
            _Server(_config(_ready_app(collector), settings), collector).run([listener])
            return
        collector.close()
        os.environ[_WORKER_SETTINGS] = settings.model_dump_json()
        config = _config(f"{__name__}:{worker_app.__name__}", settings)
        Multiprocess(config, sockets=[listener]).run()


def worker_app() -> FastAPI:
    return _ready_app(Collector(Settings.model_validate_json(os.environ[_WORKER_SETTINGS])))


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, collector: Collector) -> None:
        super().__init__(config)
        self._collector = collector

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        self._collector.changes.close()  # Long polls and event streams would hold up the stop.
        super().handle_exit(sig, frame)


def _ready_app(collector: Collector) -> FastAPI:
    app = create_app(collector)
    # What was imported lives for good. Walking it again would slow every large batch.
    gc.freeze()
    gc.set_threshold(20_000, 20)
    # A read gives up the interpreter at every row, and must not wait long for ingest to give it back.
    sys.setswitchinterval(0.0005)
    return app


def _config(app: FastAPI | str, settings: Settings) -> uvicorn.Config:
    return uvicorn.Config(
        app,
        factory=isinstance(app, str),
        workers=settings.workers,
        ws="none",
        log_level="warning",
        access_log=False,
        server_header=False,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=5,
    )


def _open(settings: Settings) -> Collector:
    try:
        return Collector(settings)
    except Unavailable as error:
        raise Unavailable(f"{str(error).rstrip('.')}; start it, or correct --db.") from error
    except (ArgumentError, DBAPIError) as error:
        reason = str(getattr(error, "orig", error)).strip().splitlines()[0].rstrip(".")
        raise Invalid(f"Cannot use the database ({reason}): correct --db.") from error


def _listen(host: str, port: int, option: str) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, TypeError) as error:
        if isinstance(error, OSError) and error.errno == errno.EADDRINUSE:
            raise Invalid(
                f"Port {port} is in use: stop what is on it, or choose another with {option}."
            ) from None
        reason = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise Invalid(f"Cannot listen on {host}:{port} ({reason}): correct --host or {option}.") from None
