"""Model calls, below the application's hooks and above the provider's class."""

from __future__ import annotations

import dataclasses
import json
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, nullcontext
from typing import Any

from pydantic_ai import _agent_graph, models
from pydantic_ai.messages import InstructionPart
from pydantic_ai.models import StreamedResponse

from flightreel import calls, values
from flightreel.calls import chat
from flightreel.core import faults, spanformat
from flightreel.core.spanformat import Json
from flightreel.integrations.agent_runs.calls import (
    INSTRUCTIONS,
    SETTINGS,
    ModelCall,
    new_call_id,
    read_answer,
)
from flightreel.integrations.agent_runs.run import HISTORY, MESSAGES, STREAMED, AgentRun
from flightreel.integrations.hooks import Hook
from flightreel.integrations.pydantic_ai import counters, early_models, messages
from flightreel.integrations.pydantic_ai.releases import SINCE_2_16
from flightreel.recording import current_step
from flightreel.schema import hosted_tools

_TRANSPORT = frozenset({"extra_headers", "timeout"})


class RequestCall(ModelCall):
    """The result is a response, or the stream of one."""

    def __init__(self, run: AgentRun, model: Any, context: Any) -> None:
        self._context, self._parameters = context, context.model_request_parameters
        self.active: calls.ActiveCall | None = None
        self._began = time.perf_counter()
        parameters, settings = self._parameters, context.model_settings or {}
        request = {
            INSTRUCTIONS: "\n\n".join(part.content for part in parameters.instruction_parts or ()) or None,
            MESSAGES: messages.plain_once(context.messages, run.kept),
            "tools": [
                *map(_tool, (*parameters.function_tools, *parameters.output_tools)),
                *(
                    {"name": tool.kind} | hosted_tools.definition(tool.kind, tool)
                    for tool in parameters.native_tools
                ),
            ],
            SETTINGS: {name: value for name, value in settings.items() if name not in _TRANSPORT},
        }
        if parameters.output_object:
            request["output_schema"] = parameters.output_object.json_schema
        super().__init__(run, model.model_name, model.system, request)
        # Hooks may send the model something other than the history, which is what a replay starts from.
        history = run.kept.get(HISTORY)
        if history and history != self.asked[MESSAGES] and self.request is self.asked:
            self.entry = {**(self.entry or {}), HISTORY: history}
        if counted := run.kept.get(counters.COUNTERS):
            self.entry = {**(self.entry or {}), counters.COUNTERS: values.Encoded(counted)}

    def context(self) -> Any:
        """That of the real call."""
        context, request = self._context, self.request
        if request is self.asked:
            return context
        sent, parameters, settings = context.messages, self._parameters, context.model_settings
        if self.changed(MESSAGES):
            sent = messages.live(request[MESSAGES])
        if self.changed(INSTRUCTIONS):
            parts = [InstructionPart(request[INSTRUCTIONS])] if request[INSTRUCTIONS] else []
            parameters = dataclasses.replace(parameters, instruction_parts=parts)
            sent = [
                dataclasses.replace(each, instructions=None) if each.kind == "request" else each
                for each in sent
            ]
        if self.changed(SETTINGS):
            settings = {name: settings[name] for name in _TRANSPORT.intersection(settings or ())} | request[
                SETTINGS
            ]
        return dataclasses.replace(
            context, messages=sent, model_request_parameters=parameters, model_settings=settings
        )

    def check(self, request: dict[str, Any]) -> None:
        messages.live(request[MESSAGES])

    def to_output(self, result: Any) -> Any:
        return messages.plain(_response(result))

    def facts(self, result: Any) -> dict[str, Any]:
        response = _response(result)
        usage = response.usage
        self.usage = {"input_tokens": usage.input_tokens, "output_tokens": usage.output_tokens}
        facts = chat.Usage(
            usage.input_tokens, usage.output_tokens, usage.cache_read_tokens, usage.cache_write_tokens
        ).facts(response.model_name, response.provider_response_id)
        if hasattr(result, "time_to_first_chunk") and (waited := result.time_to_first_chunk(self._began)):
            facts[spanformat.FIRST_CHUNK_MS] = round(waited * 1000, 3)
        return facts

    def follow(self, result: Any, active: calls.ActiveCall) -> bool:
        self.active = active if isinstance(result, StreamedResponse) else None
        return self.active is not None

    async def adrain(self, result: Any) -> Any:
        if isinstance(result, StreamedResponse):
            async for _ in result:
                pass
        return _response(result)

    def to_result(self, output: Json) -> Any:
        [response] = messages.live([values.decode(output)])
        if response.kind != "response":
            raise ValueError("a reply's role is `assistant`")
        response.usage = dataclasses.replace(response.usage, **self.usage)
        return response

    def from_answer(self, answer: Json) -> Any:
        if isinstance(answer, dict) and "parts" in answer:
            return self.to_result({"role": "assistant"} | answer)
        said = read_answer(answer)
        if said is None:  # the structured output itself
            text, tools = json.dumps(values.untagged(answer)), self._parameters.output_tools
            said = chat.Said(None, [(new_call_id(), tools[0].name, text)]) if tools else chat.Said(text, [])
        parts = [{"part_kind": "text", "content": said.text}] if said.text else []
        parts += [
            {"part_kind": "tool-call", "tool_call_id": call_id, "tool_name": name, "args": arguments}
            for call_id, name, arguments in said.tool_calls
        ]
        return self.to_result({"role": "assistant", "parts": parts})


