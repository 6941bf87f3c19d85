"""Agents. Of their six steps, two are nodes: an agent's turn, and the call of a tool."""

import inspect
from types import GenericAlias
from typing import Any

from llama_index.core.agent.workflow import AgentOutput, AgentWorkflow, ToolCallResult
from llama_index.core.agent.workflow.workflow_events import AgentWorkflowStartEvent
from llama_index.core.base.llms.types import ChatMessage, TextBlock, ToolCallBlock
from llama_index.core.tools import ToolSelection

from flightreel import calls, values
from flightreel.core import code_origin
from flightreel.core.spanformat import Json, Kind
from flightreel.debugging.state import this_process
from flightreel.integrations import from_top
from flightreel.integrations.agent_runs.calls import new_call_id
from flightreel.integrations.agent_runs.shape import home
from flightreel.integrations.from_top.execution import input_type
from flightreel.integrations.from_top.picture import END, START, Edge, Node, digest
from flightreel.integrations.llamaindex import events, memory, tools
from flightreel.integrations.llamaindex.steps import STORE, Run, Step
from flightreel.integrations.llamaindex.store import Store
from flightreel.recording import current_step

MESSAGE, TOOLS, MEMORY = "message", "tools", "memory"
HISTORY, BOOKS = "remembered", "books"  # on entry

_SETTINGS = {"agents", "can_handoff_to", "handoff_output_prompt"}
_PROGRESS = {
    *("scratchpad", "current_reasoning", "current_tool_calls", "num_tool_calls", "num_iterations"),
    *("max_iterations", "early_stopping_method", "formatted_input_with_state", "user_msg_str"),
}
_BOOKS = frozenset({MEMORY, *_SETTINGS, *_PROGRESS})
_Call = input_type("Call", {"name": str, "args": dict})
_Reply = input_type("Reply", {"content": str | None, "tool_calls": GenericAlias(list, _Call)})


def _compact(message: Any) -> Any:
    is_text = len(message.blocks) == 1 and isinstance(message.blocks[0], TextBlock)
    plain = is_text and not message.additional_kwargs
    return {"role": message.role.value, "content": message.blocks[0].text} if plain else message


def _messages(recorded: list[Any]) -> list[Any]:
    return [each if isinstance(each, ChatMessage) else ChatMessage(**each) for each in recorded]


class AgentRun(Run):
    keeps_memory = True
    types = {MESSAGE: str | ChatMessage | None, "chat_history": list[Any], STORE: dict}  # noqa: RUF012

    def __init__(self, workflow: Any, start: Any, store: Any = None, broker: Any = None) -> None:
        super().__init__(workflow, start, store, broker)
        self.store = Store(store, _BOOKS)
        self.agents = workflow.agents if isinstance(workflow, AgentWorkflow) else {workflow.name: workflow}
        self.has_begun = start is None
        self._remembered: list[Any] = []

    def given(self) -> dict[str, Any]:
        if not isinstance(self.start, AgentWorkflowStartEvent):
            return super().given()
        given = {key: value for key, value in self.start.items() if value is not None and key != MEMORY}
        if history := given.get("chat_history"):
            given["chat_history"] = [_compact(each) for each in history]
        return {MESSAGE: given.pop("user_msg", None), **given}

    async def read_more(self) -> None:
        if self.start is None and (kept := self.store.parts()[1].get(MEMORY)):
            with calls.unrecorded():
                self._remembered = [] if this_process.replay else await kept.aget_all()

    def entry(self) -> dict[str, Any]:
        if self.start is not None:
            return super().entry()
        books = {key: value for key, value in self.store.parts()[1].items() if key in _BOOKS - {MEMORY}}
        return super().entry() | {BOOKS: books, HISTORY: [_compact(each) for each in self._remembered]}

    def start_event(self, arguments: dict[str, Any]) -> Any:
        start, kept = self.start, self.store.parts()[1]
        if this_process.replay:
            entry = _recorded_entry()
            real = kept.get(MEMORY) or (start and start.get(MEMORY))
            kept[MEMORY] = memory.private(real, lambda: _messages(values.decode(entry.get(HISTORY, []))))
            for key, value in values.decode(entry.get(BOOKS, {})).items():
                kept.setdefault(key, value)
        elif start and (given := start.get(MEMORY)):
            memory.is_an_agents(given, self)  # now, since older releases go on with a copy
        if not isinstance(start, AgentWorkflowStartEvent):
            return super().start_event(arguments)
        return start if arguments == self.first else start_event(dict(start.items()) | arguments)

    def node(self, name: str, config: Any, given: dict[str, Any]) -> Step | None:
        if name == "run_agent_step":
            return Turn(self, name, config, given)
        if name == "call_tool":
            return ToolUse(self, TOOLS, config, given)
        step = getattr(self.workflow, name, None)
        return (
            None
            if code_origin.is_framework(getattr(step, "__module__", ""))
            else _Own(self, name, config, given)
        )

    def picture(self) -> from_top.Picture:
        workflow, is_team = self.workflow, isinstance(self.workflow, AgentWorkflow)
        nodes: list[Node] = []
        edges: list[Edge] = [(START, workflow.root_agent if is_team else workflow.name, False)]
        codes = []
        for name, agent in self.agents.items():
            model = getattr(agent.llm, "model", None)
            nodes.append(
                (name, Kind.NODE, digest(agent.system_prompt, str(model), inspect.unwrap(agent.take_step)))
            )
            edges += [(name, TOOLS, True), (TOOLS, name, is_team), (name, END, True)]
            codes += [tools.code_of(tool) for tool in agent.tools or ()]
            for tool in agent.tools or ():
                nodes.insert(0, (tool.metadata.get_name(), Kind.TOOL, None))
                edges.append((TOOLS, tool.metadata.get_name(), True))
        shape = from_top.draw([*nodes, (TOOLS, Kind.NODE, digest(*codes))], edges)
        if not is_team:
            return from_top.Picture(*home(workflow), shape)
        return from_top.Picture(type(workflow).__name__, home(self.agents[workflow.root_agent]).module, shape)

    def to_output(self, result: Any) -> Any:
        output = super().to_output(result)
        if not isinstance(output, AgentOutput):
            return output
        said = output.structured_response or output.response.content
        state = {key: value for key, value in self.store.read().items() if value and key not in _TURN_KEYS}
        return {MESSAGE: said, STORE: state} if state else said


