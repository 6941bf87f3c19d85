"""Sees one replay through, in this process or on a runner, for `replay` and `start`."""

import functools
import os
import sys
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, BinaryIO, NoReturn

import click

from flightreel.bootstrap import prepare_replay_process
from flightreel.cli import Refusal, asking, edits
from flightreel.cli.connection import endpoint_option
from flightreel.client import Client, patiently
from flightreel.comparison import compare
from flightreel.core.spanformat import Json
from flightreel.engine.app import App, load_app
from flightreel.gate import relocation
from flightreel.runner.job import PATIENCE_SECONDS, run_claimed
from flightreel.runner.sources import distrust_old_bytecode
from flightreel.schema.line_reading import traced_steps
from flightreel.schema.recorded_run import RecordedRun
from flightreel.schema.replays import Breakpoint, Job, Replay, ReplayRequest
from flightreel.text import files, lines, terminal, verdict

BISECT_SKIP, BISECT_STOP = 125, 128
"""Exit statuses as `git bisect run` reads them."""

app_option = click.option(
    "--app", metavar="APP", help="Execute here, on this code. By default a runner does if there is one."
)
stub_option = click.option(
    "--stub", "stubs", metavar="TOOL=JSON", multiple=True, help="Answer this call without running it."
)
_OPTIONS = [
    click.option("--only", is_flag=True, help="Run that step alone, not everything downstream."),
    click.option(
        "--input", "input_file", type=click.File("rb"), help="The step's input as JSON; - reads stdin."
    ),
    click.option(
        "--set", "assignments", metavar="PATH=JSON", multiple=True, help="Change part of the input."
    ),
    app_option,
    click.option("--allow", metavar="NAME", multiple=True, help="Let this call run, though it may act."),
    click.option(
        "--rehearse", metavar="TOOL", multiple=True, help="Run its code; serve or hold the calls inside it."
    ),
    stub_option,
    click.option("--live-models", is_flag=True, help="Call models even where the reply is recorded."),
    click.option(
        "--break-before", metavar="NAME", multiple=True, help="Pause before this node, tool or model."
    ),
    click.option("--break-after", metavar="NAME", multiple=True, help="Pause after it."),
    click.option("--time-limit", metavar="SECONDS", default=600.0, show_default=True, help="Without pauses."),
    click.option("--lines", is_flag=True, help="Record and print each line of your code that runs."),
    click.option("--pdb", is_flag=True, help="Debug inside the step, or at its exception."),
    endpoint_option,
    terminal.json_option,
]


@dataclass(frozen=True)
class Options:
    only: bool
    input_file: BinaryIO | None
    assignments: tuple[str, ...]
    app: str | None
    allow: tuple[str, ...]
    rehearse: tuple[str, ...]
    stubs: tuple[str, ...]
    live_models: bool
    break_before: tuple[str, ...]
    break_after: tuple[str, ...]
    time_limit: float
    lines: bool
    pdb: bool
    endpoint: str | None
    as_json: bool

    def input(self, start_from: Callable[[], Json]) -> Json:
        """None if there is no edit."""
        given = edits.read_file(self.input_file)
        if not self.assignments:
            return given
        base = start_from()
        if given is not None:
            base = base | given if isinstance(base, dict) and isinstance(given, dict) else given
        return edits.apply(base, self.assignments)

    def request(self, **where: Any) -> ReplayRequest:
        if self.pdb and self.as_json:
            raise Refusal("--pdb debugs in this terminal: leave out --json.")
        if self.pdb and self.lines:
            raise Refusal("--pdb and --lines both follow the running code: choose one.")
        return ReplayRequest(
            **where,
            scope="node" if self.only else "downstream",
            allow=list(self.allow),
            rehearse=list(self.rehearse),
            stubs=edits.stubs(self.stubs),
            live_models=self.live_models,
            lines=self.lines,
            breakpoints=[
                *(Breakpoint(node=name, when="before") for name in self.break_before),
                *(Breakpoint(node=name, when="after") for name in self.break_after),
            ],
            time_limit=self.time_limit,
            attended=terminal.can_ask() and not self.as_json,
        )


