"""A `flightreel.as_tool` graph as one of the SDK's tools.

Only an agent that is a tool can interrupt its caller once it has begun. So the graph is run by a small
agent whose model is a stand-in: it runs the graph, and asks approval for each of its interrupts.
"""

from __future__ import annotations

import json
import sys
from collections.abc import AsyncIterator
from typing import Any

import agents
from pydantic_core import to_jsonable_python

from flightreel.calls.call import CALL_ID
from flightreel.core.context_variables import ContextVar
from flightreel.core.spanformat import Kind
from flightreel.integrations.agent_runs import graph_tools
from flightreel.integrations.agent_runs.run import ApprovalRequest
from flightreel.integrations.graph_tool import BadArguments, Caller, GraphPaused, GraphTool
from flightreel.integrations.hooks import Hook
from flightreel.integrations.openai_agents import items
from flightreel.recording import current_step

QUESTION = "interrupt"
_APPROVED = "approved"

answers: dict[str, Any] = {}
"""By call id, until the run is resumed."""
_caller: ContextVar[Any] = ContextVar("flightreel_graph_caller", default=None)


def is_relay(agent: Any) -> bool:
    return isinstance(getattr(agent, "model", None), _Relay)


class _Relay(agents.Model):
    def __init__(self, tool: GraphTool) -> None:
        self._tool = tool

    async def get_response(self, system_instructions: Any, input: Any, *_: Any, **__: Any) -> Any:
        tool, context = self._tool, _caller.get()
        decided = [item for item in input if item.get("type") == "function_call_output"]
        resume = None
        if decided:
            if decided[-1]["output"] != _APPROVED:
                return _reply(f"{tool.name} was interrupted, and did not go on. {decided[-1]['output']}")
            resume = answers.pop(decided[-1]["call_id"], graph_tools.YES)
        try:
            caller = Caller(context.tool_call_id, context.context, resume)
            return _reply(await graph_tools.ainvoke(tool, input[0]["content"], caller))
        except BadArguments as problem:
            return _reply(str(problem))
        except GraphPaused as paused:
            question = to_jsonable_python(graph_tools.question(paused), fallback=str)
            ask = ApprovalRequest(f"{context.tool_call_id}-{len(decided) + 1}", tool.name, question, "answer")
            if (step := current_step()) and step.kind is Kind.TOOL and step.name == tool.name:
                step.pause(ask.shown(), attributes={CALL_ID: ask.call_id})
            return _reply(None, (ask.call_id, tool.name, json.dumps({QUESTION: question})))

    def stream_response(self, *_: Any, **__: Any) -> AsyncIterator[Any]:
        raise NotImplementedError("The agent that runs a graph is never streamed.")


def _reply(text: str | None, *tool_calls: tuple[str, str, str]) -> Any:
    response = items.response_of(items.said(text, list(tool_calls)), {})
    response.usage = agents.Usage()
    return response


async def _approved(_context: Any, _arguments: str) -> str:
    return _APPROVED


def _function_tool(graph: GraphTool) -> Any:
    model = _Relay(graph)
    ask = agents.FunctionTool(
        graph.name, "", {"type": "object"}, _approved, strict_json_schema=False, needs_approval=True
    )
    relay = agents.Agent(name=graph.name, model=model, tools=[ask])
    config = agents.RunConfig(model=model, tracing_disabled=True)
    tool = relay.as_tool(graph.name, graph.description, run_config=config, max_turns=sys.maxsize)
    run_relay = tool.on_invoke_tool

    async def invoke(context: agents.tool_context.ToolContext[Any], arguments: str) -> Any:
        _caller.set(context)  # each call has a task of its own
        return await run_relay(context, json.dumps({"input": arguments or "{}"}))

    tool.on_invoke_tool, tool.params_json_schema, tool.strict_json_schema = invoke, graph.parameters, False
    return tool


def _converting(original: Any, agent: Any, *args: Any, **kwargs: Any) -> Any:
    if isinstance(agent.tools, list) and any(map(GraphTool.of, agent.tools)):
        agent.tools = graph_tools.converted(agent.tools, _function_tool)
    return original(agent, *args, **kwargs)


# The second is for a tool that is added to an agent later.
HOOKS = [Hook(agents.Agent, name, _converting) for name in ("__post_init__", "get_all_tools")]
