"""`flightreel replay`."""

from shlex import quote

import click

from flightreel.cli import Refusal, batches, edits, executing, serverless
from flightreel.cli.connection import locate, recording_in_file, run_option
from flightreel.schema.batches import MAX_BATCH, BatchRequest


@click.command(
    epilog="""\b
Examples:
  flightreel replay 7f3a --from quote --app agent.py
  flightreel replay bug.jsonl --from quote --app agent.py
  flightreel replay 7f3a --from tools#3 --only --set 'order.id="A-1042"'
  flightreel replay 7f3a --from quote --stub 'refund={"ok": true}' --json
  flightreel replay 7f3a --from agent --times 10 --field output.address"""
)
@click.argument("run")
@run_option
@click.option("--from", "step", metavar="STEP", help="A step's id, a node's name, or name#3.")
@click.option("--result", metavar="JSON", help="Replace a call's reply or result, and go on from there.")
@executing.replay_options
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
    recording, client = recording_in_file(run, run_in_file), None
    if recording is None:
        located = locate(run, options.endpoint)
        client, step = located.client, step or located.step
        recording = client.recording(located.run)
    if not step:
        raise Refusal(f"Say where to start with --from STEP. `flightreel show {quote(run)}` lists the steps.")
    chosen = recording.find(step)
    request = options.request(
        run_id=recording.run.id,
        step_id=chosen.id,
        input=options.input(lambda: recording.detail(chosen).state.input),
        output=None if result is None else edits.parse_json(result, "--result"),
    )
    if client is None:
        if times:
            raise Refusal("--times needs a collector: run `flightreel import` on the file first.")
        serverless.replay_file(recording, request, options)
    if times:
        if options.pdb:
            raise Refusal("--pdb debugs one replay: leave out --times.")
        repeated = BatchRequest(repeat=request, times=times, field=field, allow_each_time=allow_each_time)
        batches.run_batch(client, repeated, options.app, options.as_json)
    executing.report(client, executing.execute(client, request, options), options.as_json)
