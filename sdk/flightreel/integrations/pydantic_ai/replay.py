"""Finds the application's agents, and starts one from a recorded turn."""

from __future__ import annotations

from collections.abc import AsyncIterable
from typing import Any, NamedTuple

from pydantic_ai import Agent, DeferredToolResults, ToolApproved, ToolDenied
from pydantic_ai.agent import WrapperAgent

from flightreel import values
from flightreel.integrations.agent_runs import shape
from flightreel.integrations.agent_runs.graph import AgentGraph
from flightreel.integrations.agent_runs.restore import ReplayedRun
from flightreel.integrations.agent_runs.run import STREAMED, ApprovalRequest
from flightreel.integrations.pydantic_ai import INTEGRATION, graph_tool, runs
from flightreel.integrations.pydantic_ai.restore import restored
from flightreel.schema.replays import Decision


def adapt(candidate: object) -> Replayable | None:
    if isinstance(candidate, WrapperAgent):
        return adapt(candidate.wrapped)
    return Replayable(candidate) if isinstance(candidate, Agent) else None


def graphs() -> list[Replayable]:
    return list(map(Replayable, shape.alive(Agent)))


class _Ending(NamedTuple):
    output: Any
    messages: list[Any]


async def _discard(_context: Any, events: AsyncIterable[Any]) -> None:
    async for _ in events:
        pass


class Replayable(AgentGraph):
    integration = INTEGRATION
    outline = staticmethod(runs.outline)

    def context_type(self) -> Any:
        return Any if self.source.deps_type in (object, type(None)) else self.source.deps_type

    async def run(self, run: ReplayedRun, arguments: dict[str, Any]) -> Any:
        arguments |= {"deps": run.context.value, "infer_name": False}
        with await run.aenter(self.source):
            prompt, first = await restored(run, None, arguments)
            return await self._run(run, prompt, **first)

    async def resume(
        self,
        run: ReplayedRun,
        arguments: dict[str, Any],
        result: Any,
        decided: list[tuple[ApprovalRequest, Decision]],
    ) -> Any:
        results = DeferredToolResults()
        for ask, decision in decided:
            call_id, value = ask.call_id, values.decode(decision.value)
            if decision.action == "reject":
                denied = ToolDenied(value) if isinstance(value, str) and value else ToolDenied()
                results.approvals[call_id] = denied
            elif ask.wants == "result":
                results.calls[call_id] = run.answered.pop(call_id, value)
            elif ask.wants == "answer":
                results.approvals[call_id], results.metadata[call_id] = True, {graph_tool.ANSWER: value}
            else:
                results.approvals[call_id] = ToolApproved(
                    override_args=values.untagged(run.edited.get(call_id))
                )
        with await run.aenter(self.source):
            return await self._run(
                run, None, message_history=result.messages, deferred_tool_results=results, **arguments
            )

    async def _run(self, run: ReplayedRun, prompt: Any, **arguments: Any) -> _Ending:
        """In the way that the recorded run was made."""
        run.expected = True
        if run.plan and run.plan.recorded.entry.get(STREAMED):
            async with self.source.run_stream(prompt, **arguments) as stream:
                output = await stream.get_output()
            return _Ending(output, stream.all_messages())
        if run.plan and run.plan.recorded.exit.get(STREAMED):
            arguments.setdefault("event_stream_handler", self.source.event_stream_handler or _discard)
        result = await self.source.run(prompt, **arguments)
        return _Ending(result.output, result.all_messages())

    def read(self, run: ReplayedRun, result: Any) -> tuple[Any, list[ApprovalRequest]]:
        return result.output, runs.asks(result.output)
