"""This process's recorder: starts runs, and looks after forks, replays and the exit."""

import atexit
import functools
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Final
from weakref import WeakSet

from flightreel.core import faults, project, settings, spanformat
from flightreel.core.settings import Settings
from flightreel.core.spanformat import CALL_KINDS, Kind
from flightreel.recording import blockbuster, clock, exporter, frames, termination, trace_context
from flightreel.recording.context import current_step
from flightreel.recording.exporter import Exporter
from flightreel.recording.frames import Attributes
from flightreel.recording.run import LiveRun
from flightreel.recording.spool import Journal
from flightreel.recording.step import LiveStep
from flightreel.values import Encoded

_EXIT_SECONDS = 1.5
_CURRENT: Final[Any] = object()


@dataclass
class _Replay:
    run: LiveRun
    attributes: Attributes
    root: LiveStep | None = None


_settings: Settings | None = None
_resource: Attributes = {}
_replay: _Replay | None = None
_exporters: dict[str, Exporter] = {}
_runs: WeakSet[LiveRun] = WeakSet()
_lock = threading.RLock()
_has_run = False
_pid = os.getpid()
_parents: dict[Path, int] = {}
"""By spool area, the process that was delivering it when this one was forked."""


def start(chosen: Settings) -> None:
    global _settings, _resource
    _resource = resource_of(chosen.service, chosen.code_version, chosen.environment)
    _exporter_for(chosen)  # at once, to deliver what earlier processes left
    termination.watch(finish)
    _settings = chosen


def stop() -> None:
    """Start no more runs, except replays."""
    global _settings
    _settings = None


@contextmanager
def stopped() -> Iterator[None]:
    global _settings
    kept, _settings = _settings, None
    try:
        yield
    finally:
        _settings = kept


def awaits_first_run() -> bool:
    """Whether recording is on, and nothing has been recorded yet."""
    return _settings is not None and not _has_run


def enabled() -> bool:
    return _settings is not None or _replay is not None


def start_step(
    kind: Kind,
    name: str,
    input: Any,
    *,
    entry: dict[str, Any] | Encoded | None = None,
    attributes: Attributes | None = None,
    parent: LiveStep | None = _CURRENT,
) -> LiveStep:
    """Record that a step begins; with no parent, a run too. Never raises."""
    if termination.under_way:
        termination.stand_still()
    if parent is _CURRENT:
        parent = current_step()
    elif parent and parent.run.closed and kind not in CALL_KINDS:
        parent = None
    if parent is None and _replay:
        parent = _replay.root
    if parent:
        step = LiveStep(parent.run, parent, kind, name)
    elif _replay:
        step = _replay.root = LiveStep(_replay.run, None, kind, name)
        attributes = {**(attributes or {}), **_replay.attributes}
    else:
        step = LiveStep(_start_run(), None, kind, name)
    if parent is None:
        step.run.root_id = step.id
        attributes = {**_surroundings(), **(attributes or {})}
    step.begin(input, entry, attributes)
    return step


def record_score(attributes: Attributes) -> None:
    """Not in a replay, whose scores would land on real runs."""
    if (chosen := _settings) is None or _replay:
        return
    blockbuster.declare()
    spool, own_id = _exporter_for(chosen).spool, clock.run_id()
    if (journal := spool.open(own_id, withheld=False)) is None:
        spool.drop()
        return
    score = frames.frame(frames.SCORE, (clock.step_id(), clock.now_ns(), attributes))
    journal.write(frames.frame(frames.RUN, (own_id, _resource, None)) + score)
    journal.close()


def flush(timeout: float = 5.0) -> bool:
    """Wait until the collector has stored all that was recorded so far.

    False if the time ran out, or if a step was dropped or refused since the last flush.
    """
    _notice_fork()
    deadline = time.monotonic() + timeout
    stored = True
    for sender in list(_exporters.values()):
        stored &= sender.flush(deadline) and not sender.spool.lost_since_flush
        sender.spool.lost_since_flush = False
    return stored


