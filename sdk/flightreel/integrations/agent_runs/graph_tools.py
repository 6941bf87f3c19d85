"""Runs the graph behind `flightreel.as_tool` for an agent that is not LangGraph's."""

import asyncio
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from flightreel.core import context_variables
from flightreel.integrations.graph_tool import Caller, GraphPaused, GraphTool
from flightreel.integrations.hooks import Hook

YES = True
"""What an interrupt returns when its call is approved with no answer."""


def converted(tools: Iterable[Any], convert: Callable[[GraphTool], Any]) -> list[Any]:
    return [convert(found) if (found := GraphTool.of(tool)) else tool for tool in tools]


def refusing(owner: type, name: str, framework: str) -> Hook:
    """For a method that is given tools, in a framework that would drop ours or fail without saying why."""

    def refuse(original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        for given in (*args[1:], kwargs.get("tools")):
            for tool in given if isinstance(given, list | tuple) else [given]:
                if found := GraphTool.of(tool):
                    raise TypeError(
                        f"{framework} cannot take flightreel.as_tool({found.name}). "
                        "Give the agent an ordinary tool whose function calls the graph."
                    )
        return original(*args, **kwargs)

    return Hook(owner, name, refuse)


def invoke(tool: GraphTool, arguments: Any, caller: Caller) -> str:
    """Raises `BadArguments` or `GraphPaused`."""
    with _outside_langgraph():
        return tool.invoke(arguments, caller)


async def ainvoke(tool: GraphTool, arguments: Any, caller: Caller) -> str:
    with _outside_langgraph():
        if tool.target.is_async:
            return await tool.ainvoke(arguments, caller)
        return await asyncio.to_thread(tool.invoke, arguments, caller)  # its checkpointer may be sync


@contextmanager
def _outside_langgraph() -> Iterator[None]:
    """Even within a LangGraph node, the interrupt is the agent's to report: it lies in between."""
    config = sys.modules.get("langchain_core.runnables.config")
    token = config.var_child_runnable_config.set(None) if config else None
    try:
        yield
    finally:
        if token:
            context_variables.reset(token)


def question(paused: GraphPaused) -> Any:
    return paused.questions[0] if len(paused.questions) == 1 else paused.questions
