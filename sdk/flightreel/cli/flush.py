"""`flightreel flush`."""

import dataclasses
import sys

import click

from flightreel.cli.connection import connect, endpoint_option
from flightreel.recording import leftovers
from flightreel.text import terminal


@click.command(epilog="\b\nExample:\n  FLIGHTREEL_SPOOL=/data/spool flightreel flush")
@click.option("--timeout", type=click.FloatRange(0), default=60, show_default=True, help="In seconds.")
@endpoint_option
@terminal.json_option
def flush(timeout: float, endpoint: str | None, as_json: bool) -> None:
    """Deliver what waits in the spool for this collector, and fail if any of it stays."""
    client = connect(endpoint)
    result = leftovers.empty_spool(client.endpoint, client.api_key, timeout)
    if as_json:
        terminal.print_json(dataclasses.asdict(result))
    else:
        click.echo(f"Delivered {result.delivered} spans to {client.endpoint}.")
    if elsewhere := leftovers.waiting_elsewhere(client.endpoint):
        click.echo(
            f"{elsewhere} runs were recorded for other collectors: name theirs with --endpoint.", err=True
        )
    if result.problem:
        counts = {"runs stay in the spool": result.remaining, "spans stay set aside": result.refused}
        left = "".join(f"{count} {what}. " for what, count in counts.items() if count)
        click.echo(left + terminal.line(result.problem, 400), err=True)
        sys.exit(1)
