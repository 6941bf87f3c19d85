"""Tasks, writes and commands in a form that means the same in another run."""

from collections.abc import Iterable
from typing import Any

from langgraph.types import Command

from flightreel.integrations.langgraph import names

SEND_KEY, CALL_KEY, HANDLER_KEY = "send:", "call:", "error:"


def task_key(path: tuple[Any, ...]) -> str | None:
    """Tells apart the tasks of one name. Unlike a task's id, it is the same in every run."""
    if len(path) > 2 and "node_error_handler" in path[2:]:
        return f"{HANDLER_KEY}{path[1]}"
    if path[0] == names.PULL:
        return None
    return f"{CALL_KEY}{path[2]}" if path[-1] is True else f"{SEND_KEY}{path[1]}"


def plain_writes(writes: Iterable[tuple[str, Any]]) -> list[list[Any]]:
    """As [channel, value] pairs, without LangGraph's own book-keeping."""
    return [[name, value] for name, value in writes if name not in (names.RESUME, names.NO_WRITES)]


def portable(command: Command[Any], graph: str | None) -> Command[Any]:
    """The command without the namespace that addresses it, which names this run's task ids."""
    return Command(graph=graph, update=command.update, resume=command.resume, goto=command.goto)
