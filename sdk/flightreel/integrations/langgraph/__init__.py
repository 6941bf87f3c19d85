"""LangGraph: records every graph in the process, and replays any of its steps."""

INTEGRATION = "langgraph"


def install() -> None:
    from flightreel.integrations.langgraph import hooks

    hooks.install()