def _response(result: Any) -> Any:
    return result.get() if isinstance(result, StreamedResponse) else result


def _tool(tool: Any) -> dict[str, Any]:
    return {"name": tool.name, "description": tool.description, "parameters": tool.parameters_json_schema}


def _describe(model: Any, request_context: Any) -> RequestCall | None:
    run = AgentRun.here()
    return calls.describe(RequestCall, run, model, request_context) if run else None


async def _request(original: Any, model: Any, *, request_context: Any, **options: Any) -> Any:
    call = _describe(model, request_context)
    if call is None:
        return await original(model, request_context=request_context, **options)
    return await calls.arun(call, lambda _: original(model, request_context=call.context(), **options))


@asynccontextmanager
async def _stream(original: Any, model: Any, *, request_context: Any, **options: Any) -> AsyncIterator[Any]:
    call = _describe(model, request_context)
    if call is None:
        async with original(model, request_context=request_context, **options) as stream:
            yield stream
        return

    async def open_stream(_request: Any) -> Any:
        opened = await stack.enter_async_context(original(model, request_context=call.context(), **options))
        around, step = getattr(opened, "segment_context", nullcontext), current_step()

        @contextmanager
        def within_step() -> Iterator[None]:
            assert step
            with around(), step:
                yield

        opened.segment_context = within_step  # the request is sent later, by whoever reads the stream
        return opened

    call.streamed, result = True, None
    call.run.exit[STREAMED] = True
    try:
        async with AsyncExitStack() as stack:
            result = await calls.arun(call, open_stream)
            if isinstance(result, StreamedResponse):
                yield result
            else:
                yield _as_stream(result, request_context.model_request_parameters)
    except BaseException as error:
        if call.active:
            call.active.body_read(result, error)
        raise
    if call.active:
        call.active.body_read(result)


def _as_stream(response: Any, parameters: Any) -> Any:
    if not SINCE_2_16:
        return early_models.WholeStream(response, parameters)
    return models.CompletedStreamedResponse(response, model_request_parameters=parameters, replay_events=True)


async def _before_hooks(original: Any, node: Any, ctx: Any, *args: Any, **kwargs: Any) -> Any:
    if run := AgentRun.here():
        if run.point and run.point.messages is not None:
            node.is_resuming_without_prompt = False  # the restored turns count as new messages
        with faults.guard("reading a conversation"):
            run.kept[HISTORY] = messages.plain_once([*ctx.state.message_history, node.request], run.kept)
    prepared = await original(node, ctx, *args, **kwargs)
    if run:
        with faults.guard("reading a run's counters"):
            run.kept[counters.COUNTERS] = counters.read(ctx)
    return prepared


HOOKS = [
    *counters.HOOKS,
    Hook(_agent_graph.ModelRequestNode, "_prepare_request", _before_hooks, "ctx"),
]
if SINCE_2_16:
    HOOKS += [
        Hook(_agent_graph, "model_request", _request, "model request_context"),
        Hook(_agent_graph, "model_request_stream", _stream, "model request_context"),
    ]
else:
    HOOKS += early_models.hooks(_request, _stream)
