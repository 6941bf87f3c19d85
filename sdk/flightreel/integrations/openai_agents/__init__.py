"""The OpenAI Agents SDK."""

from typing import Any

INTEGRATION = "openai_agents"


def answer(state: Any, interruption: Any, value: Any) -> None:
    """Approve the interruption of a `flightreel.as_tool` graph, whose `interrupt()` then returns `value`.

    The answer is not part of `state`: call this in the process that resumes the run.
    """
    from flightreel.integrations.openai_agents.graph_tool import answers

    answers[interruption.call_id] = value
    state.approve(interruption)
