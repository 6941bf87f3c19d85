"""Turns the point at which a replay takes up a conversation into the arguments of a run."""

from __future__ import annotations

from typing import Any

import agents

from flightreel import calls
from flightreel.core.slots import Slot
from flightreel.debugging.state import this_process
from flightreel.integrations.agent_runs.run import AgentRun
from flightreel.integrations.openai_agents.items import session_id
from flightreel.integrations.openai_agents.models import REPLY
from flightreel.schema.replays import Caveat


def restored(run: AgentRun, given: Any, arguments: dict[str, Any]) -> tuple[Any, Any, dict[str, Any]]:
    """The agent, the input and the other arguments with which a replay makes this run."""
    point, arguments = run.point, dict(arguments)
    if (session := arguments.get("session")) is not None:
        arguments["session"] = PrivateSession.instead_of(session, run.history)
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


_SESSIONS: Slot[dict[str, PrivateSession]] = Slot()


class PrivateSession:
    """Stands in for the application's session, which a replay never writes."""

    def __init__(self, session_id: str, real: Any, items: list[Any] | None) -> None:
        self.session_id, self._real, self._items = session_id, real, items
        self.session_settings = getattr(real, "session_settings", None)

    @classmethod
    def instead_of(cls, real: Any, history: list[Any] | None) -> PrivateSession:
        assert this_process.replay
        if isinstance(real, cls):
            return real
        known = this_process.replay.slots.setdefault(_SESSIONS, {})
        name = session_id(real) or str(id(real))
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