_TURN_KEYS = ("current_agent_name", "next_agent")


def start_event(arguments: dict[str, Any]) -> Any:
    given = dict(arguments)
    given.pop(STORE, None)
    return AgentWorkflowStartEvent(**given | {"user_msg": given.pop(MESSAGE)})


def _recorded_entry() -> dict[str, Json]:
    """Of a continued run, its own. Of any other, its first turn's, which has what the memory gave."""
    step, replay = current_step(), this_process.replay
    if not (step and step.recorded and replay and replay.recording):
        return {}
    steps = [step.recorded, *(s for s in replay.recording.children(step.recorded) if s.kind is Kind.NODE)]
    return next((entry for s in steps if HISTORY in (entry := replay.recording.detail(s).entry)), {})


class _Own(Step):
    """It runs again in a replay, since the agent's books are not recorded."""

    run: AgentRun
    keeps_memory = True

    def watch(self, resources: list[Any]) -> None:
        return None


class Turn(_Own):
    """Its output is the agent's words, or `content` and `tool_calls`."""

    types = {MESSAGE: str, STORE: dict}  # noqa: RUF012
    output_type = str | _Reply

    def __init__(self, run: AgentRun, name: str, config: Any, given: dict[str, Any]) -> None:
        super().__init__(run, name, config, given)
        self.name = self.event.current_agent_name
        self._is_first, run.has_begun, run.for_tools = not run.has_begun, True, None
        asked = next((each for each in reversed(self.event.input) if each.role == "user"), None)
        self._text = (
            next((b for b in reversed(asked.blocks) if isinstance(b, TextBlock)), None) if asked else None
        )

    def shown(self) -> dict[str, Any]:
        return {}

    def state(self) -> dict[str, Any]:
        return ({MESSAGE: self._text.text} if self._text else {}) | super().state()

    def set_state(self, state: dict[str, Any]) -> None:
        super().set_state(state)
        if MESSAGE in state and self._text:
            self._text.text = state[MESSAGE]  # the memory holds the same message

    def entry(self) -> dict[str, Any]:
        if not self._is_first:
            return {}
        has_prompt = bool(self.run.agents[self.name].system_prompt)
        earlier = [] if self.run.first.get("chat_history") else self.event.input[has_prompt:-1]
        return {HISTORY: [_compact(each) for each in earlier]}

    def to_output(self, result: Any) -> Any:
        if not isinstance(result, AgentOutput):
            return events.shown(result)
        wanted = [{"name": call.tool_name, "args": call.tool_kwargs} for call in result.tool_calls]
        said = result.response.content or ""
        return {"content": said, "tool_calls": wanted} if wanted else said

    def to_result(self, output: Any, result: Any) -> Any:
        reply: Any = {"content": output} if isinstance(output, str) else output
        wanted = [
            ToolSelection(tool_id=new_call_id(), tool_name=call["name"], tool_kwargs=call.get("args", {}))
            for call in reply.get("tool_calls", ())
        ]
        blocks = [
            ToolCallBlock(tool_call_id=c.tool_id, tool_name=c.tool_name, tool_kwargs=c.tool_kwargs)
            for c in wanted
        ]
        message = ChatMessage(role="assistant", blocks=[TextBlock(text=reply.get("content") or ""), *blocks])
        if key := getattr(self.run.agents[self.name], "scratchpad_key", None):
            kept = self.store.parts()[1]
            kept[key] = [*kept.get(key, [])[: -1 if result else None], message]
        return AgentOutput(response=message, tool_calls=wanted, current_agent_name=self.name)


class ToolUse(_Own):
    """Its output is the text that the model is given."""

    types = {"name": str, "arguments": dict, STORE: dict}  # noqa: RUF012
    output_type = str

    def shown(self) -> dict[str, Any]:
        return {"name": self.event.tool_name, "arguments": self.event.tool_kwargs}

    def keywords(self, arguments: dict[str, Any]) -> dict[str, Any]:
        self.event.tool_name, self.event.tool_kwargs = arguments["name"], arguments["arguments"]
        return self._given

    def to_output(self, result: Any) -> Any:
        return result.tool_output.content if isinstance(result, ToolCallResult) else events.shown(result)

    def to_result(self, output: Any, result: Any) -> Any:
        call = self.event
        return ToolCallResult(
            tool_name=call.tool_name,
            tool_kwargs=call.tool_kwargs,
            tool_id=call.tool_id,
            tool_output=tools.tool_output(call.tool_name, call.tool_kwargs, output),
            return_direct=bool(result and result.return_direct),
        )
