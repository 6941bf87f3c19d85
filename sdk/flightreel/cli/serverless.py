"""`flightreel replay FILE`: a replay with no collector."""

import math
import os
from contextlib import nullcontext
from datetime import UTC, datetime
from typing import NoReturn

import click

from flightreel.cli import Refusal, asking, executing
from flightreel.comparison import compare, judged
from flightreel.core.errors import ReplayStopped
from flightreel.core.spanformat import CALL_KINDS
from flightreel.engine.local import replay_here
from flightreel.runner.watchdog import Watchdog
from flightreel.schema.recorded_run import RecordedRun
from flightreel.schema.replays import Outcome, Replay, ReplayRequest
from flightreel.text import files, lines, terminal, verdict


def replay_file(recording: RecordedRun, request: ReplayRequest, options: executing.Options) -> Replay:
    assert options.app
    chosen = recording.find(request.step_id or "")
    if request.output is not None and chosen.kind not in CALL_KINDS:
        raise Refusal(terminal.line(f"{chosen.name} is a {chosen.kind}: --result replaces only a call's."))
    began = datetime.now(UTC)
    with executing.output_to_stderr() if options.as_json else nullcontext():
        app = executing.import_app(options.app, options.allow, None, lambda: recording)
        time_limit = math.inf if options.pdb else request.time_limit
        try:
            with Watchdog(asking.TerminalDecider(), time_limit, give_up) as watchdog:
                outcome, replayed = replay_here(
                    request, app, recording, watchdog, pdb=options.pdb, on_start=watchdog.started
                )
        except ReplayStopped as stop:
            outcome, replayed = Outcome(status=stop.ending, error=stop.cause, advice=stop.advice), None
    ids = (replayed.run.replay_id, replayed.run.id) if replayed else ("", "")
    ended = Replay(
        **dict(outcome),
        id=ids[0] or "",
        run_id=ids[1],
        request=request,
        graph_id=recording.run.graph_id or "",
        created_at=began,
        ended_at=datetime.now(UTC),
    )
    ended = judged(ended, recording, replayed)
    if options.as_json:
        terminal.print_json(ended)
    elif outcome.status != "refused" or ended.verdict == "inconclusive":
        if replayed and request.lines:
            click.echo("\n".join(lines.run_text(replayed)))
        if replayed:
            click.echo(verdict.comparison_text(compare(recording, replayed, request, outcome.caveats)) + "\n")
        if outcome.caveats:
            click.echo(verdict.caveats_text(outcome.caveats) + "\n")
        if fenced := files.fence_text(outcome):
            click.echo(fenced + "\n")
        click.echo(f"The replay ended {terminal.word(outcome.status)}. It is not stored anywhere.")
    return ended


def give_up(reason: ReplayStopped) -> NoReturn:
    click.echo(f"{reason} The code did not stop, so its process ends.", err=True)
    os._exit(1)
