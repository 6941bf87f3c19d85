"""One run of an agent, from its prompt to its output."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from flightreel import values
from flightreel.calls.call import CALL_ID
from flightreel.core import faults, spanformat
from flightreel.core.slots import Slot
from flightreel.core.spanformat import Json, Kind
from flightreel.debugging.drive import Waits, adrive, drive
from flightreel.debugging.state import this_process
from flightreel.integrations.agent_runs import shape
from flightreel.integrations.agent_runs.context import Context
from flightreel.integrations.agent_runs.encoding import Requests
from flightreel.integrations.agent_runs.pausable_node import AGENT, PausableNode
from flightreel.integrations.registry import end_by_signal
from flightreel.recording import LiveStep, current_step, start_step
from flightreel.values.verbatim import if_verbatim

if TYPE_CHECKING:
    from flightreel.integrations.agent_runs.restore import ResumePoint

PROMPT, CONTEXT, MESSAGES = "prompt", "context", "messages"  # of the input of a run or an agent
HISTORY = spanformat.ENTRY_HISTORY
OPTIONS = "options"  # on entry: the other arguments of the run
PENDING = "pending"  # on entry: the turn that a resumed run takes up
ANSWERS = "answers"  # on entry: what it was resumed with, as decisions by call id
ASKS = "asks"  # on exit: marks a tool step that only stands for a request for approval
STREAMED = "streamed"  # on entry or exit: frameworks stream in loops that do not behave quite alike
_RUN: Slot[AgentRun] = Slot()


@dataclass(slots=True)
class Start:
    """What an application starts a run with."""

    integration: str
    agent: Any
    outline: shape.Outliner
    prompt: Any
    context: Any
    entry: dict[str, Any] = field(default_factory=dict)
    attributes: dict[str, Any] = field(default_factory=dict)


@dataclass(slots=True)
class ApprovalRequest:
    """A tool call that the framework has handed back to the application."""

    call_id: str
    name: str
    arguments: Any
    wants: Literal["approval", "result", "answer"] = "approval"
    """`answer` is for an interrupt in a graph that is a tool."""
    source: Any = None
    """The framework's own object."""
    nested: bool = False
    """It belongs to an agent inside a tool, which has recorded it."""

    def shown(self) -> dict[str, Any]:
        return {"tool": self.name, "arguments": self.arguments, "wants": self.wants}