def replay_options(command: Callable[..., None]) -> Callable[..., None]:
    """Gives the command one argument, `options`."""

    @functools.wraps(command)
    def gathered(**arguments: Any) -> None:
        command(
            options=Options(**{name: arguments.pop(name) for name in Options.__annotations__}), **arguments
        )

    decorated: Callable[..., None] = gathered
    for option in reversed(_OPTIONS):
        decorated = option(decorated)
    return decorated


def execute(client: Client, request: ReplayRequest, options: Options) -> Replay:
    with ExitStack() as stack:
        started: Job | Replay
        if options.app:
            if options.as_json:
                stack.enter_context(output_to_stderr())
            upcoming = functools.partial(client.recording, request.run_id) if request.run_id else None
            app = import_app(options.app, options.allow, client, upcoming)
            started = client.post(Job, "/replays/claimed", request)
        else:
            started = client.post(Replay, "/replays", request)
        if request.attended:
            stack.enter_context(asking.answering(client, started.run_id))
        if isinstance(started, Job):
            run_claimed(client, started, app, pdb=options.pdb)
        return _ended(client, started.id)


def import_app(
    spec: str,
    allow: tuple[str, ...],
    client: Client | None,
    upcoming: Callable[[], RecordedRun] | None = None,
) -> App:
    prepare_replay_process(*((client.endpoint, client.api_key) if client else ()))
    distrust_old_bytecode()
    app = load_app(spec, allow, upcoming)
    relocation.require_used(spec)
    return app


@contextmanager
def output_to_stderr() -> Iterator[None]:
    """Whatever the application prints must not mix with --json."""
    sys.stdout.flush()
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(kept, 1)
        os.close(kept)


def _ended(client: Client, replay_id: str) -> Replay:
    def latest() -> Replay:
        return patiently(lambda: client.get(Replay, f"/replays/{replay_id}", wait=1), PATIENCE_SECONDS)

    try:
        while not (replay := latest()).ended:
            if client.request("GET", "/pauses", run=replay.run_id)["items"]:
                time.sleep(0.2)  # the wait ends at once while a pause is open
            else:
                terminal.progress(f"Replay {replay.status}… {client.page_url('/replays/' + replay.id)}")
    except KeyboardInterrupt:
        return client.post(Replay, f"/replays/{replay_id}/cancel")
    finally:
        terminal.progress("")
    return replay


def report(client: Client, replay: Replay, as_json: bool) -> None:
    if as_json:
        terminal.print_json(replay)
    elif replay.status != "refused" or replay.verdict == "inconclusive":
        original = replay.request.run_id
        if replay.request.lines and client.has(f"/runs/{replay.run_id}"):
            client.load_lines(traced_steps(replayed := client.recording(replay.run_id)))
            click.echo("\n".join(lines.run_text(replayed)))
            click.echo(f"Step through them: {client.page_url(f'/replays/{replay.id}/lines')}\n")
        # One that was cancelled in the queue, or whose runner died at once, has no run.
        if original and client.has(f"/runs/{replay.run_id}"):
            both = client.recording(original), client.recording(replay.run_id)
            click.echo(verdict.comparison_text(compare(*both, replay.request, replay.caveats)) + "\n")
        elif replay.status == "ok":
            click.echo(f"Output:\n{terminal.block(replay.output, longest=200)}\n")
        if replay.caveats:
            click.echo(verdict.caveats_text(replay.caveats) + "\n")
        if fenced := files.fence_text(replay):
            click.echo(fenced + "\n")
        click.echo(
            f"Run {replay.run_id} {terminal.word(replay.status)}: {client.page_url('/replays/' + replay.id)}"
        )


def end(ended: Replay, expected: Collection[str] = ()) -> NoReturn:
    status, error = ended.status, ended.error and f"{ended.error} {ended.advice or ''}".rstrip()
    if status == "refused" and not expected:
        raise Refusal(terminal.plain(error or "The replay was refused."))
    if error:
        click.echo(terminal.plain(error), err=True)
    if not expected:
        sys.exit(0 if status == "ok" else 1)
    if ended.verdict in expected:
        sys.exit(0)
    click.echo(f"Expected {' or '.join(expected)}, and the verdict is {ended.verdict}.", err=True)
    says_nothing = ended.verdict == "inconclusive" or status not in ("ok", "failed", "paused")
    sys.exit(BISECT_SKIP if says_nothing else 1)
