"""`flightreel runner`."""

import click

from flightreel.cli.apps import of_project, required
from flightreel.cli.connection import connect, endpoint_option
from flightreel.runner.serving import serve_replays
from flightreel.text import terminal


@click.command(
    epilog="""\b
Examples:
  flightreel runner
  flightreel runner agent.py
  flightreel runner shop.graphs:build_graph
  flightreel runner langgraph.json --shared"""
)
@click.argument("apps", metavar="[APP]...", nargs=-1)
@click.option("--shared", is_flag=True, help="Take everyone's replays, not only those of the key's owner.")
@click.option("--allow", metavar="NAME", multiple=True, help="A side effect that importing APP may have.")
@endpoint_option
def runner(apps: tuple[str, ...], shared: bool, allow: tuple[str, ...], endpoint: str | None) -> None:
    """Execute the replays that the dashboard and the API ask for, on the code as it is on disk.

    APP is a module, module:attribute (a graph, or a function that builds one), a .py file or a
    langgraph.json. Without one, [tool.flightreel] or the recorded runs say which code is meant.
    """

    def say(text: str) -> None:
        click.echo(terminal.plain(text), err=True)

    client = connect(endpoint)
    if not apps:
        apps = (required(of_project(client), "as an argument"),)
        say(f"APP is {apps[0]}")
    serve_replays(apps, client, shared=shared, allow=allow, say=say)
