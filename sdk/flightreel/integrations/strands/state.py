"""What an agent's tools and hooks can read and change: its `state`, and the `invocation_state`."""

from typing import Any

from flightreel.core.spanformat import Json
from flightreel.integrations.agent_runs.context import Context
from flightreel.values import Encoded

STATE, INVOCATION = "state", "invocation_state"
_OF_THE_LOOP = ("agent", "model", "messages", "system_prompt", "tool_config")


def own_keys(invocation: dict[str, Any] | None) -> dict[str, Any]:
    """Without what the event loop puts there."""
    return {
        key: value
        for key, value in (invocation or {}).items()
        if key not in _OF_THE_LOOP
        and not str(key).startswith("event_loop_")
        and (key != "request_state" or value)
    }


def set_invocation(invocation: dict[str, Any], new: dict[str, Any]) -> None:
    for key in own_keys(invocation).keys() - new.keys():
        del invocation[key]
    invocation.update(new)


def set_agent_state(agent: Any, new: dict[str, Any]) -> None:
    for key in agent.state.get().keys() - new.keys():
        agent.state.delete(key)
    for key, value in new.items():
        agent.state.set(key, value)


class Shared:
    """Both, key by key, so that a served tool can change what the real one changed."""

    def __init__(self, agent: Any, invocation: dict[str, Any]) -> None:
        self._agent, self._invocation = agent, invocation
        self._context = Context({})
        self._turn: object = self

    def at_turn(self) -> Encoded | None:
        """As they were when the model last answered. Tools race, so they are matched on this."""
        turn = self._agent.messages[-1] if self._agent.messages else None
        if turn is not self._turn:
            self._turn = turn
            self._read().snapshot()
        return self._context.at_turn

    def changes(self) -> dict[str, Any] | None:
        return self._read().changes()

    def repeat(self, changes: dict[str, Json]) -> None:
        self._read().repeat(changes)
        parts: dict[str, dict[str, Any]] = {STATE: {}, INVOCATION: {}}
        for name, value in self._context.value.items():
            part, _, key = name.partition(".")
            parts[part][key] = value
        set_agent_state(self._agent, parts[STATE])
        set_invocation(self._invocation, parts[INVOCATION])

    def _read(self) -> Context:
        parts = (STATE, self._agent.state.get()), (INVOCATION, own_keys(self._invocation))
        self._context.value = {f"{part}.{key}": value for part, held in parts for key, value in held.items()}
        return self._context
