"""A `flightreel.as_tool` graph as one of Pydantic AI's tools. An interrupt is a request for approval."""

from typing import Any

from pydantic_ai import ApprovalRequired, FunctionToolset, ModelRetry, Tool

from flightreel.integrations.agent_runs import graph_tools
from flightreel.integrations.graph_tool import BadArguments, Caller, GraphPaused, GraphTool
from flightreel.integrations.hooks import Hook

QUESTION, ANSWER = "interrupt", "answer"  # in a call's metadata


class Relay:
    def __init__(self, tool: GraphTool) -> None:
        self._tool = tool

    async def __call__(self, context: Any, /, **arguments: Any) -> str:
        resume = None
        if context.tool_call_approved:
            resume = (context.tool_call_metadata or {}).get(ANSWER, graph_tools.YES)
        try:
            return await graph_tools.ainvoke(
                self._tool, arguments, Caller(context.tool_call_id, context.deps, resume)
            )
        except BadArguments as problem:
            raise ModelRetry(str(problem)) from None
        except GraphPaused as paused:
            raise ApprovalRequired({QUESTION: graph_tools.question(paused)}) from None


def _tool(graph: GraphTool) -> Any:
    return Tool.from_schema(Relay(graph), graph.name, graph.description, graph.parameters, takes_ctx=True)


def _converting(original: Any, toolset: Any, tools: Any = (), *args: Any, **kwargs: Any) -> None:
    original(toolset, graph_tools.converted(tools, _tool), *args, **kwargs)


HOOKS = [Hook(FunctionToolset, "__init__", _converting, "tools")]