class AgentRun:
    point: ResumePoint | None = None
    """In a replay, where the conversation is taken up."""
    history: Any = None
    """In a replay, the recorded conversation before this run."""

    def __init__(self, start: Start) -> None:
        self.start = start
        self.context = Context(start.context)
        self.step: LiveStep
        self.node: PausableNode | None = None
        self.exit: dict[str, Any] = {}
        self.kept: dict[Any, Any] = {}
        """What the framework's adapters reuse from turn to turn."""
        self.requests = Requests(MESSAGES)
        self.paused: set[str] = set()
        """The calls that have a paused step."""
        self.answered: dict[str, Any] = {}
        """By call id: results that are given without running the tool, or recording it."""
        self.edited: dict[str, Json] = {}
        """By call id: the arguments that a person approved in place of the model's."""
        self.prompt_edits: list[tuple[LiveStep | None, str, Any, Any]] = []
        self.earlier: set[str] = set()
        """The recorded calls that precede the point."""
        self.chosen_call: str | None = None
        self.driven = False
        """It is a replay's root, which the replay itself ends, after any number of approvals."""
        self.expected = False
        """The next run that the framework starts is this one, so its hook has nothing to do."""
        self._agent: Any = None

    @staticmethod
    def here() -> AgentRun | None:
        """The run whose own code is running. None inside one of its tools or guardrails."""
        step = current_step()
        return step.slots.get(_RUN) if step else None

    def begin(self, marks: dict[str, Any] | None = None) -> None:
        start = self.start
        attributes = {spanformat.INTEGRATION: start.integration, **start.attributes, **(marks or {})}
        with faults.guard("describing an agent"):
            attributes |= shape.attributes(start.agent, start.outline)
        self._prompt = if_verbatim(start.prompt)
        given = self._input({PROMPT: self._prompt})
        self.step = start_step(
            Kind.GRAPH, shape.home(start.agent).name, given, entry=start.entry, attributes=attributes
        )
        self.step.slots[_RUN] = self

    def __enter__(self) -> AgentRun:
        """Make its step the current one, and fail the run if the block raises."""
        self.step.__enter__()
        return self

    def __exit__(self, kind: object, error: BaseException | None, _traceback: object) -> None:
        self.step.__exit__(kind)
        if error:
            self.fail(error)

    def enter(self, agent: Any, messages: Callable[[], Any] | None = None) -> LiveStep:
        """The node of the agent that is in charge. `messages` gives what it takes over from another."""
        return drive(self.entering(agent, messages))

    async def aenter(self, agent: Any, messages: Callable[[], Any] | None = None) -> LiveStep:
        return await adrive(self.entering(agent, messages))

    def finish(self, output: Any, *, editable: bool = False) -> Any:
        """Returns the output. Say `editable` if you hand that on, so that a person may replace it."""
        return drive(self.finishing(output, editable))

    async def afinish(self, output: Any, *, editable: bool = False) -> Any:
        return await adrive(self.finishing(output, editable))

    def entering(self, agent: Any, messages: Callable[[], Any] | None) -> Waits[LiveStep]:
        if self.node and agent is self._agent:
            return self.node.step
        start, first = self.start, self.node is None
        name = shape.home(agent).name if agent is start.agent else agent.name
        yield from self._leave({"handoff": name}, editable=False)
        point = self.point if first else None
        said = {PROMPT: self._prompt}
        if point and point.said is not None:
            said = point.said
        elif messages and not first:
            with faults.guard("reading what an agent takes over"):
                said = {MESSAGES: messages()}
        node = PausableNode(
            self.step, name, AGENT, start.integration, lambda: self._input(said), partial(self._edit, said)
        )
        # A resumed run begins with its tools, which an answer to its model would not keep from running.
        if this_process.debugger and not (first and PENDING in start.entry):
            with faults.guard("describing an agent"):
                node.takes_text = start.outline(agent).ends_with_text
        yield from node.begin(point.node if point else None)
        node.step.slots[_RUN] = self
        self.node, self._agent = node, agent
        return node.step

    def finishing(self, output: Any, editable: bool) -> Waits[Any]:
        try:
            output = yield from self._leave(output, editable)
        except BaseException as error:
            self.fail(error)
            raise
        self.step.finish(output, exit=self._exit())
        return output

    def fail(self, error: BaseException) -> None:
        try:
            if self.node:
                self.node.fail(error)
        except BaseException as stop:
            error = stop
            raise
        finally:
            exit = self._exit()
            if not end_by_signal(error, self.step):
                self.step.fail(error, exit=exit)

    def pause(self, asks: Sequence[ApprovalRequest], attributes: dict[str, Any] | None = None) -> None:
        """The framework has returned to the application, which is to get approval and resume."""
        for ask in asks:
            self.record_ask(ask)
        shown = [ask.shown() for ask in asks]
        if self.node:
            self.node.step.pause(shown)
        self.step.pause(shown, exit=self._exit(), attributes=attributes)
        if (outer := self.step.parent) and (active := outer.call) and active.call.runs_graph:
            outer.pause(shown)

    def record_ask(self, ask: ApprovalRequest) -> None:
        if ask.nested or ask.call_id in self.paused:
            self.paused.discard(ask.call_id)
            return
        step = self.tool_step(ask, self.marks_of_ask(ask))
        step.pause(ask.shown(), exit={ASKS: True})

    def tool_step(self, ask: ApprovalRequest, marks: dict[str, Any]) -> LiveStep:
        attributes = {CALL_ID: ask.call_id, "gen_ai.tool.name": ask.name, **marks}
        parent = self.node.step if self.node else self.step
        return start_step(Kind.TOOL, ask.name, ask.arguments, attributes=attributes, parent=parent)

    def marks_of_ask(self, ask: ApprovalRequest) -> dict[str, Any]:
        return {}

    def is_scaffolding(self) -> bool:
        """True in a replay, for a run that only precedes the chosen step."""
        return False

    def _leave(self, output: Any, editable: bool) -> Waits[Any]:
        if node := self.node:
            self.node = None
            node.step.slots.pop(_RUN, None)
            output = yield from node.finish(output, editable=editable)
        return output

    def _input(self, said: dict[str, Any]) -> dict[str, Any]:
        context = self.context.snapshot()
        return said if context is None else {**said, CONTEXT: context}

    def _edit(self, said: dict[str, Any], edit: Json) -> None:
        shown = values.encode(said)
        if not isinstance(edit, dict) or any(shown.get(key) != edit[key] for key in edit.keys() - {CONTEXT}):
            raise ValueError("only `context` can be changed here; stop before the model to change the prompt")
        if CONTEXT in edit:
            if self.context.value is None:
                raise ValueError("this run has no context")
            self.context.assign(edit[CONTEXT])

    def _exit(self) -> dict[str, Any] | None:
        """Also lets go of the steps, which would otherwise keep the run alive until a collection."""
        for step in (self.step, self.node and self.node.step):
            if step:
                step.slots.pop(_RUN, None)
        return self.exit or None
