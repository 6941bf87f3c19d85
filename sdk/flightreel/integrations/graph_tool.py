"""A graph as an agent's tool. This is the part that knows no agent framework."""

from __future__ import annotations

import enum
import json
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from flightreel import values

_WRAPPED = "input"
_ROLES = {"human": "user", "ai": "assistant"}


class BadArguments(ValueError):
    """The graph did not run. The text tells the model what to correct."""


class GraphPaused(Exception):
    """The graph was interrupted, and no LangGraph graph encloses the call to take the pause on."""

    def __init__(self, name: str, questions: list[Any]) -> None:
        super().__init__(
            f"{name} was interrupted with {questions!r}, and its caller cannot pause. "
            "Call it from a LangGraph agent that has a checkpointer."
        )
        self.questions = questions


@dataclass(frozen=True, slots=True)
class Caller:
    """What an agent framework knows about one call."""

    call_id: str | None = None
    context: Any = None
    """For a graph that no LangGraph graph encloses. One that is enclosed inherits the context."""
    resume: Any = None
    """The answer to the `GraphPaused` of an earlier call with the same id."""


class Target(Protocol):
    graph: Any
    name: str
    description: str | None
    input_type: Any
    is_async: bool
    """Whether it can run only on an event loop."""

    def run(self, given: Any, caller: Caller) -> Any: ...
    async def arun(self, given: Any, caller: Caller) -> Any: ...


class GraphTool:
    def __init__(self, target: Target, name: str | None, description: str | None) -> None:
        self.target = target
        self.name = name or re.sub(r"[^\w-]", "_", target.name, flags=re.ASCII)[:64]
        if not re.fullmatch(r"[\w-]{1,64}", self.name, flags=re.ASCII):
            raise ValueError(
                f"Models take tool names of up to 64 letters, digits, _ and -, not {self.name!r}."
            )
        self.description = description or target.description or f"Runs {target.name}."
        schema = values.json_schema(target.input_type, tagged=False)
        # A model's arguments are always an object.
        self._wraps = schema.get("type") != "object"
        if self._wraps:
            shared = {"$defs": schema.pop("$defs")} if "$defs" in schema else {}
            schema = {"type": "object", "properties": {_WRAPPED: schema}, "required": [_WRAPPED], **shared}
        self.parameters: dict[str, Any] = {"properties": {}, **schema, "title": self.name}

    @staticmethod
    def of(candidate: object) -> GraphTool | None:
        """The tool behind whatever `as_tool` returned."""
        found = getattr(candidate, "graph_tool", candidate)
        return found if isinstance(found, GraphTool) else None

    def invoke(self, arguments: Any, caller: Caller | None = None) -> str:
        """Raises `BadArguments` before anything runs."""
        given, caller = self._parse(arguments), caller or Caller()
        if not self.target.is_async:
            return _text(self.target.run(given, caller))
        import asyncio
        from concurrent.futures import ThreadPoolExecutor
        from contextvars import copy_context

        with ThreadPoolExecutor(1) as pool:  # this thread may have a loop of its own
            return _text(
                pool.submit(copy_context().run, asyncio.run, self.target.arun(given, caller)).result()
            )

    async def ainvoke(self, arguments: Any, caller: Caller | None = None) -> str:
        return _text(await self.target.arun(self._parse(arguments), caller or Caller()))

    def _parse(self, arguments: Any) -> Any:
        try:
            given = json.loads(arguments) if isinstance(arguments, str) else _plain(arguments)
            if not isinstance(given, dict):
                raise ValueError("expected an object")
            if _names_a_type(given):
                # A model's text must not name the classes that get built.
                raise ValueError("$type is not allowed as a key")
            if self._wraps and set(given) != {_WRAPPED}:
                raise ValueError(f"expected the one argument {_WRAPPED}")
            return values.decode_as(
                given[_WRAPPED] if self._wraps else given, self.target.input_type, partial=False
            )
        except ValueError as problem:
            advice = "Nothing was done. Correct them and call it again."
            raise BadArguments(f"Invalid arguments for {self.name}: {problem}. {advice}") from None


def _names_a_type(given: Any) -> bool:
    if isinstance(given, dict):
        return "$type" in given or any(map(_names_a_type, given.values()))
    return isinstance(given, list) and any(map(_names_a_type, given))


def _text(result: Any) -> str:
    plain = _plain(result)
    return plain if isinstance(plain, str) else json.dumps(plain, ensure_ascii=False)


def _plain(value: Any) -> Any:
    """JSON for a model. Not masked: it is the application's data on its way to the application."""
    if value is None or (isinstance(value, str | int | float) and not isinstance(value, enum.Enum)):
        return value
    if isinstance(value, Mapping):
        return {str(_plain(key)): _plain(item) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        return sorted(map(_plain, value), key=repr)
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if (messages := sys.modules.get("langchain_core.messages.base")) and isinstance(
        value, messages.BaseMessage
    ):
        # Ids and usage figures mean nothing to a model, and would differ in every replay.
        calls = [{"name": call["name"], "args": call["args"]} for call in getattr(value, "tool_calls", ())]
        said = {"role": _ROLES.get(value.type, value.type), "content": value.content}
        return _plain({**said, "tool_calls": calls} if calls else said)
    if hasattr(value, "__pydantic_fields__") and hasattr(value, "model_dump") and not hasattr(value, "root"):
        return {name: _plain(getattr(value, name, item)) for name, item in value.model_dump().items()}
    from pydantic_core import to_jsonable_python

    return to_jsonable_python(value, bytes_mode="base64", fallback=lambda other: f"<{type(other).__name__}>")
