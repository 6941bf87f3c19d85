"""`flightreel costs` and `flightreel prices`."""

from typing import Any

import click

from flightreel.cli.connection import connect, endpoint_option
from flightreel.cli.filters import filter_options
from flightreel.text import terminal
from flightreel.text.feedback import dollars, spent_by

_RATES = ("input", "output", "cache_read", "cache_write")


@click.command(
    epilog="\b\nExamples:\n  flightreel costs --since 7d\n  flightreel costs --by user --name support"
)
@filter_options
@click.option("--by", type=click.Choice(["model", "graph", "user"]), default="model", show_default=True)
@click.option("--replays", flag_value="include", default=None, help="Count the live calls of replays too.")
@endpoint_option
@terminal.json_option
def costs(filters: dict[str, Any], by: str, replays: str | None, endpoint: str | None, as_json: bool) -> None:
    """What model calls cost, in US dollars."""
    found = connect(endpoint).request("GET", "/costs", replays=replays, **filters)
    if as_json:
        return terminal.print_json(found)
    rows = [
        [
            terminal.line(spent["name"] or f"(no {by})", 50),
            *(f"{spent[count]:,}" for count in ("calls", "prompt_tokens", "completion_tokens")),
            dollars(spent),
        ]
        for spent in [*spent_by(found, by), found["total"] | {"name": "Total"}]
    ]
    click.echo(terminal.table((by.upper(), "CALLS", "TOKENS IN", "TOKENS OUT", "COST"), rows))
    if unpriced := found["unpriced_models"]:
        click.echo(terminal.line(f"No price is known for {', '.join(unpriced)}: see `flightreel prices`."))
    return None


@click.command(
    epilog="""\b
Examples:
  flightreel prices
  flightreel prices 'acme-70b*' --input 0.40 --output 1.60
  flightreel prices 'acme-70b*' --remove"""
)
@click.argument("model", required=False)
@click.option("--input", type=float)
@click.option("--output", type=float)
@click.option("--cache-read", type=float, help="Default: as --input.")
@click.option("--cache-write", type=float, help="Default: as --input.")
@click.option("--remove", is_flag=True)
@endpoint_option
@terminal.json_option
def prices(
    model: str | None, remove: bool, endpoint: str | None, as_json: bool, **rates: float | None
) -> None:
    """List or set the team's own prices, in US dollars for a million tokens."""
    client, given = connect(endpoint), {name: rate for name, rate in rates.items() if rate is not None}
    if remove:
        client.request("DELETE", "/prices", model=model)
    elif model or given:
        client.request("PUT", "/prices", {"model": model, **given})
    found = client.request("GET", "/prices")
    if as_json:
        return terminal.print_json(found)
    rows = [
        [
            terminal.line(price["model"]),
            *("" if price[name] is None else f"{price[name]:g}" for name in _RATES),
        ]
        for price in found["items"]
    ]
    header = "MODEL", "INPUT", "OUTPUT", "CACHE READ", "CACHE WRITE"
    return click.echo(
        terminal.table(header, rows) if rows else "The team has set no prices: list prices apply."
    )
