"""Runs the application on uvicorn, in this process or in several."""

import errno
import gc
import logging
import os
import signal
import socket
import sys
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from types import FrameType

import uvicorn
from fastapi import FastAPI
from sqlalchemy.exc import ArgumentError, DBAPIError
from uvicorn.supervisors import Multiprocess

from flightreel_collector.collector import Collector
from flightreel_collector.errors import Invalid, Unavailable
from flightreel_collector.observability import logs, metrics
from flightreel_collector.settings import Settings
from flightreel_web.app import create_app

_log = logging.getLogger(__name__)
_WORKER_SETTINGS = "FLIGHTREEL_WORKER_SETTINGS"


def run(settings: Settings) -> None:
    """Serves until a signal ends it. What keeps it from starting is raised as a Problem."""
    with closing(_listen(settings.host, settings.port, "--port")) as listener:
        settings = settings.model_copy(update={"port": listener.getsockname()[1]})
        if settings.grpc_port is not None:
            _listen(settings.host, settings.grpc_port, "--grpc-port").close()
        collector = _open(settings)
        logs.configure(settings)
        _log.info("flightreel is serving at %s", settings.public_url or settings.local_url)
        if settings.workers == 1:
            # Once it has stopped, uvicorn repeats the signal. A stop that was asked for is no failure.
            signal.signal(signal.SIGTERM, signal.default_int_handler)
            with suppress(KeyboardInterrupt):
                uvicorn.Server(_config(partial(_ready_app, collector), settings)).run([listener])
        else:
            collector.close()
            os.environ[_WORKER_SETTINGS] = settings.model_dump_json()
            with metrics.shared_by_workers():
                Multiprocess(_config(worker_app, settings), sockets=[listener]).run()
    _log.info("flightreel has stopped.")


def worker_app() -> FastAPI:
    settings = Settings.model_validate_json(os.environ[_WORKER_SETTINGS])
    logs.configure(settings)
    metrics.forget_dead_workers()
    return _ready_app(Collector(settings))


def _end_waits_on(stop: signal.Signals, collector: Collector) -> None:
    """Long polls and event streams would hold up the stop. uvicorn's handler is in place by now."""
    stop_serving = signal.getsignal(stop)

    def handle(number: int, frame: FrameType | None) -> None:
        collector.changes.close()
        if callable(stop_serving):
            stop_serving(number, frame)

    signal.signal(stop, handle)


def _ready_app(collector: Collector) -> FastAPI:
    app = create_app(collector)
    for stop in (signal.SIGINT, signal.SIGTERM):
        _end_waits_on(stop, collector)
    # What was imported lives for good. Walking it again would slow every large batch.
    gc.freeze()
    gc.set_threshold(20_000, 20)
    # A read gives up the interpreter at every row, and must not wait long for ingest to give it back.
    sys.setswitchinterval(0.0005)
    return app


def _config(app: Callable[[], FastAPI], settings: Settings) -> uvicorn.Config:
    return uvicorn.Config(
        app,
        factory=True,
        workers=settings.workers,
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=15,
        # On a busy machine, the default of five seconds kills workers that are only starting.
        timeout_worker_healthcheck=60,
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
