"""Model calls, at the two methods that every model class has."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import AsyncIterator
from typing import Any

from agents import ApplyPatchTool, ComputerTool, CustomTool, FunctionTool, LocalShellTool, ShellTool
from agents.run_internal import run_loop

from flightreel import calls, values
from flightreel.calls import chat
from flightreel.core.spanformat import Json
from flightreel.integrations.agent_runs.calls import INSTRUCTIONS, SETTINGS, ModelCall, read_answer
from flightreel.integrations.agent_runs.run import MESSAGES, AgentRun
from flightreel.integrations.hooks import Hook, wrap_when_met
from flightreel.integrations.openai_agents import items
from flightreel.schema import hosted_tools

_PARAMETERS = (
    "system_instructions",
    "input",
    "model_settings",
    "tools",
    "output_schema",
    "handoffs",
    "tracing",
)
_REFERENCES = ("previous_response_id", "conversation_id", "prompt")
_TRANSPORT = frozenset({"extra_headers", "retry", "timeout", "include_usage", "preserve_raw_usage"})
_GENERATED = "prompt_cache_key"
REPLY = "reply"
"""In `run.kept`: the output that the next model call gets, without a step of its own."""


class ResponseCall(ModelCall):
    def __init__(self, run: AgentRun, model: Any, given: dict[str, Any]) -> None:
        self._given = given
        request = {
            INSTRUCTIONS: given["system_instructions"],
            MESSAGES: _messages(run, given["input"]),
            "tools": [*map(_tool, given["tools"]), *map(_handoff, given["handoffs"])],
            SETTINGS: _settings(given["model_settings"]),
        }
        if (schema := given["output_schema"]) and not schema.is_plain_text():
            request["output_schema"] = schema.json_schema()
        request |= {name: given[name] for name in _REFERENCES if given.get(name)}
        name = getattr(model, "model", None)
        provider = "openai" if type(model).__module__.startswith("agents.models.") else type(model).__name__
        super().__init__(run, name if isinstance(name, str) else type(model).__name__, provider, request)

    def arguments(self) -> dict[str, Any]:
        """Those of the real call."""
        given, request = self._given, self.request
        if request is self.asked:
            return given
        edited = {"system_instructions": request[INSTRUCTIONS], "input": request[MESSAGES]}
        return given | edited | ({"model_settings": self._edited(request)} if self.changed(SETTINGS) else {})

    def check(self, request: dict[str, Any]) -> None:
        if not all(isinstance(item, dict) and item.keys() & {"role", "type"} for item in request[MESSAGES]):
            raise values.InvalidValue(MESSAGES, "each is an object with a `role` or a `type`")
        self._edited(request)

    def _edited(self, request: dict[str, Any]) -> Any:
        return dataclasses.replace(
            self._given["model_settings"], **dict.fromkeys(self.asked[SETTINGS]) | request[SETTINGS]
        )

    def to_output(self, result: Any) -> Any:
        return items.output_of(result)

    def facts(self, result: Any) -> dict[str, Any]:
        usage = result.usage
        self.usage = {"input_tokens": usage.input_tokens, "output_tokens": usage.output_tokens}
        cached = getattr(usage.input_tokens_details, "cached_tokens", None)
        return chat.facts(
            prompt=usage.input_tokens,
            completion=usage.output_tokens,
            cached=cached,
            model=None,
            reply_id=result.response_id,
        )

    def join(self, chunks: list[Any]) -> Any:
        return items.from_events(chunks)

    def split(self, result: Any) -> list[Any]:
        return items.to_events(result, self.name)

    def to_result(self, output: Json) -> Any:
        return items.response_of(values.decode(output), self.usage)

    def from_answer(self, answer: Json) -> Any:
        if isinstance(answer, dict) and answer.get("object") == "response":
            return self.to_result(answer)
        return self.to_result(items.said(*read_answer(answer) or (json.dumps(values.untagged(answer)), [])))


def _messages(run: AgentRun, given: Any) -> list[Any]:
    """The SDK rebuilds them for each turn. Those of the last turn are reused, and so not encoded again."""
    given = [{"role": "user", "content": given}] if isinstance(given, str) else given
    before, plain = run.kept.get(MESSAGES, ((), []))
    kept = len(before) if given[: len(before)] == before else 0
    plain = plain[:kept] + [items.plain_item(item) for item in given[kept:]]
    run.kept[MESSAGES] = list(given), plain
    return plain  # type: ignore[no-any-return]


def _tool(tool: Any) -> dict[str, Any]:
    if isinstance(tool, FunctionTool):
        return {"name": tool.name, "description": tool.description, "parameters": tool.params_json_schema}
    if isinstance(tool, ShellTool):
        return {"name": tool.name, "type": "shell", "environment": tool.environment}
    if isinstance(tool, ComputerTool | LocalShellTool | ApplyPatchTool | CustomTool):
        return {"name": tool.name}
    return {"name": tool.name} | hosted_tools.definition(tool.name, tool)


def _handoff(handoff: Any) -> dict[str, Any]:
    return {
        "name": handoff.tool_name,
        "description": handoff.tool_description,
        "parameters": handoff.input_json_schema,
    }


def _settings(settings: Any) -> dict[str, Any]:
    found = {
        name: value
        for name, value in vars(settings).items()
        if value is not None and name[0] != "_" and name not in _TRANSPORT
    }
    if extra := {name: value for name, value in found.pop("extra_args", {}).items() if name != _GENERATED}:
        found["extra_args"] = extra
    return found


def _describe(model: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> ResponseCall | None:
    run = AgentRun.here()
    if run is None:
        return None
    return calls.describe(ResponseCall, run, model, dict(zip(_PARAMETERS, args, strict=False)) | kwargs)


def _taken_up() -> Any:
    run = AgentRun.here()
    return items.response_of(run.kept.pop(REPLY), {}) if run and REPLY in run.kept else None


async def _get_response(original: Any, model: Any, *args: Any, **kwargs: Any) -> Any:
    if reply := _taken_up():
        return reply
    if call := _describe(model, args, kwargs):
        return await calls.arun(call, lambda _: _send(original, model, call, len(args)))
    return await original(model, *args, **kwargs)


def _stream_response(original: Any, model: Any, *args: Any, **kwargs: Any) -> Any:
    if reply := _taken_up():
        return _each(items.to_events(reply, ""))
    if call := _describe(model, args, kwargs):
        return calls.astream(call, lambda _: _send(original, model, call, len(args)))
    return original(model, *args, **kwargs)


def _send(original: Any, model: Any, call: ResponseCall, positional: int) -> Any:
    """An application's model class may have its own names for those that the SDK passes by position."""
    arguments = dict(call.arguments())
    return original(model, *[arguments.pop(name) for name in _PARAMETERS[:positional]], **arguments)


async def _each(events: list[Any]) -> AsyncIterator[Any]:
    for event in events:
        yield event


def _get_model(original: Any, *args: Any, **kwargs: Any) -> Any:
    model = original(*args, **kwargs)
    wrap_when_met(type(model), get_response=_get_response, stream_response=_stream_response)
    return model


HOOKS = [Hook(run_loop, "get_model", _get_model)]
