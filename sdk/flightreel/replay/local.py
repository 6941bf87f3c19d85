"""A replay with no collector: its steps stay in this process."""

import secrets
from collections.abc import Callable
from typing import Any

from flightreel import payloads, project, settings, spanformat
from flightreel.models import GraphInfo, Shape
from flightreel.protocol import Job, Outcome, ReplayRequest
from flightreel.replay.app import App
from flightreel.replay.desk import Desk
from flightreel.replay.engine import execute
from flightreel.replay.recording import Recording
from flightreel.replay.session import Session


def replay_here(
    request: ReplayRequest,
    app: App,
    recording: Recording,
    desk: Desk | None,
    *,
    offline: bool = False,
    pdb: bool = False,
    on_start: Callable[[Session], None] | None = None,
) -> tuple[Outcome, Recording | None]:
    """The new run is None if no step began."""
    graph = GraphInfo(name=recording.run.name, module="", service=recording.run.service)
    job = Job(id=secrets.token_hex(16), run_id=secrets.token_hex(16), request=request, graph=graph)
    spans: list[Any] = []
    outcome = execute(job, app, recording, desk, offline=offline, pdb=pdb, sink=spans, on_start=on_start)
    if not (steps := payloads.read_steps(spans)):
        return outcome, None
    run = payloads.run_of(steps)
    shape = Shape.model_validate(steps[0].attributes.get(spanformat.GRAPH) or {})
    run.code_version = settings.current().named_version or project.git_commit() or shape.version
    return outcome, Recording.of(run, steps)
