"""A run and its nodes, as steps."""

import json
from typing import Any

from google.adk.agents import BaseAgent
from google.adk.events import Event, EventActions
from google.adk.workflow import FunctionNode
from google.genai import types

from flightreel import values
from flightreel.core import spanformat
from flightreel.core.spanformat import Kind
from flightreel.debugging.state import this_process
from flightreel.integrations import from_top
from flightreel.integrations.adk import INTEGRATION, sessions
from flightreel.integrations.adk.picture import picture
from flightreel.integrations.adk.sessions import EVENTS, SESSION, STATE

MESSAGE, INPUT, STATE_DELTA = "message", "input", "state_delta"
INVOCATION, RUN_CONFIG, PLUGINS = "invocation_id", "run_config", "plugins"  # on entry
LEFT_AFTER = "left_after"  # on exit: the number of final responses after which the caller stopped reading


def shown(content: Any) -> Any:
    """A message as its text, or else as its parts."""
    if not isinstance(content, types.Content):
        return content
    parts = [{name: getattr(part, name) for name in part.model_fields_set} for part in content.parts or ()]
    if len(parts) == 1 and parts[0].keys() == {"text"}:
        return parts[0]["text"]
    return {"parts": [part.model_dump(exclude_none=True) for part in content.parts or ()]}


def to_content(message: Any) -> Any:
    if isinstance(message, str):
        return types.Content(role="user", parts=[types.Part(text=message)])
    return message and types.Content.model_validate({"role": "user", **message})


def said(event: Any) -> Any:
    if event.output is not None:
        return shown(event.output)
    parts = event.content.parts or () if event.content else ()
    return "".join(part.text for part in parts if part.text and not part.thought) or None


def _is_result(event: Any) -> bool:
    return bool(event.is_final_response() and (event.content or event.output is not None or event.error_code))


class _Step(from_top.FrameworkStep):
    """A result is the list of its final events. An output is what the last of them says."""

    integration = INTEGRATION
    types = {MESSAGE: str | dict[str, Any] | None, STATE: dict[str, Any]}  # noqa: RUF012
    servable = False
    session: Any = None

    def state(self) -> dict[str, Any]:
        return {STATE: self.session.state if self.session else {}}

    def set_state(self, state: dict[str, Any]) -> None:
        if STATE in state and self.session:
            self.session.state.clear()
            self.session.state.update(state[STATE])

    def keeps(self, item: Any) -> bool:
        return _is_result(item)

    def may_stop_at(self, item: Any) -> bool:
        return bool(item and item.is_final_response())

    def to_output(self, result: Any) -> Any:
        return next((last for event in reversed(result) if (last := said(event)) is not None), None)

    def waits_for(self, result: Any) -> Any:
        asked = {
            call.id: {"name": call.name, "arguments": call.args}
            for event in result
            for call in event.get_function_calls()
            if call.id in (event.long_running_tool_ids or ())
        }
        last = result[-1] if asked else None
        is_waiting = last and (last.long_running_tool_ids or last.get_function_responses())
        return list(asked.values()) if is_waiting else None

    def failure(self, result: Any) -> Exception | None:
        last = result[-1] if result else None
        refused = last and last.error_code and not last.content
        return RuntimeError(f"{last.error_code}: {last.error_message}") if last and refused else None


class Run(_Step):
    def __init__(self, runner: Any, root: Any, session: Any, given: dict[str, Any]) -> None:
        arguments = {MESSAGE: shown(given.get("new_message"))}
        if given.get(STATE_DELTA):
            arguments[STATE_DELTA] = given[STATE_DELTA]
        super().__init__(Kind.GRAPH, "", arguments)
        self.runner, self.root, self.session, self._given = runner, root, session, given
        self.first_state: dict[str, Any] | None = None
        self._finals, self._left = 0, False

    def picture(self) -> from_top.Picture:
        return picture(self.root)

    def attributes(self) -> dict[str, Any]:
        found = {spanformat.THREAD: self._given["session_id"], spanformat.USER: self._given["user_id"]}
        parts = getattr(self._given.get("new_message"), "parts", None) or ()
        return found | ({spanformat.RESUMES: True} if any(part.function_response for part in parts) else {})

    def entry(self) -> dict[str, Any]:
        given, config = self._given, self._given.get(RUN_CONFIG)
        entry = {
            SESSION: dict(
                zip(sessions.KEY, (self.runner.app_name, given["user_id"], given["session_id"]), strict=True)
            ),
            EVENTS: self.session and sessions.history(self.session),
            INVOCATION: given.get(INVOCATION),
            RUN_CONFIG: config and {name: getattr(config, name) for name in config.model_fields_set},
            PLUGINS: [plugin.name for plugin in self.runner.plugin_manager.plugins] or None,
        }
        return {key: value for key, value in entry.items() if value is not None}

    def set_state(self, state: dict[str, Any]) -> None:
        super().set_state(state)
        if self.session and (private := sessions.private(self.runner.session_service)):
            private.put(self.session)

    def keeps(self, item: Any) -> bool:
        self._finals += item.is_final_response()
        return super().keeps(item)

    def may_stop_at(self, item: Any) -> bool:
        self._left = super().may_stop_at(item)
        return self._left

    def ending(self) -> dict[str, Any]:
        return {LEFT_AFTER: self._finals} if self._left else {}

    def to_output(self, result: Any) -> Any:
        answer, state = super().to_output(result), self.state()
        return {MESSAGE: answer} | state if state[STATE] else answer


