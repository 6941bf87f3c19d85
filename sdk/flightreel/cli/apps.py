"""Which code a command runs when no APP is given."""

from collections.abc import Iterable
from itertools import islice

from flightreel.cli import Refusal
from flightreel.client import Client
from flightreel.core import project, project_settings
from flightreel.engine import finding
from flightreel.schema.graphs import Graph
from flightreel.schema.recorded_run import RecordedRun
from flightreel.schema.runs import Run

_MOST_GRAPHS = 100


def required(app: str | None, option: str = "with --app APP") -> str:
    if app:
        return app
    raise Refusal(
        "No recorded run leads to code in this folder. Run this in the application's folder, or name the "
        f"code {option}, or as `app` under [tool.flightreel] in pyproject.toml. "
        "Code from a notebook must first be saved as a module."
    )


def of_runs(recordings: Iterable[RecordedRun]) -> str | None:
    return finding.default_app() or _joined(map(finding.targets_of, recordings))


def of_project(client: Client) -> str | None:
    """For every graph that the collector knows and whose code is here."""
    if app := finding.default_app():
        return app
    graphs = [graph for graph in client.items(Graph, "/graphs") if not graph.nested]
    # Another service may well have files of the same names.
    service = project.default_service()
    ours = [graph for graph in graphs if graph.service == service] or graphs
    return _joined(_targets(client, graph) for graph in ours[:_MOST_GRAPHS])


def unless_a_runner_has(client: Client, graph_path: str, recording: RecordedRun | None = None) -> str | None:
    """None leaves the replay to a runner. `app` under [tool.flightreel] always executes here."""
    if app := project_settings.read().app:
        return app
    graph = client.get(Graph, graph_path)
    if graph.runners:
        return None
    return of_runs([recording]) if recording else finding.default_app() or _joined([_targets(client, graph)])


def newest_run(client: Client, **filters: str | None) -> Run | None:
    """Of those that flightreel recorded, and that are no replays."""
    runs = islice(client.items(Run, "/runs", **filters), 1000)
    return next((run for run in runs if run.graph_id and not run.replay_of and not run.replay_id), None)


def _targets(client: Client, graph: Graph) -> list[str]:
    run = newest_run(client, name=graph.name, module=graph.module or None, service=graph.service)
    return finding.targets_of(client.recording(run.id)) if run else finding.module_targets(graph.module)


def _joined(targets: Iterable[list[str]]) -> str | None:
    return ",".join(dict.fromkeys(target for each in targets for target in each)) or None
