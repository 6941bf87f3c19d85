"""Where a run begins and ends, and where another agent takes over."""

from __future__ import annotations

import asyncio
import dataclasses
import functools
import json
from collections.abc import Callable
from typing import Any

from agents import ItemHelpers, RunConfig, RunState
from agents import run as runner
from agents.run_internal import run_loop

from flightreel.core import faults, spanformat
from flightreel.debugging.state import this_process
from flightreel.integrations.agent_runs import options
from flightreel.integrations.agent_runs.hooking import begin
from flightreel.integrations.agent_runs.run import (
    ANSWERS,
    OPTIONS,
    PENDING,
    STREAMED,
    AgentRun,
    ApprovalRequest,
    Start,
)
from flightreel.integrations.hooks import Hook
from flightreel.integrations.openai_agents import INTEGRATION, graph_tool
from flightreel.integrations.openai_agents.items import plain_item, session_id
from flightreel.integrations.openai_agents.outline import outline
from flightreel.integrations.openai_agents.releases import SINCE_0_20

_OPTIONS = (
    "max_turns",
    "hooks",
    "error_handlers",
    "previous_response_id",
    "auto_previous_response_id",
    "conversation_id",
)
_INCIDENTAL = ("trac", "workflow_name", "group_id", "model_provider", "input_queue")
_CONFIG = [field for field in dataclasses.fields(RunConfig) if not field.name.startswith(_INCIDENTAL)]


def _start(agent: Any, given: Any, kwargs: dict[str, Any], streamed: bool) -> Start:
    config, context = kwargs.get("run_config"), kwargs.get("context")
    chosen = {name: kwargs.get(name) or None for name in _OPTIONS}
    if isinstance(config, RunConfig):
        for field in _CONFIG:
            if (value := getattr(config, field.name)) is not field.default and value != field.default:
                chosen[f"run_config.{field.name}"] = value
        if type(config.model_provider).__name__ != "MultiProvider":
            chosen["run_config.model_provider"] = config.model_provider
    elif isinstance(config, dict):
        chosen |= {f"run_config.{name}": value for name, value in config.items()}
    start = Start(
        INTEGRATION, agent, outline, given, context, {OPTIONS: options.recorded(chosen), STREAMED: streamed}
    )
    thread = (
        session_id(kwargs.get("session"))
        or kwargs.get("conversation_id")
        or getattr(config, "group_id", None)
    )
    if isinstance(given, RunState):
        start.prompt = given._original_input
        start.context = given._context if context is None else context
        start.entry |= _resumed(given)
        start.attributes[spanformat.RESUMES] = True
        thread = thread or _approval_thread(given._model_responses)
    if hasattr(start.context, "get_approval_status"):  # the SDK's wrapper around it
        start.context = start.context.context
    if thread:
        start.attributes[spanformat.THREAD] = str(thread)
        start.entry["config"] = {"configurable": {"thread_id": thread}}
    return start


def _approval_thread(responses: list[Any]) -> str | None:
    """Without a session, a paused run and those that resume it have only their call ids in common."""
    ids = (getattr(item, "call_id", None) for response in responses for item in response.output)
    return next(filter(None, ids), None)


def _resumed(state: Any) -> dict[str, Any]:
    """The turn that waits, as a replay takes it up, and what the application decided."""
    items: list[Any] = ItemHelpers.input_to_new_input_list(state._original_input)
    items += [item.to_input_item() for item in state._generated_items if item.type != "tool_approval_item"]
    items = [plain_item(item) for item in items]
    waiting = state.get_interruptions()
    reply = [plain_item(item) for item in state._model_responses[-1].to_input_items()] if waiting else []
    at = max((index for index, item in enumerate(items) if item in reply[:1]), default=len(items))
    done = {
        item["call_id"]: item["output"] for item in items[at:] if item.get("type") == "function_call_output"
    }
    answers: dict[str, Any] = {}
    for item in waiting:
        nested, item = (SINCE_0_20 and state._find_nested_approval_state(item)) or (state, item)
        asked = (item.name, item.call_id)
        status = nested._context.get_approval_status(*asked, existing_pending=item)
        if status is False:
            why = nested._context.get_rejection_message(*asked, existing_pending=item)
            answers[item.call_id] = {"action": "reject", "value": why}
        elif status and graph_tool.is_relay(item.agent):
            answers[item.call_id] = {"action": "answer", "value": graph_tool.answers.get(item.call_id, True)}
        elif status:
            answers[item.call_id] = {"action": "continue"}
    pending = {"agent": state._current_agent.name, "messages": items[:at], "reply": reply, "done": done}
    return {PENDING: pending, ANSWERS: answers}


def asks(result: Any) -> list[ApprovalRequest]:
    found = []
    for item in result.interruptions:
        arguments = parsed(item.arguments)
        ask = ApprovalRequest(
            item.call_id, item.name, arguments, source=item, nested=item.agent is not result.last_agent
        )
        if graph_tool.is_relay(item.agent):
            ask.wants, ask.arguments = "answer", arguments[graph_tool.QUESTION]
        found.append(ask)
    return found


def parsed(arguments: str | None) -> Any:
    try:
        return json.loads(arguments or "{}")
    except ValueError:
        return arguments


