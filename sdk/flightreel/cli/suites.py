"""`flightreel suites`."""

from typing import Any
from urllib.parse import quote

import click

from flightreel.cli import Refusal
from flightreel.cli.connection import connect, endpoint_option, locate
from flightreel.cli.filters import filter_options
from flightreel.schema.runs import Page
from flightreel.schema.suites import MAX_SUITE, NewSuite, Suite
from flightreel.text import terminal
from flightreel.text.batch_words import count


@click.group(
    invoke_without_command=True,
    epilog="""\b
Examples:
  flightreel suites add checkout 7f3a 91c0
  flightreel suites add timeouts --failed-node pay --error-type TimeoutError
  flightreel runs --suite checkout
  flightreel try --suite checkout
  flightreel export --suite checkout -o checkout.jsonl""",
)
@endpoint_option
@terminal.json_option
@click.pass_context
def suites(context: click.Context, endpoint: str | None, as_json: bool) -> None:
    """List and change suites: named sets of runs, which retention leaves alone."""
    if context.invoked_subcommand:
        context.default_map = {context.invoked_subcommand: {"endpoint": endpoint, "as_json": as_json}}
    else:
        context.invoke(list_suites, endpoint=endpoint, as_json=as_json)


@suites.command("list")
@endpoint_option
@terminal.json_option
def list_suites(endpoint: str | None, as_json: bool) -> None:
    """List the suites."""
    page = connect(endpoint).get(Page[Suite], "/suites")
    rows = [
        [terminal.line(each.name), str(each.runs), terminal.line(each.description)] for each in page.items
    ]
    if as_json:
        terminal.print_json(page)
    elif rows:
        click.echo(terminal.table(("SUITE", "RUNS", "DESCRIPTION"), rows))
    else:
        click.echo("No suites yet. Make one with `flightreel suites add NAME RUN...`.")


@suites.command()
@click.argument("suite_name", metavar="NAME")
@click.argument("references", metavar="[RUN]...", nargs=-1)
@click.option("--last", type=click.IntRange(1, MAX_SUITE), help="Only the newest runs that match.")
@click.option("--description", default="", help="What the suite is for.")
@filter_options
@endpoint_option
@terminal.json_option
def add(
    suite_name: str,
    references: tuple[str, ...],
    last: int | None,
    description: str,
    filters: dict[str, Any],
    endpoint: str | None,
    as_json: bool,
) -> None:
    """Add these runs, or those that match, to a suite. A new name makes a new suite."""
    if bool(references) == bool(filters or last):
        raise Refusal("Say which runs in one way: name them, or give filters or --last.")
    located = [locate(reference, endpoint) for reference in references]
    wanted = NewSuite(
        name=suite_name,
        description=description,
        run_ids=[each.run for each in located],
        filters=None if references else filters,
        last=last or MAX_SUITE,
    )
    _say((located[0].client if located else connect(endpoint)).post(Suite, "/suites", wanted), as_json)


@suites.command()
@click.argument("name")
@click.argument("references", metavar="RUN...", nargs=-1, required=True)
@endpoint_option
@terminal.json_option
def remove(name: str, references: tuple[str, ...], endpoint: str | None, as_json: bool) -> None:
    """Take runs out of a suite."""
    for located in [locate(reference, endpoint) for reference in references]:
        left = located.client.request(
            "DELETE", f"/suites/{quote(name, safe='')}/runs/{quote(located.run, safe='')}"
        )
    _say(Suite.model_validate(left), as_json)


@suites.command()
@click.argument("name")
@endpoint_option
def delete(name: str, endpoint: str | None) -> None:
    """Delete a suite. Its runs stay, until retention takes them."""
    connect(endpoint).request("DELETE", f"/suites/{quote(name, safe='')}")
    click.echo(terminal.line(f"Deleted the suite {name}."))


def _say(suite: Suite, as_json: bool) -> None:
    if as_json:
        terminal.print_json(suite)
    else:
        click.echo(terminal.line(f"The suite {suite.name} has {count(suite.runs, 'run')}."))
