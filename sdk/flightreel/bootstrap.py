"""Turns recording on, in an application or in a process that executes replays."""

import importlib
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from flightreel.core import faults, project, settings
from flightreel.debugging.state import this_process
from flightreel.integrations import registry
from flightreel.recording import origins, recorder
from flightreel.values import coding

REPLAY_OPTIONS = ("redact", "types", "read_only", "replay_context")
"""The arguments of `init()` that a replay needs as much as the recording did."""

init_callers: set[str | None] = set()
"""The files that have called `init()`."""

_postponed: list[dict[str, Any]] = []
"""What `init()` was given for recording, while this process was replaying."""


def init(
    *,
    endpoint: str | None = None,
    api_key: str | None = None,
    service: str | None = None,
    environment: str | None = None,
    code_version: str | None = None,
    redact: Any = None,
    types: Any = None,
    read_only: Iterable[str] | None = None,
    replay_context: Callable[..., Any] | None = None,
    sample_rate: float | None = None,
    record_rows: bool | None = None,
    record_logs: bool | None = None,
    propagate_to: Iterable[str] | None = None,
    debug: bool | None = None,
) -> None:
    """Record every graph that this process runs from now on.

    Calling it again is harmless: an argument that is left out keeps its earlier value.

    Args:
        endpoint: The collector's URL. Default: FLIGHTREEL_ENDPOINT, or http://127.0.0.1:4380.
        api_key: A key with the `ingest` role. Default: FLIGHTREEL_API_KEY.
        service: The application's name. Default: FLIGHTREEL_SERVICE, or the project's name.
        environment: Such as `production`. Default: FLIGHTREEL_ENVIRONMENT.
        code_version: Default: FLIGHTREEL_CODE_VERSION, or the checked-out git commit.
        redact: More field names or patterns to mask, or a function.
        types: Classes that a replay could not otherwise restore.
        read_only: Tool names and request patterns that a replay may run without asking.
        replay_context: Called in the runner, to supply live clients and credentials.
        sample_rate: The share of runs to keep, among those with no failure and no side effect.
        record_rows: False keeps what databases return out of the recording. Default: FLIGHTREEL_RECORD_ROWS.
        record_logs: False keeps what steps log out of the recording. Default: FLIGHTREEL_RECORD_LOGS.
        propagate_to: Your own hosts and MCP servers, such as `*.internal`. Calls to them carry a
            `traceparent`, which links their runs to this one. Default: FLIGHTREEL_PROPAGATE_TO.
        debug: Also announce the graphs, honour breakpoints and start a runner. Not for production.
    """
    if sample_rate is not None and not 0 <= sample_rate <= 1:
        raise ValueError(f"sample_rate must be from 0 to 1, not {sample_rate!r}.")
    coding.configure(types=types, redact=redact)
    if read_only is not None:
        read_only = (read_only,) if isinstance(read_only, str) else tuple(read_only)
    if propagate_to is not None:
        propagate_to = (propagate_to,) if isinstance(propagate_to, str) else tuple(propagate_to)
    init_callers.add(caller := sys._getframe(1).f_globals.get("__file__"))
    project.anchor(caller)
    with faults.guard("noting where init() is called"):
        origins.note_init(sys._getframe(1))
    given = zip(REPLAY_OPTIONS, (redact, types, read_only, replay_context), strict=True)
    options = {*(settings.current().options or ()), *(name for name, value in given if value)}
    settings.update(options=tuple(sorted(options)), record_rows=record_rows, propagate_to=propagate_to)
    settings.update(record_logs=record_logs)
    settings.update(
        named_service=service, named_version=code_version, read_only=read_only, replay_context=replay_context
    )
    destination = {"endpoint": endpoint, "api_key": api_key, "environment": environment}
    _postponed.append(destination | {"sample_rate": sample_rate, "debug": debug})
    if not this_process.for_replay:
        resume_recording()


def resume_recording() -> None:
    """Do what `init()` has been asked to and has not done."""
    while _postponed:
        _start(settings.update(**_postponed.pop(0)))


def _start(chosen: settings.Settings) -> None:
    if chosen.disabled:
        return
    with faults.guard("starting to record"):
        recorder.start(chosen)
        registry.install()
    if chosen.debug:
        with faults.guard("starting debug mode"):
            importlib.import_module("flightreel.runner.live_debugger").start()


def prepare_replay_process(endpoint: str | None = None, api_key: str | None = None) -> None:
    """Call before the application is imported. From then on only replays are recorded.

    The application's own `init()` still gives its service, code version, types, redact, read_only and
    replay_context.
    """
    this_process.for_replay = this_process.dedicated = True
    recorder.stop()
    settings.update(endpoint=endpoint, api_key=(api_key or "") if endpoint else api_key, debug=False)
    _put_up_fence()


def _put_up_fence() -> None:
    from flightreel.fence import closing  # an application that only records never needs it

    registry.install_for_replay()
    closing.engage_kernel()


@contextmanager
def briefly_replaying() -> Iterator[None]:
    """For a process that has other work too. Between replays, the hooks only pass calls on."""
    was, this_process.for_replay = this_process.for_replay, True
    try:
        _put_up_fence()
        with recorder.stopped():
            yield
    finally:
        this_process.for_replay = was