def _begin(
    agent: Any, given: Any, kwargs: dict[str, Any], *, streamed: bool
) -> tuple[AgentRun | None, Any, Any, dict[str, Any]]:
    run = None if graph_tool.is_relay(agent) else begin(lambda: _start(agent, given, kwargs, streamed))
    if run and this_process.replay:
        from flightreel.integrations.openai_agents.restore import restored

        return run, *restored(run, given, kwargs)
    return run, agent, given, kwargs


async def _end(run: AgentRun, result: Any) -> None:
    if not result.interruptions:
        # The reader of a stream may already have the output.
        result.final_output = await run.afinish(result.final_output, editable=not run.start.entry[STREAMED])
        return
    with faults.guard("recording a request for approval"):
        thread = run.start.attributes.get(spanformat.THREAD) or _approval_thread(result.raw_responses)
        run.pause(asks(result), {spanformat.THREAD: thread} if thread else None)


async def _run(original: Any, self: Any, starting_agent: Any, input: Any, **kwargs: Any) -> Any:
    run, starting_agent, input, kwargs = _begin(starting_agent, input, kwargs, streamed=False)
    if run is None:
        return await original(self, starting_agent, input, **kwargs)
    with run:
        result = await original(self, starting_agent, input, **kwargs)
    await _end(run, result)
    return result


def _run_streamed(original: Any, self: Any, starting_agent: Any, input: Any, **kwargs: Any) -> Any:
    run, starting_agent, input, kwargs = _begin(starting_agent, input, kwargs, streamed=True)
    if run is None:
        return original(self, starting_agent, input, **kwargs)
    with run:  # whose step the SDK's task inherits
        result = original(self, starting_agent, input, **kwargs)
    result.run_loop_task.add_done_callback(functools.partial(_never_began, run))
    return result


def _never_began(run: AgentRun, _task: Any) -> None:
    if run.step.open:
        run.fail(asyncio.CancelledError())


async def _stream(original: Any, **kwargs: Any) -> None:
    run, result = AgentRun.here(), kwargs["streamed_result"]
    if run and run.driven:
        run = None
    try:
        await original(**kwargs)
    except BaseException as error:
        if run:
            # A tripped guardrail cancels the loop, and the application gets the stored error.
            cancelled = isinstance(error, asyncio.CancelledError)
            run.fail((cancelled and _stored_error(result)) or error)
        raise
    if run is None:
        return
    if failure := _stream_failure(result):
        run.fail(failure)
    else:
        await _end(run, result)


@faults.guard("reading how a stream ended")
def _stored_error(result: Any) -> BaseException | None:
    return result._stored_exception  # type: ignore[no-any-return]


@faults.guard("reading how a stream ended")
def _stream_failure(result: Any) -> BaseException | None:
    """The error that the stream's reader is about to get, though the loop has ended quietly."""
    if stored := _stored_error(result):
        return stored
    if (
        result.max_turns is not None
        and result.current_turn > result.max_turns
        and not result._max_turns_handled
    ):
        return runner.MaxTurnsExceeded(f"Max turns ({result.max_turns}) exceeded")  # type: ignore[attr-defined]
    if result._cancel_mode != "none" and result.final_output is None and not result.interruptions:
        return asyncio.CancelledError()
    return None


async def _turn(original: Any, **kwargs: Any) -> Any:
    if run := AgentRun.here():
        with await _enter(
            run,
            kwargs["bindings"],
            kwargs["tool_use_tracker"],
            lambda: (kwargs["original_input"], kwargs["generated_items"]),
        ):
            return await original(**kwargs)
    return await original(**kwargs)


async def _streamed_turn(
    original: Any,
    result: Any,
    bindings: Any,
    hooks: Any,
    context: Any,
    config: Any,
    starts: Any,
    tracker: Any,
    *rest: Any,
    **kwargs: Any,
) -> Any:
    turn = functools.partial(
        original, result, bindings, hooks, context, config, starts, tracker, *rest, **kwargs
    )
    if run := AgentRun.here():
        with await _enter(run, bindings, tracker, lambda: (result.input, result._model_input_items)):
            return await turn()
    return await turn()


async def _enter(run: AgentRun, bindings: Any, tracker: Any, items: Callable[[], tuple[Any, Any]]) -> Any:
    """`items` gives the run's input and what it has generated, and is called under a guard."""
    if run.point and run.node is None:
        # The SDK stops forcing a tool once the agent has used one.
        tracker.add_tool_use(bindings.public_agent, list(run.point.used_tools))
    return await run.aenter(
        bindings.public_agent,
        lambda: list(map(plain_item, run_loop._prepare_turn_input_items(*items(), None))),
    )


HOOKS = [
    Hook(runner.AgentRunner, "run", _run, "starting_agent input"),
    Hook(runner.AgentRunner, "run_streamed", _run_streamed, "starting_agent input"),
    Hook(runner, "start_streaming", _stream, "streamed_result"),
    Hook(runner, "run_single_turn", _turn, "bindings original_input generated_items tool_use_tracker"),
    Hook(run_loop, "run_single_turn_streamed", _streamed_turn, "streamed_result bindings tool_use_tracker"),
]
