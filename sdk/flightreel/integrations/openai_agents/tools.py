"""Function tools, hand-offs, and the tools that act on a shell, files or a screen."""

from __future__ import annotations

import copy
import dataclasses
import json
from typing import Any

from agents import ToolApprovalItem, ToolCallOutputItem
from agents import tool as sdk
from agents.run_internal import tool_actions, tool_execution, turn_resolution

from flightreel import calls, values
from flightreel.core.signatures import annotations_of
from flightreel.core.spanformat import Json
from flightreel.integrations.agent_runs import shape
from flightreel.integrations.agent_runs.calls import ToolCall
from flightreel.integrations.agent_runs.run import AgentRun
from flightreel.integrations.hooks import Hook
from flightreel.integrations.openai_agents.outline import function_of, made_with, outline
from flightreel.integrations.openai_agents.releases import SINCE_0_19, SINCE_0_20
from flightreel.integrations.openai_agents.runs import parsed
from flightreel.recording import current_step

_HANDLED = "handled"
_INVOKE = "_invoke_function_tool_with_metadata" if SINCE_0_19 else "invoke_function_tool"


def _result(output: Any, *, by_sdk: bool = False) -> Any:
    return sdk._FunctionToolInvocationResult(output, by_sdk) if SINCE_0_19 else output


class FunctionCall(ToolCall):
    def __init__(self, run: AgentRun, tool: Any, call_id: str, arguments: str) -> None:
        self.tool, self._text = tool, arguments
        self.handled: Exception | None = None
        """What the tool raised, where the SDK tells the model and goes on."""
        code = function_of(tool)
        hints = getattr(getattr(tool, "_mcp_annotations", None), "__dict__", {})
        read_only = (
            hints.get("read_only_hint") or hints.get("readOnlyHint") or vars(tool).get("flightreel_read_only")
        )
        sees_context = code is not None and _takes_context(code)
        super().__init__(
            run,
            tool.qualified_name,
            call_id,
            parsed(arguments),
            sees_context=sees_context,
            code=code,
            read_only=read_only is True,
            runs_graph=tool._is_agent_tool,
        )
        if call_id in run.edited:
            self.request = ToolCall.to_request(self, run.edited[call_id])

    def text(self, request: Any) -> str:
        return self._text if request is self.asked else json.dumps(request)

    def to_output(self, result: Any) -> Any:
        return result.output if SINCE_0_19 else result

    def failure(self, result: Any) -> Exception | None:
        return self.handled

    def exit(self) -> dict[str, Any] | None:
        return (super().exit() or {}) | {_HANDLED: self.handled} if self.handled else super().exit()

    def repeat(self, exit: dict[str, Json]) -> None:
        super().repeat(exit)
        self.handled = values.decode(exit.get(_HANDLED))

    def is_invalid(self) -> bool:
        return self._complaint(self.request) is not None

    def to_request(self, edit: Json) -> Any:
        request = super().to_request(edit)
        if complaint := self._complaint(request):
            raise ValueError(complaint)
        return request

    def to_result(self, output: Json) -> Any:
        return _result(values.decode(output), by_sdk=self.handled is not None)

    def rejected(self, reason: str) -> Any:
        self.handled = calls.Rejected(reason)
        return _result(reason, by_sdk=True)

    def _complaint(self, request: Any) -> str | None:
        """The SDK's own check of the arguments, which runs none of the tool."""
        made = made_with(self.tool)
        try:
            if "_prepare_arguments" in made:
                made["_prepare_arguments"](self.text(request), self.name)
            elif "schema" in made:
                made["schema"].params_pydantic_model(**json.loads(self.text(request) or "{}"))
        except Exception as error:
            return (
                f"{error.__cause__ or error}; its parameters are {json.dumps(self.tool.params_json_schema)}"
            )
        return None


def _takes_context(function: Any) -> bool:
    """The SDK goes by the first parameter's annotation. A bare `on_invoke_tool` always gets it."""
    code = getattr(function, "__code__", None)
    if code is None or hasattr(function, "__wrapped__"):
        return True
    first = code.co_varnames[0] if code.co_argcount else None
    return first is not None and "Context" in str(annotations_of(function).get(first, "Context"))


async def _invoke(original: Any, *, function_tool: Any, context: Any, arguments: str, **options: Any) -> Any:
    def invoke(text: str) -> Any:
        if text is not arguments:
            context._function_tool_arguments, context.tool_arguments = None, text
        return original(function_tool=function_tool, context=context, arguments=text, **options)

    run = AgentRun.here()
    if run is None:
        return await invoke(arguments)
    if context.tool_call_id in run.answered:
        return _result(run.answered.pop(context.tool_call_id))
    with await run.aenter(context.agent):  # a resumed run begins with its tools
        call = calls.describe(FunctionCall, run, function_tool, context.tool_call_id, arguments)
        if call is None:
            return await invoke(arguments)
        return await calls.arun(call, lambda request: invoke(call.text(request)))


