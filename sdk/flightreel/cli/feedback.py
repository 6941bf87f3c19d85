"""`flightreel feedback`."""

import click
from pydantic import ValidationError

from flightreel.cli import Refusal
from flightreel.cli.connection import connect, endpoint_option, locate
from flightreel.client import ApiError
from flightreel.core import scores
from flightreel.schema.scores import Feedback, Score
from flightreel.text import terminal


@click.command(
    context_settings={"ignore_unknown_options": True},  # a negative number is no option
    epilog="""\b
Examples:
  flightreel feedback 7f3a helpful false --comment "It refunded the wrong order."
  flightreel feedback ticket-1042 stars 2
  flightreel runs --score 'helpful<0.5'""",
)
@click.argument("run")
@click.argument("name")
@click.argument("value")
@click.option("--comment", help="What the person said.")
@click.option("--early", is_flag=True, help="RUN is a whole id or an external id, and need not have arrived.")
@endpoint_option
def feedback(run: str, name: str, value: str, comment: str | None, early: bool, endpoint: str | None) -> None:
    """Score a run. VALUE is a number, true, false or a label."""
    try:
        given = Feedback(run=run, name=name, value=scores.parsed(value), comment=comment)
    except ValidationError as error:
        fault = error.errors()[0]
        raise Refusal(f"{fault['loc'][0]}: {fault['msg'].removeprefix('Value error, ')}.") from None
    client = connect(endpoint)
    if not early:
        try:
            located = locate(run, endpoint)
            client, given.run = located.client, located.client.run(located.run).id
        except ApiError as error:
            if error.status != 403:  # a key that only sends cannot look the run up
                raise
    click.echo(terminal.line(f"Scored {given.run} with {client.post(Score, '/feedback', given)}."))
