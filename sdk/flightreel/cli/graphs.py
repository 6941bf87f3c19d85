"""`flightreel graphs`."""

from urllib.parse import quote

import click

from flightreel.cli.connection import connect, endpoint_option
from flightreel.schema.graphs import Graph, GraphDetail
from flightreel.schema.mermaid import mermaid
from flightreel.text import terminal


@click.command(epilog="\b\nExamples:\n  flightreel graphs\n  flightreel graphs support > support.mmd")
@click.argument("graph", required=False)
@endpoint_option
@terminal.json_option
def graphs(graph: str | None, endpoint: str | None, as_json: bool) -> None:
    """List the known graphs, or print one as Mermaid."""
    client = connect(endpoint)
    answer = (
        client.request("GET", graph_path(graph)) if graph else client.request("GET", "/graphs", limit=1000)
    )
    if as_json:
        terminal.print_json(answer)
    elif graph:
        click.echo(mermaid(GraphDetail.model_validate(answer).shape))
    else:
        rows = [
            [
                known.id,
                terminal.line(known.name),
                str(known.runners),
                terminal.line(known.service),
                terminal.line(known.module),
            ]
            for known in map(Graph.model_validate, answer["items"])
        ]
        click.echo(terminal.table(("ID", "GRAPH", "RUNNERS", "SERVICE", "MODULE"), rows))


def graph_path(graph: str) -> str:
    return f"/graphs/{quote(graph, safe='')}"
