"""What the model calls and tool calls of every agent framework have in common."""

from __future__ import annotations

from typing import Any

from flightreel import calls, values
from flightreel.calls import chat
from flightreel.calls.call import CALL_ID, patched
from flightreel.calls.chat import new_call_id as new_call_id
from flightreel.calls.chat import read_answer as read_answer
from flightreel.core import faults
from flightreel.core.spanformat import Json, Kind
from flightreel.debugging.state import this_process
from flightreel.integrations.agent_runs.run import CONTEXT, MESSAGES, AgentRun
from flightreel.integrations.registry import end_by_signal
from flightreel.recording import LiveStep
from flightreel.values.verbatim import if_verbatim

INSTRUCTIONS, SETTINGS = "instructions", "settings"
_EDITABLE = {INSTRUCTIONS: str | None, MESSAGES: list, SETTINGS: dict}
_USAGE = "usage"


class ModelCall(calls.Call):
    """The request has `instructions`, `messages`, `tools` and `settings`, in the framework's shapes."""

    has_wire = True

    def __init__(self, run: AgentRun, name: str, provider: str, request: dict[str, Any]) -> None:
        self.run = run
        self.asked = request
        self.usage: dict[str, int] = {}
        """The tokens of the reply. A served one counts them again, so that limits are reached alike."""
        for key in ("tools", "output_schema"):
            if request.get(key):
                # The same object as last turn is not encoded again.
                request[key] = run.kept[key] = (
                    run.kept[key] if run.kept.get(key) == request[key] else request[key]
                )
        super().__init__(
            Kind.MODEL, name, self._with_edits(request), attributes=chat.attributes(name, provider)
        )
        self.earlier = run.earlier
        if run.node and run.node.answer:
            self.decided, run.node.answer = run.node.answer, None
        if (context := run.context.snapshot()) is not None:
            self.entry = {CONTEXT: context}

    def to_record(self, value: Any) -> Any:
        with faults.guard("encoding a prompt"):
            return self.run.requests.encoded(value) if value is self.request else if_verbatim(value)
        return value

    def changed(self, key: str) -> bool:
        return self.request.get(key) is not self.asked.get(key)

    def comparable(self, request: Json) -> Json:
        """On the way to the chosen step, a reply is served by its turn, however the prompt has changed."""
        return None if self.run.is_scaffolding() else chat.with_sorted_tools(request)

    def exit(self) -> dict[str, Any] | None:
        return {_USAGE: self.usage} if self.usage else None

    def repeat(self, exit: dict[str, Json]) -> None:
        self.usage = exit.get(_USAGE, {})

    def to_request(self, edit: Json) -> Any:
        if not isinstance(edit, dict):
            raise ValueError("a model's input is an object with `instructions` and `messages`")
        session, request = this_process.replay, dict(self.request)
        # What a person left as it was recorded is no edit, and must not undo today's instructions.
        chosen = session and session.target and edit is session.request.input
        shown = (
            session.target.state.input if session and session.target and chosen else values.encode(request)
        )
        for key in edit:
            if edit[key] == shown.get(key):
                continue
            if key not in _EDITABLE:
                raise ValueError(f"{key} cannot be edited; {', '.join(_EDITABLE)} can")
            if not isinstance(edit[key], _EDITABLE[key]):
                raise values.InvalidValue(key, "expected text" if key == INSTRUCTIONS else "has another type")
            request[key] = patched(request.get(key), edit[key])
        self.check(request)
        if session:
            node = self.run.node.step if self.run.node else None
            edits = [key for key in _EDITABLE if request.get(key) is not self.request.get(key)]
            self.run.prompt_edits += [(node, key, self.request.get(key), request[key]) for key in edits]
        return request

    def check(self, request: dict[str, Any]) -> None:
        """Raise ValueError if the framework could not send this edited request."""

    def _with_edits(self, request: dict[str, Any]) -> dict[str, Any]:
        """In a replay, an edit of the prompt holds for the turns that follow it."""
        node = self.run.node.step if self.run.node else None
        for where, key, old, new in self.run.prompt_edits:
            if key == MESSAGES and request[key][: len(old)] == old:
                request = request | {key: new + request[key][len(old) :]}
            elif where is node and request.get(key) == old:
                request = request | {key: new}
        return request


class ToolCall(calls.Call):
    """The request is the arguments. A tool that is handed the context is also matched on that."""

    def __init__(
        self, run: AgentRun, name: str, call_id: str, arguments: Any, *, sees_context: bool, **options: Any
    ) -> None:
        self.run, self.call_id, self.asked = run, call_id, arguments
        self._sees_context = sees_context
        state = {CONTEXT: run.context.at_turn} if sees_context and run.context.at_turn is not None else None
        super().__init__(Kind.TOOL, name, arguments, state=state, attributes={CALL_ID: call_id}, **options)
        self.earlier = run.earlier
        self.chosen = run.chosen_call == call_id

    def exit(self) -> dict[str, Any] | None:
        changes = self.run.context.changes() if self._sees_context else None
        return {CONTEXT: changes} if changes else None

    def repeat(self, exit: dict[str, Json]) -> None:
        if CONTEXT in exit:
            self.run.context.repeat(exit[CONTEXT])

    def end_by_signal(self, error: BaseException, step: LiveStep) -> bool:
        return end_by_signal(error, step)

    def to_request(self, edit: Json) -> Any:
        if not isinstance(edit, dict):
            raise ValueError("a tool's arguments are an object")
        return patched(self.request, edit)
