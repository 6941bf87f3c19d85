"""`flightreel start`."""

from dataclasses import replace

import click

from flightreel.cli import Refusal, apps, executing
from flightreel.cli.connection import connect
from flightreel.cli.graphs import graph_path
from flightreel.client import Client
from flightreel.core.spanformat import Json
from flightreel.schema.graphs import SavedInput
from flightreel.text import terminal


@click.command(
    epilog="""\b
Examples:
  flightreel start support --at plan --set 'question="Where is my order?"'
  flightreel start support --at billing --at refund --only --input state.json --save-as late-refund
  flightreel start support --at billing --at refund --saved late-refund"""
)
@click.argument("graph")
@click.option(
    "--at", "node", metavar="NODE", multiple=True, help="The first node. Repeat it to enter a subgraph."
)
@click.option("--saved", metavar="NAME", help="Start from the input saved under this name.")
@click.option("--save-as", metavar="NAME", help="Save the input under this name.")
@executing.replay_options
def start(
    graph: str, node: tuple[str, ...], saved: str | None, save_as: str | None, options: executing.Options
) -> None:
    """Run a graph from any node, with a mock input and no recording.

    GRAPH is the name or id of a graph that has run, or that a runner has announced.
    """
    client = connect(options.endpoint)
    if not options.app:
        here = apps.required(apps.of_project(client)) if options.pdb else None
        options = replace(options, app=here or apps.unless_a_runner_has(client, graph_path(graph)))
    base = _saved_input(client, graph, node, saved) if saved else {}
    edited = options.input(lambda: base)
    mock = base if edited is None else edited
    request = options.request(graph_id=graph, node=list(node), input=mock)
    if save_as:
        client.request(
            "POST", f"{graph_path(graph)}/inputs", SavedInput(name=save_as, node=list(node), input=mock)
        )
    ended = executing.execute(client, request, options)
    executing.report(client, ended, options.as_json)
    executing.end(ended)


def _saved_input(client: Client, graph: str, node: tuple[str, ...], name: str) -> Json:
    inputs = {
        item.name: item.input for item in client.items(SavedInput, f"{graph_path(graph)}/inputs", node=node)
    }
    if name not in inputs:
        raise Refusal(
            terminal.plain(f"No input is saved as {name!r}. Saved here: {', '.join(inputs) or 'none'}.")
        )
    return inputs[name]
