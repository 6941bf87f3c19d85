"""`flightreel runs`."""

from typing import Any

import click

from flightreel.cli.connection import connect, endpoint_option
from flightreel.cli.filters import filter_options
from flightreel.schema.runs import Run
from flightreel.text import terminal
from flightreel.text.steps import SHORT_ID, status_of


@click.command(
    epilog="""\b
Examples:
  flightreel runs --status failed --since 2h
  flightreel runs --search '"not home"'
  flightreel runs --tool refund --argument order_id=A-1042"""
)
@filter_options
@click.option("--replays", flag_value="include", default=None, help="List replays too.")
@click.option("--limit", "-n", type=click.IntRange(1, 1000), default=20, show_default=True)
@click.option("--cursor", help="Where the last page ended.")
@endpoint_option
@terminal.json_option
def runs(filters: dict[str, Any], endpoint: str | None, as_json: bool, **paging: Any) -> None:
    """List runs, newest first."""
    page = connect(endpoint).request("GET", "/runs", **filters, **paging)
    if as_json:
        return terminal.print_json(page)
    found = [Run.model_validate(item) for item in page["items"]]
    if found:
        header = ("RUN", "STATUS", "GRAPH", "STARTED", "TOOK", "STEPS", "TOKENS", "INPUT")
        click.echo(terminal.table(header, [_row(run) for run in found]))
    elif filters:
        click.echo(f"No run matches {terminal.line(', '.join(f'{k}={v}' for k, v in filters.items()))}.")
    else:
        click.echo("No runs yet. Call flightreel.init() in your application, and run it.")
    if page["next"]:
        click.echo(terminal.dim(f"Older runs: --cursor {terminal.line(page['next'])}"), err=True)
    return None


def _row(run: Run) -> list[str]:
    return [
        run.id[:SHORT_ID],
        status_of(run),
        terminal.line(run.name, 28) + terminal.dim(" (replay)") * bool(run.replay_id),
        f"{run.started_at.astimezone():%m-%d %H:%M:%S}",
        terminal.duration(run.duration_ms),
        str(run.step_count),
        str(run.prompt_tokens + run.completion_tokens),
        terminal.line(run.input_preview),
    ]
