"""`flightreel alerts`."""

from typing import Any
from urllib.parse import quote

import click

from flightreel.cli.connection import connect, endpoint_option
from flightreel.text import terminal

_TRIGGERS = ("new_failure", "regression", "failure_rate", "cost", "score", "pause")


@click.group(
    epilog="""\b
Examples:
  flightreel alerts add --on new_failure --on regression --environment production
  flightreel alerts test 9c56cc51b374c3ba
  flightreel alerts log"""
)
def alerts() -> None:
    """Tell a webhook or a chat of failures, costs, bad scores and pauses."""


@alerts.command("list")
@endpoint_option
@terminal.json_option
def list_alerts(endpoint: str | None, as_json: bool) -> None:
    """List the alerts."""
    found = connect(endpoint).request("GET", "/alerts")
    rows = [
        [each["id"], terminal.line(each["destination"], 40), ", ".join(each["on"])] for each in found["items"]
    ]
    terminal.print_json(found) if as_json else click.echo(terminal.table(("ID", "TO", "ON"), rows))


@alerts.command()
@click.option("--url", prompt=True, hide_input=True, help="A webhook's or a chat's. Asked for if left out.")
@click.option("--on", multiple=True, required=True, type=click.Choice(_TRIGGERS))
@click.option("--graph")
@click.option("--service")
@click.option("--environment")
@click.option("--window-minutes", type=int, help="For failure_rate, cost and score. Default: 60.")
@click.option("--failure-rate", type=float, help="The share of runs in the window. Default: 0.1.")
@click.option("--min-runs", type=int, help="With fewer, a rate is not reported. Default: 10.")
@click.option("--cost", type=float, help="US dollars in the window. Default: 10.")
@click.option("--score", help="Such as 'helpful<0.5'. Default: any bad score.")
@click.option("--pause-minutes", type=float, help="How long a pause may wait. Default: 5.")
@click.option("--details", is_flag=True, help="Add the error's message or the score's comment.")
@endpoint_option
@terminal.json_option
def add(endpoint: str | None, as_json: bool, **rule: Any) -> None:
    """Add an alert."""
    made = connect(endpoint).request("POST", "/alerts", {k: v for k, v in rule.items() if v is not None})
    if as_json:
        return terminal.print_json(made)
    secret = f" Its signing secret is not shown again:\n{made['secret']}" if made["secret"] else ""
    return click.echo(f"Alert {made['id']} tells {terminal.line(made['destination'])}.{secret}")


@alerts.command()
@click.argument("alert")
@endpoint_option
def test(alert: str, endpoint: str | None) -> None:
    """Send a test message now."""
    sent = connect(endpoint).request("POST", f"/alerts/{quote(alert, safe='')}/test")
    if sent["status"] != "delivered":
        raise click.ClickException(terminal.line(f"It was not delivered: {sent['answer']}"))
    click.echo("Delivered.")


@alerts.command()
@click.argument("alert")
@endpoint_option
def remove(alert: str, endpoint: str | None) -> None:
    """Remove an alert, with the record of its messages."""
    connect(endpoint).request("DELETE", f"/alerts/{quote(alert, safe='')}")
    click.echo("Removed.")


@alerts.command()
@endpoint_option
@terminal.json_option
def log(endpoint: str | None, as_json: bool) -> None:
    """List the latest messages, and how sending each went."""
    found = connect(endpoint).request("GET", "/alerts/deliveries")
    rows = [
        [
            each["created_at"][:19] + "Z",
            each["alert_id"],
            each["status"],
            terminal.line(each["answer"], 40),
            terminal.line(each["text"]),
        ]
        for each in found["items"]
    ]
    header = "WHEN", "ALERT", "STATUS", "ANSWER", "MESSAGE"
    terminal.print_json(found) if as_json else click.echo(terminal.table(header, rows))
