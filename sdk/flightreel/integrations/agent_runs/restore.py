"""Takes up a recorded conversation at the turn that holds the chosen step. Earlier turns do not run."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from flightreel import values
from flightreel.calls.call import CALL_ID
from flightreel.core import spanformat
from flightreel.core.errors import Refused, RefusedValue
from flightreel.core.slots import Slot
from flightreel.core.spanformat import Json, Kind, Origin, Status
from flightreel.debugging.drive import Waits
from flightreel.integrations.agent_runs import shape
from flightreel.integrations.agent_runs.pausable_node import AGENT, ROLE
from flightreel.integrations.agent_runs.run import (
    ASKS,
    CONTEXT,
    HISTORY,
    MESSAGES,
    PENDING,
    PROMPT,
    AgentRun,
    ApprovalRequest,
    Start,
)
from flightreel.recording import Encoded, LiveStep, current_step, start_step
from flightreel.replay.session import Session
from flightreel.schema.runs import Step, StepDetail

_DECISIONS: Slot[tuple[dict[str, Any], dict[str, Json]]] = Slot()


@dataclass(slots=True)
class ResumePoint:
    """With neither `messages` nor `pending`, the run starts from its prompt."""

    agent: Any = None
    node: Step | None = None
    """The recorded node that the first live one stands for. None if input guardrails are still to run."""
    said: dict[str, Any] | None = None
    """That node's input."""
    messages: list[Any] | None = None
    """The conversation so far, as the integration recorded it."""
    request: Json = None
    """The whole request of the turn."""
    entry: dict[str, Json] = field(default_factory=dict)
    """What the integration kept beside it."""
    reply: Any = None
    """What the model answered to it, if that too precedes the chosen step."""
    only_call: str | None = None
    """The one tool call of the reply that is wanted."""
    pending: Any = None
    """The turn that a resumed run took up."""
    turns: int = 0
    """How many model calls came before."""
    used_tools: tuple[str, ...] = ()


class Plan:
    """Where the replay of one recorded run begins."""

    def __init__(self, session: Session, recorded: StepDetail) -> None:
        assert session.recording
        self.session, self.recording, self.recorded = session, session.recording, recorded
        self.point = ResumePoint()
        given = recorded.state.input if isinstance(recorded.state.input, dict) else {}
        self.prompt: Json = given.get(PROMPT)
        self.context: Json = given.get(CONTEXT)
        self.before: list[Step] = []
        self.agent_name: str | None = None
        self.replied: StepDetail | None = None
        """The model step that gave `point.reply`."""
        children = self.recording.details(
            [s for s in self.recording.children(recorded) if s.kind is Kind.NODE]
        )
        self.agents = [step for step in children if step.attributes.get(ROLE) == AGENT]
        toward = session.toward_target(recorded)
        node = next((step for step in self.agents if toward and step.id == toward.id), None)
        if node:
            self._inside(node)
        elif session.is_target(recorded):
            self._edit(given)
        if self.point.messages is None and PENDING in recorded.entry:
            self.point.pending = values.decode(recorded.entry[PENDING])

    def _inside(self, node: StepDetail) -> None:
        session, point = self.session, self.point
        point.node, self.agent_name = node, node.name
        given = node.state.input if isinstance(node.state.input, dict) else {}
        self.before = [
            step for step in self.recording.children(self.recorded) if step.start_ns < node.start_ns
        ]
        self.context = given.get(CONTEXT)
        if session.is_target(node):
            given = self._edit(given)
        point.said = values.decode({key: json for key, json in given.items() if key != CONTEXT})
        point.messages = point.said.get(MESSAGES)
        models = [
            step
            for agent in self.agents
            for step in self.recording.children(agent)
            if step.kind is Kind.MODEL
        ]
        since = node.start_ns
        goal = session.toward_target(node)
        own = [
            step for step in models if goal and step.parent_id == node.id and step.start_ns <= goal.start_ns
        ]
        if goal and goal.kind is not Kind.MODEL:
            own = [step for step in own if step.status is Status.OK and (step.end_ns or 0) <= goal.start_ns]
        if goal and own:
            since = own[-1].start_ns
            self._at_turn(node, self.recording.detail(own[-1]), goal, own[:-1])
        point.turns = sum(step.start_ns < since and step.status is Status.OK for step in models)

    def _at_turn(self, node: Step, model: StepDetail, goal: Step, earlier: list[Step]) -> None:
        point, siblings = self.point, self.recording.children(node)
        point.request, point.entry = model.state.input, model.entry
        point.messages = values.decode(model.entry.get(HISTORY) or model.state.input[MESSAGES])
        self.context = model.entry.get(CONTEXT)
        before = [step for step in siblings if step.start_ns < model.start_ns]
        point.used_tools = tuple(step.name for step in before if step.kind is Kind.TOOL)
        # What dynamic instructions read for this turn, they are about to read again.
        last_turn = max((step.start_ns for step in earlier), default=0)
        self.before += [
            step for step in before if step.start_ns <= last_turn or step.kind not in (Kind.HTTP, Kind.DATA)
        ]
        if goal.id != model.id:
            point.reply, self.replied = values.decode(model.state.output), model
            self.before.append(model)
            if self.session.request.scope == "node" and goal.kind is Kind.TOOL:
                point.only_call = self.recording.detail(goal).attributes.get(CALL_ID)
        if point.only_call:
            self.before += [step for step in siblings if step.kind is Kind.TOOL and step.id != goal.id]
        self.session.note_lost(
            self.recorded.name, "conversation", values.stand_ins([point.messages, point.reply])
        )

    def _edit(self, given: dict[str, Json]) -> dict[str, Json]:
        given = given | checked(self.session, set(given) | {CONTEXT})
        self.prompt, self.context = given.get(PROMPT, self.prompt), given.get(CONTEXT)
        return given


