"""A runner's child: imports the application, waits for one replay, executes it and ends.

Only the replays of one batch share a child.
"""

import importlib
import multiprocessing
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from multiprocessing.connection import Connection
from typing import NoReturn

from flightreel import recording
from flightreel.bootstrap import prepare_replay_process
from flightreel.client import ApiError, Client
from flightreel.core import settings
from flightreel.core.code_origin import is_framework
from flightreel.core.errors import AppError
from flightreel.debugging.state import this_process
from flightreel.engine.app import App, load_app
from flightreel.engine.factories import Factory
from flightreel.engine.loading import parts_of
from flightreel.fence import closing
from flightreel.runner import sources
from flightreel.runner.job import read_recording, run_and_ask_for_more
from flightreel.runner.scripts import Script
from flightreel.schema.recorded_run import RecordedRun
from flightreel.schema.replays import Job
from flightreel.schema.runs import GraphInfo


@dataclass(frozen=True)
class ChildConfig:
    """What every child of a runner is told."""

    apps: Sequence[str]
    endpoint: str
    api_key: str | None
    allow: Sequence[str] = ()
    script: Script | None = None
    job: Job | None = None
    """Set for a child that imports the application as that replay's recorded process did."""


@dataclass
class Loaded:
    """A child's first message. Then come each replay's status with the next job, and last its libraries."""

    error: str | None = None
    files: sources.Stamps = field(default_factory=dict)
    graphs: list[GraphInfo] | None = None
    """None if the files are those whose graphs the runner already knows."""
    builds_more: bool = False
    service: str | None = None
    code_version: str | None = None
    own_packages: list[str] = field(default_factory=list)
    libraries: list[str] = field(default_factory=list)
    environment: dict[str, str] = field(default_factory=dict)
    """What importing the application has set."""
    needs_run: bool = False
    """The import read the clock or lacked a store, so each replay needs an import of its own."""


def main(runner: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the runner's to handle
    threading.Thread(target=die_with_parent, name="flightreel-parent", daemon=True).start()
    multiprocessing.set_start_method(None, force=True)  # the application gets its usual default
    try:
        _serve(runner, *runner.recv())
    except (EOFError, ConnectionError):
        pass  # the runner no longer needs this child
    except ApiError as error:
        print(error, file=sys.stderr)
    except BaseException:
        traceback.print_exc()
    finally:
        with suppress(Exception):
            sys.stdout.flush()
        os._exit(0)  # the application's threads and exit handlers must not keep it alive


def _serve(runner: Connection, config: ChildConfig, known: Loaded | None, needed_later: list[str]) -> None:
    app, loaded = _load(config, known)
    loaded.needs_run = this_process.import_needs_run or this_process.import_lacked_store or bool(config.job)
    runner.send(loaded)
    if app is None:
        return
    client = Client(config.endpoint, config.api_key)
    for chore in _warm_up(app, needed_later):
        if runner.poll():
            break
        chore()
    job: Job | None = runner.recv()
    while job:
        outcome, job = run_and_ask_for_more(
            client,
            job,
            app,
            decider=None,
            pdb=False,
            more=lambda: not (loaded.needs_run or closing.has_refused() or sources.changed(loaded.files)),
        )
        runner.send((outcome.status, job))
    runner.send(sources.module_files(loaded.own_packages)[0])


def _load(config: ChildConfig, known: Loaded | None) -> tuple[App | None, Loaded]:
    environment = dict(os.environ)
    importlib.invalidate_caches()
    sources.distrust_old_bytecode(config.script)
    prepare_replay_process(config.endpoint, config.api_key)
    recording.preload()
    importlib.import_module("flightreel.calls.replayed")
    upcoming = cache(partial(_upcoming, config)) if config.job else None
    with sources.files_read() as files:
        try:
            app = _merged([load_app(spec, config.allow, upcoming) for spec in config.apps])
        except AppError as error:
            if config.job or not this_process.import_lacked_store:
                return None, Loaded(error=str(error), files=dict(files))
            app = _awaiting_a_run(config, error)
    if known and not sources.changed(known.files) and files.keys() <= known.files.keys():
        return app, Loaded(files=known.files, own_packages=known.own_packages)
    graphs = app.describe()
    named = [part for spec in config.apps for part in parts_of(spec) if not part.endswith(".json")]
    modules = [*named, *(graph.module for graph in graphs if not is_framework(graph.module))]
    own_packages = sorted({name.partition(":")[0].partition(".")[0] for name in modules})
    libraries, own_files = sources.module_files(own_packages)
    return app, Loaded(
        files=own_files | files,
        graphs=graphs,
        builds_more=len(graphs) < len(app.graphs) + len(app.factories)
        or any(factory.varies for factory in app.factories),
        service=settings.current().named_service,
        code_version=settings.current().code_version,
        own_packages=own_packages,
        libraries=libraries,
        environment=dict(os.environ.items() - environment.items()),
    )


def _awaiting_a_run(config: ChildConfig, error: AppError) -> App:
    """A recording may answer what the store could not, so each replay tries the import again."""

    def without_a_recording() -> NoReturn:
        raise error

    return App(", ".join(config.apps), [], [Factory(without_a_recording)])


def _upcoming(config: ChildConfig) -> RecordedRun:
    recorded = config.job and read_recording(Client(config.endpoint, config.api_key), config.job)
    assert recorded
    return recorded


def _warm_up(app: App, needed_later: list[str]) -> Iterator[Callable[[], object]]:
    """What a replay would do first, and can be done while the child waits."""
    yield from (graph.describe for graph in app.graphs)  # hashes the nodes' code
    yield from (partial(sources.import_quietly, name) for name in needed_later if name not in sys.modules)


def _merged(apps: list[App]) -> App:
    graphs = {id(graph.source): graph for app in apps for graph in app.graphs}
    factories = [factory for app in apps for factory in app.factories]
    served = {key: graph for app in apps for key, graph in app.served.items()}
    return App(", ".join(app.spec for app in apps), list(graphs.values()), factories, served)


def die_with_parent() -> None:
    if runner := multiprocessing.parent_process():
        runner.join()
        os._exit(1)
