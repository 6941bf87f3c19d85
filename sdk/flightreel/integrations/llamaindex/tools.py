"""Tools, and retrievers, which are read-only tools."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from llama_index.core.base.base_retriever import BaseRetriever
from llama_index.core.base.llms.types import TextBlock
from llama_index.core.schema import NodeWithScore, QueryBundle, TextNode
from llama_index.core.tools import AsyncBaseTool, FunctionTool, QueryEngineTool, RetrieverTool, ToolOutput
from workflows import Context
from workflows.runtime.types.results import StepWorkerStateContextVar, WaitingForEvent

from flightreel import calls, values
from flightreel.core.spanformat import Json
from flightreel.integrations import from_top
from flightreel.integrations.agent_runs.context import Context as Shared
from flightreel.integrations.from_top import tool_call
from flightreel.integrations.hooks import Hook, Needs
from flightreel.integrations.llamaindex import events, memory
from flightreel.integrations.llamaindex.steps import STORE, Step
from flightreel.recording import LiveStep
from flightreel.values.names import find_class

_POSITIONAL, _WAITS = "args", "waits"
_PLAIN = (str, int, float, bool, dict, list, type(None))
_SEARCH_SETTINGS = ("similarity_top_k", "filters", "alpha", "vector_store_query_mode", "doc_ids", "node_ids")


def code_of(tool: Any) -> Any:
    if isinstance(tool, FunctionTool):
        return tool.real_fn
    if inspect.isroutine(tool):
        return tool
    tool = getattr(tool, "base_tool", tool)
    return tool_call.method_of(tool, "acall" if isinstance(tool, AsyncBaseTool) else "__call__")


def tool_output(name: str, arguments: dict[str, Any], value: Any, *, is_error: bool = False) -> Any:
    given = {"args": tuple(arguments.get(_POSITIONAL, ())), "kwargs": arguments}
    return ToolOutput(name, None, [TextBlock(text=str(value))], given, value, is_error)


class ToolCall(tool_call.ToolCall):
    """Its output is what its function returned, or the `ToolOutput` if the model is shown something else."""

    def __init__(self, tool: Any, arguments: dict[str, Any], context: Any) -> None:
        code = code_of(tool)
        # These only lead to other calls, which are recorded, or to another agent.
        leads_on = type(tool) in (QueryEngineTool, RetrieverTool) or (
            getattr(code, "__module__", "") == "llama_index.core.agent.workflow.multi_agent_workflow"
        )
        self._context, self._shared = context, None
        self.waits: list[dict[str, Any]] = []
        """What it has passed to `wait_for_event`."""
        seen = {"partial": fixed} if (fixed := getattr(tool, "partial_params", None)) else {}
        if context and not leads_on and (step := from_top.nearest(Step)):
            run = step.run
            # An agent's tools race for the store, so they are matched on it as the model left it.
            if run.for_tools is None or not getattr(run, "keeps_memory", False):
                run.for_tools = Shared(run.store.read())
                run.for_tools.snapshot()
            self._shared, self._store, seen[STORE] = run.for_tools, run.store, run.for_tools.at_turn
            waiters = StepWorkerStateContextVar.get().state.collected_waiters
            if answers := [events.shown(each.resolved_event) for each in waiters if each.resolved_event]:
                seen["answers"] = answers
        name = tool.metadata.get_name()
        super().__init__(
            tool, name, arguments, code=None if leads_on else code, state=seen or None, runs_graph=leads_on
        )

    def to_output(self, result: Any) -> Any:
        if not isinstance(result, ToolOutput):
            return result
        raw = result.raw_output
        is_plain = type(raw) in _PLAIN and len(result.blocks) == 1 and not result.is_error
        if is_plain and result.content == str(raw):
            return raw
        return result.model_copy(update={"raw_input": {}})

    def to_result(self, output: Json) -> Any:
        value = values.decode(output)
        made = tool_output(self.name, self.request, value if type(value) is not ToolOutput else "")
        return (
            value.model_copy(update={"raw_input": made.raw_input}) if isinstance(value, ToolOutput) else made
        )

    def rejected(self, reason: str) -> Any:
        return tool_output(self.name, self.request, reason, is_error=True)

    def exit(self) -> dict[str, Any] | None:
        if self._shared is None:
            return None
        self._shared.value = self._store.read()
        found = {STORE: self._shared.changes(), _WAITS: self.waits}
        return {key: value for key, value in found.items() if value} or None

    def repeat(self, exit: dict[str, Json]) -> None:
        self.pause_again(exit.get(_WAITS, []))  # which uses their answers up
        if STORE in exit and self._shared:
            self._shared.value = self._store.read()
            self._shared.repeat(exit[STORE])
            self._store.write(self._shared.value)

    def end_by_signal(self, error: BaseException, step: LiveStep) -> bool:
        if isinstance(error, WaitingForEvent):
            step.pause(self.waits)
            return True
        return super().end_by_signal(error, step)

    def pause_again(self, value: Json) -> None:
        for wait in values.decode(value):
            # It raises or returns at once.
            with suppress(StopIteration):
                self._context.wait_for_event(**wait | {"event_type": find_class(wait["event_type"])}).send(
                    None
                )


class RetrieverCall(tool_call.ToolCall):
    def __init__(self, retriever: Any, query: Any) -> None:
        fields = vars(retriever)
        found = {name: fields.get(name, fields.get(f"_{name}")) for name in _SEARCH_SETTINGS}
        self._query = query
        if isinstance(query, QueryBundle):
            found |= {name: value for name, value in vars(query).items() if name != "query_str"}
        super().__init__(
            retriever,
            type(retriever).__name__,
            {"query": getattr(query, "query_str", query)},
            read_only=True,
            code=tool_call.method_of(retriever, "_retrieve"),
            state={name: value for name, value in found.items() if value is not None} or None,
            attributes={"gen_ai.tool.type": "datastore"},
        )
        self._asked = self.request

    def query(self, request: dict[str, Any]) -> Any:
        return self._query if request == self._asked else request["query"]

    def to_request(self, edit: Json) -> Any:
        if not (isinstance(edit, dict) and isinstance(edit.get("query"), str)):
            raise ValueError("a retriever's input is an object with `query`")
        return super().to_request(edit)

    def from_answer(self, answer: Json) -> Any:
        items = values.decode(answer)
        return [_found(item) for item in (items if isinstance(items, list) else [items])]


def _found(item: Any) -> Any:
    if isinstance(item, NodeWithScore):
        return item
    return NodeWithScore(node=TextNode(**item) if isinstance(item, dict) else TextNode(text=item), score=1.0)


def _calling(make: Callable[..., Any]) -> Callable[..., Any]:
    def call_tool(original: Any, tool: Any, /, *args: Any, **kwargs: Any) -> Any:
        method = original.__get__(tool)  # the framework's tracing wants it bound
        if not tool_call.is_new_call(tool):
            return method(*args, **kwargs)
        injected = {name: value for name, value in kwargs.items() if isinstance(value, Context)}
        arguments = {name: value for name, value in kwargs.items() if name not in injected}
        if args:
            arguments[_POSITIONAL] = list(args)

        def real(request: dict[str, Any]) -> Any:
            request = dict(request)
            return method(*(request.pop(_POSITIONAL, ()) if args else ()), **request, **injected)

        call = calls.describe(ToolCall, tool, arguments, next(iter(injected.values()), None))
        return make(call, real) if call else method(*args, **kwargs)

    return call_tool


def _retrieving(make: Callable[..., Any]) -> Callable[..., Any]:
    def retrieve(original: Any, retriever: Any, /, str_or_query_bundle: Any) -> Any:
        method = original.__get__(retriever)
        is_new = tool_call.is_new_call(retriever)
        call = calls.describe(RetrieverCall, retriever, str_or_query_bundle) if is_new else None
        return (
            make(call, lambda request: method(call.query(request))) if call else method(str_or_query_bundle)
        )

    return retrieve


HOOKS = [
    Hook(AsyncBaseTool, "call", _calling(calls.run), subclasses=True),
    Hook(AsyncBaseTool, "acall", _calling(calls.arun), subclasses=True),
    Hook(BaseRetriever, "retrieve", _retrieving(calls.run), "str_or_query_bundle"),
    Hook(BaseRetriever, "aretrieve", _retrieving(calls.arun), "str_or_query_bundle"),
    Needs(BaseRetriever, "_retrieve"),
    Needs(FunctionTool, "real_fn"),
    *memory.HOOKS,
]
