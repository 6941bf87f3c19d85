"""A graph's tool in the form that LangChain's and LangGraph's agents take."""

from __future__ import annotations

from typing import Any

from langchain_core.tools import BaseTool, ToolException
from pydantic import Field

from flightreel.integrations.graph_tool import BadArguments, Caller, GraphTool


class LangChainTool(BaseTool):
    graph_tool: GraphTool = Field(exclude=True)

    @classmethod
    def around(cls, tool: GraphTool) -> LangChainTool:
        return cls(
            name=tool.name,
            description=tool.description,
            args_schema=tool.parameters,
            metadata={"flightreel_runs_graph": True},
            handle_tool_error=True,
            graph_tool=tool,
        )

    def _to_args_and_kwargs(
        self, tool_input: Any, tool_call_id: str | None
    ) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """The arguments stay together, so that none can collide with one of LangChain's."""
        return (tool_input, Caller(call_id=tool_call_id)), {}

    def _run(self, arguments: Any, caller: Caller) -> str:
        try:
            return self.graph_tool.invoke(arguments, caller)
        except BadArguments as problem:
            raise ToolException(str(problem)) from None

    async def _arun(self, arguments: Any, caller: Caller) -> str:
        try:
            return await self.graph_tool.ainvoke(arguments, caller)
        except BadArguments as problem:
            raise ToolException(str(problem)) from None
