"""`flightreel try`, and the batches behind it and `replay --times`."""

import os
import secrets
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any, NoReturn

import click

from flightreel.cli import edits
from flightreel.cli.connection import connect, endpoint_option
from flightreel.cli.executing import app_option, stub_option
from flightreel.cli.filters import filter_options
from flightreel.client import Client, patiently
from flightreel.runner.job import PATIENCE_SECONDS
from flightreel.schema.batches import MAX_BATCH, Batch, BatchRequest
from flightreel.schema.replays import POLL_SECONDS
from flightreel.text import terminal
from flightreel.text.steps import SHORT_ID

_MOST_ROWS = 40


@click.command(
    "try",
    epilog="""\b
Examples:
  flightreel try quote --app agent.py --status failed --last 50
  flightreel try quote --app agent.py --check 'output.amount <= input.paid' --stub 'refund="ok"'""",
)
@click.argument("step", metavar="NODE")
@click.option(
    "--last", type=click.IntRange(1, MAX_BATCH), default=20, show_default=True, help="How many runs."
)
@click.option("--check", metavar="JMESPATH", help="True of a right run; on {input, output, path, calls}.")
@click.option("--downstream", is_flag=True, help="Also run everything after the node.")
@app_option
@stub_option
@click.option("--live-models", is_flag=True, help="Call models even where the reply is recorded.")
@click.option("--token-budget", type=click.IntRange(1), help="Stop once live models have used this many.")
@click.option("--parallel", type=click.IntRange(1, 16), default=4, show_default=True)
@filter_options
@endpoint_option
@terminal.json_option
def try_fix(
    step: str,
    downstream: bool,
    stubs: tuple[str, ...],
    app: str | None,
    endpoint: str | None,
    as_json: bool,
    **rest: Any,
) -> None:
    """Try today's code for one node on the latest recorded inputs. Nothing held runs.

    Exit status 1 means that a run which was right now fails, or that the batch did not finish, so
    this can gate a merge.
    """
    scope = "downstream" if downstream else "node"
    request = BatchRequest.model_validate({"node": step, "scope": scope, "stubs": edits.stubs(stubs), **rest})
    run_batch(connect(endpoint), request, app, as_json)


def run_batch(client: Client, request: BatchRequest, app: str | None, as_json: bool) -> NoReturn:
    with _own_runner(client, app) if app else nullcontext(None) as runner_id:
        request.runner_id = runner_id
        batch = _ended(client, client.post(Batch, "/batches", request))
    if as_json:
        terminal.print_json(batch)
    else:
        click.echo(_spread(batch) if request.repeat else _report(batch))
        cut_short = "" if batch.status == "done" else f"Stopped early: {batch.status.replace('_', ' ')}. "
        click.echo(f"\n{cut_short}{batch.tokens} live tokens. {client.page_url('/batches/' + batch.id)}")
    if request.repeat:
        sys.exit(0 if batch.status == "done" and all(item.status == "ok" for item in batch.items) else 1)
    # A gate that judged nothing must not pass.
    sys.exit(1 if batch.regressed or batch.status != "done" or batch.unjudged == batch.total else 0)


@contextmanager
def _own_runner(client: Client, app: str) -> Iterator[str]:
    """A runner that takes only this batch, so that it runs in parallel on the code in this folder."""
    runner_id = secrets.token_hex(16)
    env = os.environ | {"FLIGHTREEL_ENDPOINT": client.endpoint, "FLIGHTREEL_API_KEY": client.api_key or ""}
    command = [sys.executable, "-m", "flightreel", "runner", "--id", runner_id, "--", app]
    with subprocess.Popen(command, env=env, stdin=subprocess.DEVNULL, stdout=sys.stderr) as process:
        try:
            while not client.has(f"/runners/{runner_id}"):
                if process.poll() is not None:
                    sys.exit(2)  # it has said why
                time.sleep(0.05)
            yield runner_id
        finally:
            process.terminate()


def _ended(client: Client, batch: Batch) -> Batch:
    path = f"/batches/{batch.id}"

    def later(done: int) -> Batch:
        return patiently(lambda: client.get(Batch, path, done=done, wait=POLL_SECONDS), PATIENCE_SECONDS)

    try:
        while batch.status == "running":
            terminal.progress(f"{batch.done} of {batch.total} replays done, {batch.tokens} live tokens")
            batch = later(batch.done + batch.total // 20)
    except KeyboardInterrupt:
        return client.post(Batch, f"{path}/cancel")
    finally:
        terminal.progress("")
    return batch


def _spread(batch: Batch) -> str:
    rows = [
        [
            f"{group.count} of {batch.total}",
            terminal.word(group.status),
            terminal.brief(group.value, 50) if batch.request.field else "",
            terminal.line(", ".join(group.tools), 50),
            terminal.line(" → ".join(group.path)),
        ]
        for group in batch.groups
    ]
    errors = dict.fromkeys(terminal.line(item.error, 400) for item in batch.items if item.error)
    header = ("REPLAYS", "STATUS", terminal.line(batch.request.field, 50), "TOOLS", "PATH")
    lines = [terminal.table(header, rows), *list(errors)[:5]]
    if not batch.request.field:
        lines.append("Results are not compared. To group by one, add --field, such as output.address.")
    return "\n".join(lines)


def _report(batch: Batch) -> str:
    counts = [f"{count} {terminal.word(verdict)}" for verdict, count in batch.verdicts.items() if count]
    counts += [f"{batch.unjudged} without a verdict"] * bool(batch.unjudged)
    notable = [item for item in batch.items if item.finding.verdict != "unchanged"]
    notable.sort(
        key=lambda item: (item.finding.verdict != "newly_failing", item.finding.verdict or item.status)
    )
    rows = [
        [
            terminal.word(item.finding.verdict or item.status),
            (item.original_id or "")[:SHORT_ID],
            item.run_id[:SHORT_ID],
            terminal.line(item.error),
        ]
        for item in notable[:_MOST_ROWS]
    ]
    parts = [f"{batch.total} runs: {', '.join(counts)}."]
    if rows:
        parts.append(terminal.table(("VERDICT", "ORIGINAL", "REPLAY", "ERROR"), rows))
    if len(notable) > _MOST_ROWS:
        parts.append(f"… and {len(notable) - _MOST_ROWS} more.")
    return "\n\n".join(parts)
