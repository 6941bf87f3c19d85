"""Keeps one child ready, on the code as it is on disk now.

The first child starts afresh, and tells which libraries the application imports. A fork server then
loads those, and only those: each later child imports the application itself, so that no connection
or state of the application's is shared.
"""

import json
import multiprocessing
import os
import sys
import tempfile
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from multiprocessing import forkserver
from multiprocessing.process import BaseProcess
from pathlib import Path

from flightreel.runner import child, preload, sources
from flightreel.runner.child import ChildConfig, Loaded
from flightreel.schema.replays import Job

IMPORT_SECONDS = 120
_WATCH_SECONDS = 0.3


class Child:
    def __init__(
        self, method: str, config: ChildConfig, known: Loaded | None, needed_later: list[str]
    ) -> None:
        self.pipe, theirs = multiprocessing.Pipe()
        make: Callable[..., BaseProcess] = multiprocessing.get_context(method).Process  # type: ignore[attr-defined]
        self.process = make(target=child.main, args=(theirs,))
        self.loaded = Loaded()
        with theirs:
            self.process.start()
        # Not as arguments: `start` writes those to a pipe, and waits for ever if the child dies first.
        with suppress(OSError):
            self.pipe.send((config, known, needed_later))

    def wait_until_loaded(self, app: str) -> None:
        if not self.pipe.poll(IMPORT_SECONDS):
            error = (
                f"Importing {app} took over {IMPORT_SECONDS} s; it must not start a server or wait for input."
            )
            self.loaded = Loaded(error=error)
            return
        try:
            self.loaded = self.pipe.recv()
        except (EOFError, OSError):
            self.loaded = Loaded(error=f"Importing {app} ended the process; fix that and try again.")


class Children:
    def __init__(self, config: ChildConfig, on_loaded: Callable[[Loaded], None]) -> None:
        self._config = config
        self._on_loaded = on_loaded
        self._method = "spawn"
        self._known: Loaded | None = None
        self._needed_later: list[str] = []
        self._alive: set[Child] = set()
        self._lock = threading.RLock()
        self._closed = threading.Event()
        self._folder = tempfile.TemporaryDirectory(prefix="flightreel-runner-")
        self._spare = self._prepare()

    def start(self) -> Loaded:
        """Wait for the first import, and from then on follow changes to the code."""
        loaded = self._spare.result().loaded
        if not loaded.error:
            self._start_fork_server(loaded)
            threading.Thread(target=self._watch, name="flightreel-sources", daemon=True).start()
        return loaded

    def take(self, job: Job) -> Child:
        """A child that has imported today's code, or says why it could not."""
        with self._lock:
            spare, self._spare = self._spare, self._prepare()
        taken = spare.result()
        if taken.loaded.error or self._stale(taken):
            self.end(taken)
            taken = self._new_child()
        if taken.loaded.needs_run and job.request.run_id:
            self.end(taken)
            taken = self._new_child(job)
        return taken

    def learn(self, libraries: list[str]) -> None:
        """What a replay imported late, the next child imports while it waits."""
        with self._lock:
            preloaded = set(self._known.libraries if self._known else ())
            self._needed_later = [
                name for name in dict.fromkeys(self._needed_later + libraries) if name not in preloaded
            ]

    def end(self, ended: Child) -> int | None:
        """Its exit status."""
        with self._lock:
            if ended in self._alive:
                self._alive.remove(ended)
                ended.process.kill()
                ended.process.join()
            return ended.process.exitcode

    def close(self) -> None:
        with self._lock:
            self._closed.set()
            for each in list(self._alive):
                self.end(each)
        self._folder.cleanup()

    def _prepare(self) -> Future[Child]:
        spare: Future[Child] = Future()

        def make() -> None:
            try:
                spare.set_result(self._new_child())
            except Exception as error:
                spare.set_exception(error)

        threading.Thread(target=make, name="flightreel-spare", daemon=True).start()
        return spare

    def _new_child(self, job: Job | None = None) -> Child:
        config = replace(self._config, job=job)
        try:
            made = Child(self._method, config, self._known, self._needed_later)
        except (EOFError, OSError):
            self._method = "spawn"
            made = Child(self._method, config, self._known, self._needed_later)
        with self._lock:
            self._alive.add(made)
            if self._closed.is_set():
                self.end(made)
        made.wait_until_loaded(", ".join(self._config.apps))
        with self._lock:
            loaded = made.loaded
            if loaded.error:
                self.end(made)
            # A slow child must not replace what a later one has said about newer code.
            overtaken = (
                self._known and not sources.changed(self._known.files) and sources.changed(loaded.files)
            )
            is_news = job is None and (loaded.error or loaded.graphs is not None)
            if is_news and not overtaken and not self._closed.is_set():
                self._known = None if loaded.error else loaded
                self._on_loaded(loaded)
        return made

    def _stale(self, spare: Child) -> bool:
        died = not spare.loaded.error and not spare.process.is_alive()
        return died or sources.changed(spare.loaded.files)

    def _watch(self) -> None:
        while not self._closed.wait(_WATCH_SECONDS):
            with self._lock:
                spare = self._spare
                if spare.done() and not spare.exception() and self._stale(spare.result()):
                    self.end(spare.result())
                    self._spare = self._prepare()

    def _start_fork_server(self, loaded: Loaded) -> None:
        # On macOS, system libraries may crash in a process that was forked after they were loaded.
        if sys.platform == "darwin" or "forkserver" not in multiprocessing.get_all_start_methods():
            return
        plan = Path(self._folder.name, "preload.json")
        facts = {name: getattr(loaded, name) for name in ("libraries", "own_packages", "environment")}
        plan.write_text(json.dumps(facts))
        forkserver.set_forkserver_preload([preload.__name__])
        os.environ[preload.PLAN_VARIABLE] = str(plan)
        try:
            with suppress(OSError):
                forkserver.ensure_running()
                self._method = "forkserver"
        finally:
            del os.environ[preload.PLAN_VARIABLE]
