"""`flightreel replay`."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from shlex import quote
from typing import NoReturn, get_args

import click

from flightreel.cli import Refusal, apps, batches, edits, executing, local_batch, serverless
from flightreel.cli.connection import locate, recording_in_file, run_option
from flightreel.client import Client
from flightreel.comparison.conduct import require_readable
from flightreel.core.errors import AppError, UserError
from flightreel.gate import git, relocation, running
from flightreel.gate.stores import CollectorStore, FileStore
from flightreel.schema.batches import MAX_BATCH, BatchRequest
from flightreel.schema.recorded_run import RecordedRun
from flightreel.schema.replays import Verdict
from flightreel.text import terminal

_VERDICTS = [name for name in get_args(Verdict) if name != "running"]


def _verdicts(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> list[str]:
    names = edits.verdict_names(given)
    if unknown := [name for name in names if name not in _VERDICTS]:
        raise click.BadParameter(f"{unknown[0]!r} is none of {', '.join(_VERDICTS)}.")
    return names


@contextmanager
def _exiting_for_bisect() -> Iterator[None]:
    """It would take exit status 2 for a bad commit."""
    try:
        yield
    except (UserError, Refusal) as error:
        click.echo(f"Error: {terminal.plain(str(error))}", err=True)
        sys.exit(executing.BISECT_SKIP if isinstance(error, AppError) else executing.BISECT_STOP)


@click.command(
    epilog="""\b
Examples:
  flightreel replay 7f3a --from quote
  flightreel replay bug.jsonl --from quote
  flightreel replay 7f3a --from tools#3 --only --set 'order.id="A-1042"'
  flightreel replay 7f3a --from quote --stub 'refund={"ok": true}' --json
  flightreel replay 7f3a --from agent --times 10 --field output.address
  git bisect run flightreel replay 7f3a --from quote --expect reproduced"""
)
@click.argument("run")
@run_option
@click.option("--from", "step", metavar="STEP", help="A step's id, a node's name, or name#3.")
@click.option("--result", metavar="JSON", help="Replace a call's reply or result, and go on from there.")
@executing.replay_options
@click.option("--at", "commit", metavar="REF", help="Replay on this git commit; `recorded` is the run's own.")
@click.option(
    "--expect",
    "expected",
    metavar="VERDICT",
    multiple=True,
    callback=_verdicts,
    help="Exit with 0 only for this.",
)
@click.option(
    "--times", type=click.IntRange(1, MAX_BATCH), help="Repeat with live models; group the outcomes."
)
@click.option("--field", metavar="JMESPATH", help="With --times, also group by this, as in output.address.")
@click.option("--allow-each-time", is_flag=True, help="With --times, let allowed calls run in every repeat.")
def replay(
    run: str,
    run_in_file: str | None,
    step: str | None,
    result: str | None,
    commit: str | None,
    expected: list[str],
    times: int | None,
    field: str | None,
    allow_each_time: bool,
    options: executing.Options,
) -> None:
    """Run a recorded step again on today's code, without repeating side effects.

    RUN is an id, a unique prefix, a page's URL, or a file, which needs no collector. Calls equal to
    recorded ones are served from the recording. One that could act is held: you are asked, or where
    nobody can answer, the replay ends paused.
    """
    if times and (commit is not None or expected):
        raise Refusal("--at and --expect are for one replay: leave out --times.")
    with ExitStack() as stack:
        if expected:
            stack.enter_context(_exiting_for_bisect())
        recording, client = recording_in_file(run, run_in_file), None
        if recording is None:
            located = locate(run, options.endpoint)
            client, step = located.client, step or located.step
            recording = client.recording(located.run)
        if not step:
            raise Refusal(
                f"Say where to start with --from STEP. `flightreel show {quote(run)}` lists the steps."
            )
        chosen = recording.find(step)
        if not options.app:
            if client is None or commit is not None or options.pdb:
                options = replace(options, app=apps.required(apps.of_runs([recording])))
            elif graph := recording.run.graph_id:
                options = replace(
                    options, app=apps.unless_a_runner_has(client, f"/graphs/{graph}", recording)
                )
        request = options.request(
            run_id=recording.run.id,
            step_id=chosen.id,
            input=options.input(lambda: recording.detail(chosen).state.input),
            output=None if result is None else edits.parse_json(result, "--result"),
        )
        if times:
            _repeat(
                client,
                recording,
                BatchRequest(repeat=request, times=times, field=field, allow_each_time=allow_each_time),
                options,
            )
        if commit is not None:
            app = apps.required(options.app)
            ref = git.recorded_commit(recording.run.code_version) if commit == "recorded" else commit
            options = replace(options, app=relocation.enter(stack.enter_context(git.checked_out(ref)), app))
        if client:
            ended = executing.execute(client, request, options)
            executing.report(client, ended, options.as_json)
        else:
            ended = serverless.replay_file(recording, request, options)
        executing.end(ended, expected)


def _repeat(
    client: Client | None, recording: RecordedRun, request: BatchRequest, options: executing.Options
) -> NoReturn:
    if options.pdb:
        raise Refusal("--pdb debugs one replay: leave out --times.")
    require_readable("field", request.field)
    if options.app:
        request.allow = list(options.allow)  # importing APP may need it too
        store = CollectorStore(client, {}) if client else FileStore([recording])
        batch = local_batch.execute(store, partial(running.repeat, request, options.app))
    else:
        assert client
        batch = batches.on_runners(client, request)
    batches.conclude(client, batch, (), options.as_json)