def checked(session: Session, keys: set[str]) -> dict[str, Json]:
    """The request's edited or mock input."""
    edit = {} if session.request.input is None else session.request.input
    if not isinstance(edit, dict) or not edit.keys() <= keys:
        unfit = ValueError(f"It is an object with {' and '.join(sorted(keys))}.")
        session.stop(RefusedValue("The input does not fit", unfit))
    for key, kinds in (PROMPT, str | list | None), (MESSAGES, list):
        if key in edit and not isinstance(edit[key], kinds):
            unfit = values.InvalidValue(key, f"expected {'text or ' * (key == PROMPT)}a list")
            session.stop(RefusedValue("The input does not fit", unfit))
    return edit


class ReplayedRun(AgentRun):
    def __init__(self, start: Start, session: Session, plan: Plan | None = None) -> None:
        """The root's `plan` is made beforehand, since its context comes from it."""
        super().__init__(start)
        self.session = session
        session.raise_if_stopped()
        parent = current_step()
        found = session.counterpart(parent, Kind.GRAPH, shape.home(start.agent).name)
        self._recorded = recorded = session.recording.detail(found) if session.recording and found else None
        self._on_path = session.is_target(recorded) or session.encloses_target(recorded)
        self._chosen = session.is_target(recorded) or not (session.recording or parent or session.mock_path)
        self._asked: set[str] = set()
        self.plan = plan
        # A decision reaches the call through whichever agents lie between.
        self.answered, self.edited = session.slots.setdefault(_DECISIONS, ({}, {}))
        if recorded is None:
            return
        self.history = values.decode(recorded.entry.get(HISTORY, recorded.exit.get(HISTORY)))
        if plan:
            self.context.stands_for(plan.context)
        elif self._on_path:
            self.plan = plan = Plan(session, recorded)
            start.prompt = values.decode(plan.prompt)
            self.context.assign(plan.context)
        if plan:
            self._restore(plan)
        self.earlier |= {step.id for step in self._paused_steps() if ASKS in step.exit}

    def _restore(self, plan: Plan) -> None:
        self.point = point = plan.point
        members = {
            each.name: agent for agent, each in reversed(shape.team(self.start.agent, self.start.outline))
        }
        members.setdefault(plan.recorded.name, self.start.agent)
        wanted = plan.agent_name or (point.pending or {}).get("agent") or plan.recorded.name
        if wanted not in members:
            self.session.stop(
                Refused(f"No hand-off leads to the agent {wanted} any more. Replay from an earlier step.")
            )
        point.agent = members[wanted]
        self.earlier = {step.id for step in plan.before}
        for step in (*plan.before, *filter(None, [point.node])):
            self.session.claim(step)

    def begin(self, marks: dict[str, Any] | None = None) -> None:
        session = self.session
        edited = self._chosen and self._recorded is not None and session.request.input is not None
        super().begin(session.attributes(self._recorded, Origin.EXECUTED, edited=edited))
        self.step.recorded = self._recorded
        if self._chosen:
            session.begin_chosen()

    def entering(self, agent: Any, messages: Callable[[], Any] | None) -> Waits[LiveStep]:
        node = yield from super().entering(agent, messages)
        if self.plan and (model := self.plan.replied):
            # The reply that the turn goes on from is shown, which also lets this run be replayed in turn.
            self.plan.replied = None
            marks = {spanformat.MODEL: model.name} | self.session.attributes(model, Origin.RECORDED)
            entry = {key: Encoded(json) for key, json in model.entry.items()}
            step = start_step(
                Kind.MODEL, model.name, Encoded(model.state.input), entry=entry, attributes=marks, parent=node
            )
            step.finish(Encoded(model.state.output))
        return node

    def finishing(self, output: Any, editable: bool) -> Waits[Any]:
        output = yield from super().finishing(output, editable)
        if self._chosen:
            self.session.end_chosen(output)
        return output

    def fail(self, error: BaseException) -> None:
        if self.step.ended:
            return
        super().fail(self.session.stopped or error)
        if self._chosen and isinstance(error, Exception) and not self.session.stopped:
            self.session.end_chosen(error=error)

    def is_scaffolding(self) -> bool:
        return (
            self._recorded is not None and not self.session.reached and not (self.point and self.point.node)
        )

    def marks_of_ask(self, ask: ApprovalRequest) -> dict[str, Any]:
        recorded = self.paused_like(ask)
        if self.session.is_target(recorded) and not self.session.reached:
            self.chosen_call = ask.call_id
        return self.session.attributes(recorded, Origin.EXECUTED)

    def paused_like(self, ask: ApprovalRequest) -> StepDetail | None:
        """The recorded step that asked the same, under the same call id if there is one."""
        asked = values.encode(ask.shown())
        alike = [
            step for step in self._paused_steps() if step.id not in self._asked and step.state.output == asked
        ]
        same = [step for step in alike if step.attributes.get(CALL_ID) == ask.call_id]
        return next(iter(same or alike), None)

    def use_up(self, paused: Step) -> None:
        self._asked.add(paused.id)

    def _paused_steps(self) -> list[StepDetail]:
        recording = self.session.recording
        if recording is None:
            return []
        steps = recording.with_continuations()
        return recording.details([s for s in steps if s.kind is Kind.TOOL and s.status is Status.PAUSED])
