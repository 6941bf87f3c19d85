"""`flightreel flush`."""

import dataclasses
import sys

import click

from flightreel.cli.connection import connect, endpoint_option
from flightreel.recording import deliver_orphans
from flightreel.text import terminal


@click.command(epilog="\b\nExample:\n  FLIGHTREEL_SPOOL=/data/spool flightreel flush")
@click.option("--timeout", type=click.FloatRange(0), default=60, show_default=True, help="In seconds.")
@endpoint_option
@terminal.json_option
def flush(timeout: float, endpoint: str | None, as_json: bool) -> None:
    """Deliver what dead processes left in the spool for this collector."""
    client = connect(endpoint)
    result = deliver_orphans(client.endpoint, client.api_key, timeout)
    if as_json:
        terminal.print_json(dataclasses.asdict(result))
    else:
        click.echo(f"Delivered {result.delivered} spans to {client.endpoint}.")
    if result.remaining:
        cause = terminal.line(result.problem or "time ran out", 400)
        click.echo(f"{result.remaining} runs stay in the spool: {cause}", err=True)
        sys.exit(1)