async def _handle_error(original: Any, *, function_tool: Any, context: Any, error: BaseException) -> Any:
    step = current_step()
    active = step and step.call
    trace = error.__traceback__
    message = await original(function_tool=function_tool, context=context, error=error)
    if (
        active
        and isinstance(active.call, FunctionCall)
        and message is not None
        and isinstance(error, Exception)
    ):
        active.call.handled = error.with_traceback(trace)  # the SDK takes it off
    return message


class HandoffCall(ToolCall):
    """It directs the run, so like a node it is executed, and never served or held."""

    def __init__(self, run: AgentRun, handoff: Any, call_id: str, arguments: str | None) -> None:
        self._handoff = handoff
        super().__init__(
            run, handoff.tool_name, call_id, parsed(arguments), sees_context=False, runs_graph=True
        )

    def to_output(self, result: Any) -> Any:
        return {"agent": result.name}

    def to_result(self, output: Json) -> Any:
        members = {each.name: agent for agent, each in shape.team(self.run.start.agent, outline)}
        if not isinstance(output, dict) or output.get("agent") not in members:
            raise ValueError(f'a hand-off gives {{"agent": NAME}}, with one of {", ".join(members)}')
        return members[output["agent"]]

    def rejected(self, reason: str) -> Any:
        self._handoff.failure_error_function = lambda _context, _error: reason
        raise calls.Rejected(reason)


async def _hand_off(original: Any, *, run_handoffs: list[Any], **options: Any) -> Any:
    run = AgentRun.here()
    if run is None:
        return await original(run_handoffs=run_handoffs, **options)
    first = run_handoffs[0]
    handoff, real = copy.copy(first.handoff), first.handoff.on_invoke_handoff

    async def invoke(context: Any, arguments: str | None) -> Any:
        call = calls.describe(HandoffCall, run, handoff, first.tool_call.call_id, arguments)
        if call is None:
            return await real(context, arguments)
        return await calls.arun(
            call, lambda given: real(context, arguments if given is call.asked else json.dumps(given))
        )

    handoff.on_invoke_handoff = invoke
    with await run.aenter(options["public_agent"]):
        return await original(
            run_handoffs=[dataclasses.replace(first, handoff=handoff), *run_handoffs[1:]], **options
        )


class ActionCall(ToolCall):
    """Its result is an item for the model, as a computer's is a screenshot."""

    def __init__(self, run: AgentRun, action: Any, options: dict[str, Any]) -> None:
        self._agent, self._commit = options["agent"], options.get("tool_output_committer")
        asked = (
            action.tool_call
            if isinstance(action.tool_call, dict)
            else action.tool_call.model_dump(exclude_none=True)
        )
        tool = next(value for name, value in vars(action).items() if name.endswith("_tool"))
        self._type = f"{asked['type']}_output"
        request = {
            name: value for name, value in asked.items() if name not in ("id", "call_id", "status", "type")
        }
        super().__init__(run, tool.name, asked["call_id"], request, sees_context=False)

    def to_output(self, result: Any) -> Any:
        return None if isinstance(result, ToolApprovalItem) else result.raw_item

    def can_serve(self, output: Json) -> bool:
        return output is not None

    def to_request(self, edit: Json) -> Any:
        raise ValueError("only a function tool's arguments can be edited")

    def to_result(self, output: Json) -> Any:
        given = values.decode(output)
        raw: Any = given if isinstance(given, dict) and "output" in given else {"output": given}
        raw |= {"type": self._type, "call_id": self.call_id}
        item = ToolCallOutputItem(agent=self._agent, raw_item=raw, output=raw["output"])
        if self._commit:
            self._commit(item)
        return item


async def _act(original: Any, cls: Any, **options: Any) -> Any:
    run = AgentRun.here()
    if run is None:
        return await original(cls, **options)
    with await run.aenter(options["agent"]):
        call = calls.describe(ActionCall, run, options.get("call") or options["action"], options)
        return await (
            calls.arun(call, lambda _: original(cls, **options)) if call else original(cls, **options)
        )


_ACTIONS = ("ComputerAction", "LocalShellAction", "ShellAction", "ApplyPatchAction", "CustomToolAction")
_ACTION_TAKES = "agent tool_output_committer" if SINCE_0_20 else "agent"
HOOKS = [
    Hook(tool_execution, _INVOKE, _invoke, "function_tool context arguments"),
    Hook(
        sdk, "maybe_invoke_function_tool_failure_error_function", _handle_error, "function_tool context error"
    ),
    Hook(turn_resolution, "execute_handoffs", _hand_off, "public_agent run_handoffs"),
    *(Hook(getattr(tool_actions, name), "execute", _act, _ACTION_TAKES) for name in _ACTIONS),
]
