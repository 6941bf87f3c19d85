"""`flightreel failures`."""

from typing import Any
from urllib.parse import quote

import click

from flightreel.cli import Refusal
from flightreel.cli.connection import connect, endpoint_option
from flightreel.cli.filters import filter_options
from flightreel.text import terminal
from flightreel.text.feedback import failure_title
from flightreel.text.steps import SHORT_ID


@click.command(
    epilog="""\b
Examples:
  flightreel failures --since 1d
  flightreel failures --resolve 5d41402abc4b2a76 --next-version
  flightreel failures --state muted"""
)
@filter_options
@click.option(
    "--state",
    multiple=True,
    default=["regressed", "open"],
    show_default=True,
    type=click.Choice(["open", "regressed", "resolved", "muted"]),
)
@click.option("--resolve", "resolved", metavar="GROUP", help="If it fails again, that is a regression.")
@click.option("--next-version", is_flag=True, help="With --resolve: the fix is not deployed yet.")
@click.option("--mute", "muted", metavar="GROUP", help="Leave it out of the list and of alerts.")
@click.option("--reopen", "open", metavar="GROUP")
@endpoint_option
@terminal.json_option
def failures(
    filters: dict[str, Any],
    state: tuple[str, ...],
    next_version: bool,
    endpoint: str | None,
    as_json: bool,
    **changes: str | None,
) -> None:
    """List failures and bad scores in groups, or resolve or mute one."""
    client, wanted = connect(endpoint), [(new, group) for new, group in changes.items() if group]
    if len(wanted) > 1 or (next_version and not changes["resolved"]):
        raise Refusal("Give one of --resolve, --mute and --reopen. --next-version goes with --resolve.")
    if wanted:
        [(new, group)] = wanted
        body = {"state": new, "next_version": next_version}
        answer = client.request("PATCH", f"/failures/{quote(group, safe='')}", body)
        return terminal.print_json(answer) if as_json else click.echo(f"{group} is {answer['state']}.")
    found = client.request("GET", "/failures", state=state, **filters)
    if as_json:
        return terminal.print_json(found)
    rows = [
        [
            each["id"],
            each["state"],
            str(each["count"]),
            each["examples"][0]["run_id"][:SHORT_ID],
            failure_title(each),
        ]
        for each in found["items"]
    ]
    header = "GROUP", "STATE", "RUNS", "LATEST", "FAILURE"
    return click.echo(terminal.table(header, rows) if rows else "No group of failures matches.")
