"""Finds the application's agents, and starts one from a recorded turn."""

from __future__ import annotations

from typing import Any

import agents

from flightreel import calls, values
from flightreel.core.errors import Refused
from flightreel.core.slots import Slot
from flightreel.debugging.state import this_process
from flightreel.integrations.agent_runs import shape
from flightreel.integrations.agent_runs.graph import AgentGraph
from flightreel.integrations.agent_runs.restore import ReplayedRun
from flightreel.integrations.agent_runs.run import STREAMED, AgentRun, ApprovalRequest
from flightreel.integrations.openai_agents import INTEGRATION, graph_tool, runs
from flightreel.integrations.openai_agents.models import REPLY
from flightreel.integrations.openai_agents.outline import outline
from flightreel.replay.session import Session
from flightreel.schema.replays import Caveat, Decision


def adapt(candidate: object) -> Replayable | None:
    return Replayable(candidate) if isinstance(candidate, agents.Agent) else None


def graphs() -> list[Replayable]:
    return [Replayable(agent) for agent in shape.alive(agents.Agent) if not graph_tool.is_relay(agent)]


class Replayable(AgentGraph):
    integration = INTEGRATION
    outline = staticmethod(outline)

    def replay(self, session: Session) -> Any:
        """An application connects its MCP servers around the run, in code that a replay does not reach."""
        for agent, _ in shape.team(self.source, outline):
            for server in agent.mcp_servers:
                if getattr(server, "session", True) is None:
                    try:
                        session.resources.resolve(server)
                    except Exception as error:
                        raise Refused(f"The MCP server {server.name} did not connect: {error}") from error
        return super().replay(session)

    async def run(self, run: ReplayedRun, arguments: dict[str, Any]) -> Any:
        config = {name.partition(".")[2]: arguments.pop(name) for name in list(arguments) if "." in name}
        arguments.setdefault("run_config", agents.RunConfig(**config))
        if run.history is not None:
            arguments.setdefault("session", _Session("replay", None, run.history))
        agent, given, restored_arguments = restored(run, None, arguments)
        arguments.update(restored_arguments)
        return await _run(run, agent, given, context=run.context.value, **arguments)

    async def resume(
        self,
        run: ReplayedRun,
        arguments: dict[str, Any],
        result: Any,
        decided: list[tuple[ApprovalRequest, Decision]],
    ) -> Any:
        state = result.to_state()
        for ask, decision in decided:
            if decision.action == "reject":
                why = decision.value if isinstance(decision.value, str) else None
                state.reject(ask.source, rejection_message=why)
                continue
            state.approve(ask.source)
            if ask.wants == "answer":
                graph_tool.answers[ask.call_id] = values.decode(decision.value)
        return await _run(run, self.source, state, **arguments)

    def read(self, run: ReplayedRun, result: Any) -> tuple[Any, list[ApprovalRequest]]:
        return result.final_output, runs.asks(result)


async def _run(run: ReplayedRun, agent: Any, given: Any, **arguments: Any) -> Any:
    run.expected = True
    if not (run.plan and run.plan.recorded.entry.get(STREAMED)):
        return await agents.Runner.run(agent, given, **arguments)
    result = agents.Runner.run_streamed(agent, given, **arguments)
    async for _ in result.stream_events():
        pass
    return result


def restored(run: AgentRun, given: Any, arguments: dict[str, Any]) -> tuple[Any, Any, dict[str, Any]]:
    """The agent, the input and the other arguments with which a replay makes this run."""
    point, arguments = run.point, dict(arguments)
    if (session := arguments.get("session")) is not None:
        arguments["session"] = _Session.instead_of(session, run.history)
    if point is None or (point.pending and isinstance(given, agents.RunState)):
        return run.start.agent, given, arguments
    messages, reply = point.messages, point.reply
    if pending := point.pending:
        messages, reply = pending["messages"], {"output": pending["reply"]} if pending["reply"] else None
        run.answered |= pending["done"]
    if messages is None:
        return point.agent, run.start.prompt, arguments
    if reply:
        wanted = [item for item in reply["output"] if item.get("call_id") == point.only_call]
        run.kept[REPLY] = reply | {"output": wanted} if point.only_call else reply
    arguments["session"] = None  # the messages hold its history
    if point.request and "previous_response_id" in point.request:
        arguments["previous_response_id"] = point.request["previous_response_id"]
    if limit := arguments.get("max_turns"):
        arguments["max_turns"] = max(limit - point.turns, 1)
    return point.agent, messages, arguments


_SESSIONS: Slot[dict[str, _Session]] = Slot()


class _Session:
    """Stands in for the application's session, which a replay never writes."""

    def __init__(self, session_id: str, real: Any, items: list[Any] | None) -> None:
        self.session_id, self._real, self._items = session_id, real, items
        self.session_settings = getattr(real, "session_settings", None)

    @classmethod
    def instead_of(cls, real: Any, history: list[Any] | None) -> _Session:
        assert this_process.replay
        if isinstance(real, cls):
            return real
        known = this_process.replay.slots.setdefault(_SESSIONS, {})
        name = runs.session_id(real) or str(id(real))
        return known.setdefault(name, cls(name, real, history))

    async def _all(self) -> list[Any]:
        if self._items is None:
            assert this_process.replay
            detail = "The recording lacks this conversation's history."
            this_process.replay.note(
                Caveat(kind="live_read", name=f"session {self.session_id}", detail=detail)
            )
            with calls.unrecorded():
                self._items = list(await self._real.get_items())
        return self._items

    async def get_items(self, limit: int | None = None) -> list[Any]:
        items = await self._all()
        return items[max(len(items) - limit, 0) :] if limit is not None else list(items)

    async def add_items(self, items: list[Any]) -> None:
        (await self._all()).extend(items)

    async def pop_item(self) -> Any:
        items = await self._all()
        return items.pop() if items else None

    async def clear_session(self) -> None:
        self._items = []
