"""`flightreel runner`."""

import click

from flightreel.cli.connection import connect, endpoint_option
from flightreel.runner.serving import serve_replays
from flightreel.text import terminal


@click.command(
    epilog="""\b
Examples:
  flightreel runner agent.py
  flightreel runner shop.graphs:build_graph
  flightreel runner langgraph.json --shared"""
)
@click.argument("apps", metavar="APP...", nargs=-1, required=True)
@click.option("--shared", is_flag=True, help="Take everyone's replays, not only those of the key's owner.")
@click.option("--allow", metavar="NAME", multiple=True, help="A side effect that importing APP may have.")
@endpoint_option
def runner(apps: tuple[str, ...], shared: bool, allow: tuple[str, ...], endpoint: str | None) -> None:
    """Execute the replays that the dashboard and the API ask for, on the code as it is on disk.

    APP is a module, module:attribute (a graph, or a function that builds one), a .py file or a
    langgraph.json.
    """

    def say(text: str) -> None:
        click.echo(terminal.plain(text), err=True)

    serve_replays(apps, connect(endpoint), shared=shared, allow=allow, say=say)
