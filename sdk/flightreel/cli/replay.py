"""`flightreel replay`."""

import click

from flightreel.cli import Refusal, batches, edits, executing
from flightreel.cli.connection import locate
from flightreel.protocol import MAX_BATCH, BatchRequest


@click.command(
    epilog="""\b
Examples:
  flightreel replay 7f3a --from quote --app agent.py
  flightreel replay 7f3a --from tools#3 --only --set 'order.id="A-1042"'
  flightreel replay 7f3a --from quote --stub 'refund={"ok": true}' --json
  flightreel replay 7f3a --from agent --times 10 --field output.address"""
)
@click.argument("run")
@click.option("--from", "step", metavar="STEP", help="A step's id, a node's name, or name#3.")
@click.option("--result", metavar="JSON", help="Replace a call's reply or result, and go on from there.")
@executing.replay_options
@click.option(
    "--times", type=click.IntRange(1, MAX_BATCH), help="Repeat with live models; group the outcomes."
)
@click.option("--field", metavar="JMESPATH", help="With --times, also group by this, as in output.address.")
def replay(
    run: str,
    step: str | None,
    result: str | None,
    times: int | None,
    field: str | None,
    options: executing.Options,
) -> None:
    """Run a recorded step again on today's code, without repeating side effects.

    RUN is an id, a unique prefix or a page's URL. Calls equal to recorded ones are served from the
    recording. One that could act is held: you are asked, or where nobody can answer, the replay
    ends paused.
    """
    located = locate(run, options.endpoint)
    if not (selector := step or located.step):
        raise Refusal(
            f"Say where to start with --from STEP. `flightreel show {located.run}` lists the steps."
        )
    recording = located.client.recording(located.run)
    chosen = recording.find(selector)
    request = options.request(
        run_id=recording.run.id,
        step_id=chosen.id,
        input=options.input(lambda: recording.detail(chosen).state.input),
        output=None if result is None else edits.parse_json(result, "--result"),
    )
    if times:
        if options.pdb:
            raise Refusal("--pdb debugs one replay: leave out --times.")
        repeated = BatchRequest(repeat=request, times=times, field=field)
        batches.run_batch(located.client, repeated, options.app, options.as_json)
    executing.report(located.client, executing.execute(located.client, request, options), options.as_json)
