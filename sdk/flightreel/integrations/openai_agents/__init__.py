"""The OpenAI Agents SDK."""

import sys
from typing import Any

INTEGRATION = "openai_agents"


def install() -> None:
    if not _is_the_sdk():
        return
    from flightreel.integrations.agent_runs import seams
    from flightreel.integrations.openai_agents import guardrails, models, runs, tools

    seams.install([*runs.SEAMS, *models.SEAMS, *tools.SEAMS, *guardrails.SEAMS])
    seams.recorded.add(INTEGRATION)


def accept_graph_tools() -> None:
    if _is_the_sdk():
        from flightreel.integrations.openai_agents import graph_tool

        graph_tool.install()


def _is_the_sdk() -> bool:
    """Many applications have a module of their own called `agents`."""
    return "agents.run_context" in sys.modules


def answer(state: Any, interruption: Any, value: Any) -> None:
    """Approve the interruption of a `flightreel.as_tool` graph, whose `interrupt()` then returns `value`.

    The answer is not part of `state`: call this in the process that resumes the run.
    """
    from flightreel.integrations.openai_agents.graph_tool import answers

    answers[interruption.call_id] = value
    state.approve(interruption)
