"""`flightreel mcp`."""

import click

from flightreel.cli.connection import connect, endpoint_option
from flightreel.core import project_settings


@click.command(epilog="\b\nExamples:\n  flightreel mcp\n  flightreel mcp --app agent.py")
@click.option("--app", metavar="APP", help="Replay on this code. By default a runner does if there is one.")
@endpoint_option
def mcp(app: str | None, endpoint: str | None) -> None:
    """Serve runs and replays to a coding agent, over MCP on stdin and stdout.

    The agent cannot approve or allow a held call.
    """
    from flightreel.mcp_server.tools import build_server

    build_server(connect(endpoint), app or project_settings.read().app).run()
