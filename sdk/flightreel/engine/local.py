"""A replay with no collector: its steps stay in this process."""

import secrets
from collections.abc import Callable
from typing import Any

from flightreel.core import project, settings, spanformat
from flightreel.engine.app import App
from flightreel.engine.execute import execute
from flightreel.replay.decider import Decider
from flightreel.replay.session import Session
from flightreel.schema import payloads
from flightreel.schema.recorded_run import RecordedRun
from flightreel.schema.replays import Job, Outcome, ReplayRequest
from flightreel.schema.runs import GraphInfo, Shape


def replay_here(
    request: ReplayRequest,
    app: App,
    recording: RecordedRun,
    decider: Decider | None,
    *,
    offline: bool = False,
    pdb: bool = False,
    on_start: Callable[[Session], None] | None = None,
    sink: list[Any] | None = None,
) -> tuple[Outcome, RecordedRun | None]:
    """The new run is None if no step began. Its spans are added to `sink`."""
    graph = GraphInfo(name=recording.run.name, module="", service=recording.run.service)
    job = Job(id=secrets.token_hex(16), run_id=secrets.token_hex(16), request=request, graph=graph)
    spans = [] if sink is None else sink
    outcome = execute(job, app, recording, decider, offline=offline, pdb=pdb, sink=spans, on_start=on_start)
    if not (steps := payloads.read_steps(spans)):
        return outcome, None
    run = payloads.run_of(steps)
    shape = Shape.model_validate(steps[0].attributes.get(spanformat.GRAPH) or {})
    run.code_version = settings.current().named_version or project.git_commit() or shape.version
    return outcome, RecordedRun.of(run, steps)