@contextmanager
def replaying(
    run_id: str, *, attributes: Attributes, service: str | None, sink: list[Any] | None = None
) -> Iterator[None]:
    """Record all that this process does meanwhile as one run, unsampled and without delay.

    With `sink`, the run's OTLP spans are added to it at the end, and go nowhere else.
    """
    global _replay
    chosen = settings.current()
    sender = _exporter_for(chosen) if sink is None else None
    journal = sender.spool.open(run_id, withheld=False, beyond_limit=True) if sender else Journal(run_id, "")
    run = LiveRun(run_id, journal, sender, is_replay=True)
    version = chosen.named_version or project.git_commit()
    run.begin(resource_of(service or chosen.service, version, chosen.environment), None)
    run.holders.add(run_id)
    _runs.add(run)
    outer, _replay = _replay, _Replay(run, attributes)
    try:
        yield
    finally:
        _replay = outer
        run.holders.discard(run_id)
        run.close()
        if sink is not None and journal:
            from flightreel.recording.spans import spans_of

            sink.extend(spans_of(journal))


def _start_run() -> LiveRun:
    global _has_run
    _has_run = True
    run_id, chosen = clock.run_id(), _settings
    if chosen is not None:
        try:
            blockbuster.declare()
            sender = _exporter_for(chosen)
            termination.watch(finish)  # anew in a forked child
            journal = sender.spool.open(run_id, withheld=not clock.chance(chosen.sample_rate))
            run = LiveRun(run_id, journal, sender)
            run.begin(_resource, trace_context.host_span())
            _runs.add(run)
            return run
        except Exception:
            faults.report("starting a run")
    return LiveRun(run_id, None)


def _surroundings() -> Attributes:
    """What a replay must know about this process."""
    found: Attributes = {spanformat.UTC_OFFSET: time.localtime().tm_gmtoff}
    found[spanformat.DATA] = "rows" if settings.current().record_rows else "calls"
    if caller := trace_context.caller.get():
        found[spanformat.CALLER] = caller
    if zone := os.environ.get("TZ") or _system_zone():
        found[spanformat.TIME_ZONE] = zone
    if options := _settings and _settings.options:
        found[spanformat.OPTIONS] = list(options)
    return found


@functools.cache
def _system_zone() -> str:
    return os.path.realpath("/etc/localtime").partition("/zoneinfo/")[2]


def resource_of(service: str, version: str | None, environment: str | None) -> Attributes:
    return {
        "service.name": service,
        spanformat.CODE_VERSION: version,
        "deployment.environment.name": environment,
        spanformat.FORMAT: spanformat.VERSION,
    }


def _exporter_for(chosen: Settings) -> Exporter:
    _notice_fork()
    sender = _exporters.get(chosen.endpoint)
    if sender is None:
        with _lock:
            sender = _exporters.get(chosen.endpoint) or Exporter(chosen.endpoint, chosen.api_key)
            _exporters[chosen.endpoint] = sender
    sender.api_key = chosen.api_key
    return sender


def _notice_fork() -> None:
    """Also checked at each run, because a server written in C may fork without Python's hooks."""
    global _pid, _lock, _replay
    if _pid == os.getpid():
        return
    _parents.update({sender.spool.area: _pid for sender in _exporters.values()})
    _pid, _lock, _replay = os.getpid(), threading.RLock(), None
    clock.reseed()
    for run in list(_runs):
        run.abandon()
    for sender in _exporters.values():
        sender.abandon()
    _exporters.clear()


def finish() -> None:
    """The process is about to end."""
    _notice_fork()
    deadline = time.monotonic() + _EXIT_SECONDS
    for sender in list(_exporters.values()):
        sender.close(deadline)


def finish_abruptly() -> None:
    """The process is about to end without its exit handlers."""
    _notice_fork()
    deadline = time.monotonic() + _EXIT_SECONDS
    for sender in list(_exporters.values()):
        sender.close_abruptly(deadline, parent_delivers=_parents.get(sender.spool.area) == os.getppid())
    termination.stand_still()


@atexit.register
def _at_exit() -> None:
    finish()
    termination.stop_watching()  # its thread cannot run once the interpreter is being torn down
    termination.stand_still()


if hasattr(os, "register_at_fork"):
    # A child would inherit, for good, any module that the exporter's thread had half imported.
    os.register_at_fork(
        before=exporter.importing.acquire,
        after_in_parent=exporter.importing.release,
        after_in_child=exporter.importing.release,
    )
    os.register_at_fork(after_in_child=_notice_fork)