class Node(_Step):
    """`context` is what a workflow gives its node. An agent that a workflow agent runs has none."""

    speaks_in_turn = True

    def __init__(self, node: Any, invocation: Any, context: Any = None, given: Any = None) -> None:
        self.node, self.invocation, self.context = node, invocation, context
        self._converses = isinstance(node, BaseAgent) and (
            context is None or getattr(node, "mode", None) in (None, "chat")
        )
        super().__init__(Kind.NODE, node.name, {} if self._converses else {INPUT: shown(given)})
        self.session, self.run = invocation.session, from_top.nearest(Run)
        if self.run and self.run.first_state is None:
            self.run.session, self.run.first_state = self.session, dict(self.session.state)
        if isinstance(around := from_top.enclosing(), Node):
            around.servable = False
        self.servable = isinstance(node, FunctionNode) and not invocation.branch
        if self._converses:
            self.output_type = dict[str, Any] | str if getattr(node, "output_schema", None) else str
        self._changed: dict[str, Any] = {}
        self._served: dict[str, Any] = {}
        self._at_turn: tuple[int, Any] = (-1, None)
        self._edited: dict[str, Any] = {}

    def state(self) -> dict[str, Any]:
        return ({MESSAGE: shown(self.invocation.user_content)} if self._converses else {}) | super().state()

    def set_state(self, state: dict[str, Any]) -> None:
        now = self.session.state
        self._edited |= {key: new for key, new in state.get(STATE, {}).items() if now.get(key) is not new}
        super().set_state(state)
        if state.get(MESSAGE) and (asked := self.invocation.user_content):
            copies = [event.content for event in self.session.events if event.content == asked][-1:]
            for content in (asked, *copies):
                content.parts = to_content(state[MESSAGE]).parts

    def state_at_turn(self, invocation: Any) -> Any:
        """What a tool is matched on. Tools race for the state itself, and so do agents side by side."""
        events, branch = self.session.events, invocation.branch
        if self._at_turn[0] != len(events):
            state = self.session.state
            if branch and self.run and self.run.first_state is not None:
                state = dict(self.run.first_state)
                for event in events:
                    ours = f"{branch}.".startswith(f"{event.branch or branch}.")
                    if ours and event.invocation_id == invocation.invocation_id:
                        state |= event.actions.state_delta
                state |= self._edited
            self._at_turn = len(events), values.Encoded(values.encode(state))
        return self._at_turn[1]

    def keeps(self, item: Any) -> bool:
        actions = item.actions
        self._changed |= actions.state_delta
        if item.content or item.long_running_tool_ids or actions.escalate or actions.transfer_to_agent:
            self.servable = False
        kept = _is_result(item) and item.author in ("", self.name)
        if kept and this_process.debugger:
            self.session.state.update(actions.state_delta)  # a breakpoint withholds it from the session
        return kept

    def to_output(self, result: Any) -> Any:
        last = super().to_output(result)
        return shown(self.context.output) if last is None and self.context and not self._converses else last

    def exit(self, result: Any) -> dict[str, Any]:
        routes = [event.actions.route for event in result if event.actions.route is not None]
        route = routes[-1] if routes else self.context.route
        return {"route": route, "changed": list(self._changed | self.context.actions.state_delta)}

    def repeat(self, exit: dict[str, Any]) -> None:
        self._served, state = exit, self.session.state
        self.context.state.update({key: state[key] for key in exit["changed"] if key in state})

    def to_result(self, output: Any, result: Any) -> Any:
        invocation = self.invocation
        *earlier, last = result or [
            Event(
                author=self.name,
                invocation_id=invocation.invocation_id,
                branch=invocation.branch,
                actions=EventActions(route=self._served.get("route")),
            )
        ]
        if not self._converses:
            last.output, self.context._output_value = output, None
        if isinstance(self.node, BaseAgent):
            text = output if isinstance(output, str) else json.dumps(output)
            last.content = types.Content(role="model", parts=[types.Part(text=text)])
            if key := getattr(self.node, "output_key", None):
                if self.context:
                    self.context.actions.state_delta.pop(key, None)
                last.actions.state_delta[key] = output
        return [*earlier, last]
