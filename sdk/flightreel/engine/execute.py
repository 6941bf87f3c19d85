"""Executes one replay in this process."""

import traceback
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import cache
from typing import Any

from flightreel import values
from flightreel.calls.inner_graphs import TODAYS_GRAPHS
from flightreel.core import settings, spanformat
from flightreel.core.errors import Refused, RefusedValue, ReplayStopped, Unanswered, stop_in
from flightreel.debugging.state import this_process
from flightreel.engine import background
from flightreel.engine.app import App
from flightreel.fence import closing
from flightreel.integrations import logs, registry, replayers
from flightreel.integrations.langgraph.manifest import Surroundings
from flightreel.lines import recording_lines
from flightreel.recording import replaying
from flightreel.replay import clock
from flightreel.replay.decider import Decider
from flightreel.replay.session import Session
from flightreel.schema.recorded_run import RecordedRun
from flightreel.schema.replays import Caveat, InvalidInput, Job, Outcome
from flightreel.schema.runs import GraphInfo, Shape, StepDetail
from flightreel.values.names import standing_for_notebook


def execute(
    job: Job,
    app: App,
    recording: RecordedRun | None,
    decider: Decider | None,
    *,
    offline: bool = False,
    pdb: bool = False,
    sink: list[Any] | None = None,
    on_start: Callable[[Session], None] | None = None,
) -> Outcome:
    """Never raises for the application's faults: they are in the outcome.

    With `sink`, the new run's spans go into that list instead of to the collector.
    """
    registry.install_for_replay()
    try:
        registry.require_hooks()
        session = Session(job, recording, decider, offline=offline, pdb=pdb)
    except Refused as refusal:
        return Outcome(status="refused", error=str(refusal))
    if on_start:
        on_start(session)
    fenced = closing.Report()
    try:
        with (
            _activated(session, sink),
            closing.around(fenced, opens_clients=_opens_clients(app)),
            session.resources,
        ):
            final_state = values.encode(_run(session, app))
    except KeyboardInterrupt:
        session.stopped = ReplayStopped("Interrupted.")
    except BaseException as error:
        if stop := stop_in(error):
            session.stopped = session.stopped or stop
        else:
            session.error = session.error or error
    else:
        if not session.stopped:
            session.output = final_state
    return _outcome(session).model_copy(update=vars(fenced))


def _run(session: Session, app: App) -> Any:
    wanted = session.job.graph
    recorded = Surroundings({"configurable": {}})
    if session.recording:
        root = session.recording.detail(session.path[0])
        wanted, config = (
            _graph_of(root),
            values.decode(root.entry.get(spanformat.ENTRY_CONFIG, recorded.config)),
        )
        recorded = Surroundings(config, root.entry.get("context"))
    graph = app.graph_for(wanted, recorded, session.resources)
    if session.recording:
        _check_init(session, app, root.attributes.get(spanformat.OPTIONS) or ())
    describe: Callable[[], Sequence[GraphInfo]] = cache(
        lambda: [each.describe() for each in replayers.graphs()]
    )
    session.slots[TODAYS_GRAPHS] = describe
    with closing.closed(session, opens_clients=_opens_clients(app)), clock.recorded_time(session):
        prints = nullcontext() if session.pdb else logs.keeping_prints()
        lines = recording_lines(wanted.module) if session.request.lines else nullcontext()
        in_notebook = wanted.module == "__main__"
        names = standing_for_notebook(graph.describe().module) if in_notebook else nullcontext()
        with prints, lines, names, background.finishing(session):
            return graph.replay(session)


def _opens_clients(app: App) -> bool:
    """Whether the application's code runs before and after the graph's, to open and close what that uses."""
    return bool(app.factories or settings.current().replay_context)


def _check_init(session: Session, app: App, recorded: Collection[str]) -> None:
    """A service often calls `init()` as it starts, and a runner never starts it."""
    if not recorded or settings.current().options is not None:
        return
    detail = (
        f"The run was recorded with init({', '.join(f'{name}=…' for name in recorded)}), "
        f"but importing {app.spec} does not call init(). "
        "Call it at the top level of a module that APP imports."
    )
    if "redact" in recorded:
        raise Refused(f"{detail} Without it, the replay would store what the application masks.")
    session.note(Caveat(kind="code_changed", name="init", detail=detail))


def _graph_of(root: StepDetail) -> GraphInfo:
    if spanformat.INTEGRATION not in root.attributes:
        raise Refused("Another producer recorded this run, so it holds nothing to restore a graph from.")
    if root.attributes.get(spanformat.INCOMPLETE):
        raise Refused("The run has spans missing: its process had to drop them when its spool was full.")
    if root.parent_id:
        raise Refused(f"The run is missing the span that encloses {root.name}.")
    return GraphInfo(
        name=root.name,
        module=root.attributes.get(spanformat.GRAPH_MODULE, ""),
        shape=Shape.model_validate(root.attributes.get(spanformat.GRAPH) or {}),
    )


@contextmanager
def _activated(session: Session, sink: list[Any] | None) -> Iterator[None]:
    job = session.job
    attributes = {spanformat.REPLAY_ID: job.id}
    if session.recording:
        attributes[spanformat.REPLAY_OF] = session.recording.run.id
    with replaying(job.run_id, attributes=attributes, service=job.graph.service, sink=sink):
        this_process.replay = session
        this_process.debugger = session
        values.Opaque.on_use = session.lose
        try:
            yield
        finally:
            this_process.replay = this_process.debugger = values.Opaque.on_use = None


def _outcome(session: Session) -> Outcome:
    session.weigh_losses()
    stop, caveats = session.stopped, session.caveats
    if stop and stop.ending != "ok":
        unfit = InvalidInput.of(stop.error, stop.stub) if isinstance(stop, RefusedValue) else None
        reason = stop.reason if isinstance(stop, Unanswered) else None
        return Outcome(
            status=stop.ending,
            error=stop.cause,
            advice=stop.advice,
            unfit=unfit,
            paused_for=reason,
            caveats=caveats,
        )
    if session.error:
        if isinstance(session.error, values.UnknownType) and not session.reached:
            return Outcome(status="refused", error=str(session.error))
        text = "".join(traceback.format_exception_only(session.error)).strip()
        return Outcome(status="failed", error=values.mask_text(text), caveats=caveats)
    if session.target and not session.reached:
        missed = f"Today's code ended without reaching {session.target.name}, so it was not replayed."
        return Outcome(status="refused", error=missed, caveats=caveats)
    return Outcome(status="ok", output=session.output, caveats=caveats)
