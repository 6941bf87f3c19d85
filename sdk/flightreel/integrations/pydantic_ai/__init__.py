"""Pydantic AI."""

INTEGRATION = "pydantic_ai"


def install() -> None:
    from flightreel.integrations.agent_runs import seams
    from flightreel.integrations.pydantic_ai import models, runs, store, tools

    seams.install([*runs.SEAMS, *models.SEAMS, *tools.SEAMS, *store.SEAMS])
    seams.recorded.add(INTEGRATION)


def accept_graph_tools() -> None:
    from flightreel.integrations.pydantic_ai import graph_tool

    graph_tool.install()
