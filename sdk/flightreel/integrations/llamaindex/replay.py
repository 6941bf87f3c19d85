"""Finds the application's workflows, starts one as the root of a replay, and answers what it asks."""

import asyncio
from contextlib import suppress
from typing import Any

from workflows import Context, Workflow
from workflows.errors import WorkflowCancelledByUser
from workflows.events import StartEvent, WorkflowIdleEvent

from flightreel import values
from flightreel.core import code_origin
from flightreel.core.errors import Refused
from flightreel.core.signatures import signature_of
from flightreel.core.spanformat import Json, Kind, Status
from flightreel.debugging.drive import adrive
from flightreel.debugging.state import this_process
from flightreel.integrations.agent_runs.shape import alive
from flightreel.integrations.from_top.graph import FromTopGraph
from flightreel.integrations.llamaindex import events, hooks, steps
from flightreel.integrations.llamaindex.steps import ANSWER, Run
from flightreel.replay.session import Session
from flightreel.schema.replays import Caveat, Decision, Question
from flightreel.schema.runs import StepDetail
from flightreel.values.names import find_class
from flightreel.values.stable import stable


def adapt(candidate: object) -> "Replayable | None":
    return Replayable(candidate) if isinstance(candidate, Workflow) else None


def graphs() -> list["Replayable"]:
    """One for each picture. A class stands for a workflow that is built only when it is run."""
    classes = [Workflow]
    for cls in classes:
        classes.extend(cls.__subclasses__())
    built = [each for each in alive(Workflow) if hasattr(each, "_start_event_class")]
    found: dict[Any, Replayable] = {}
    for graph in map(Replayable, [*built, *filter(_can_be_built, classes)]):
        found.setdefault(graph.step().picture(), graph)
    return list(found.values())


def _can_be_built(cls: Any) -> bool:
    if code_origin.is_framework(cls.__module__) or hooks.is_agent(cls) or _start_class(cls) is None:
        return False
    parameters = list(signature_of(cls.__init__).parameters.values())[1:]
    return all(
        each.default is not each.empty or each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
        for each in parameters
    )


def _start_class(workflow: Any) -> Any:
    accepted = (
        e for step in workflow._get_steps_from_class().values() for e in step._step_config.accepted_events
    )
    return next((each for each in accepted if issubclass(each, StartEvent)), None)


class Replayable(FromTopGraph):
    def step(self) -> Run:
        cls = _start_class(self.source)
        start = cls.model_construct()
        if not hooks.is_agent(self.source):
            vars(start).update(dict.fromkeys(cls.model_fields) | vars(start))
        return hooks.describe(self.source, start)

    async def run(self, arguments: dict[str, Any], _options: dict[str, Any]) -> None:
        session = this_process.replay
        assert session
        recorded = session.recording.detail(session.path[0]) if session.recording else None
        entry = recorded.entry if recorded else {}
        workflow = self.source() if isinstance(self.source, type) else self.source
        if steps.SAVED in entry:
            handler = workflow.run(ctx=Context.from_dict(workflow, entry[steps.SAVED], steps.Values()))
            while not (hooks.ROOT in session.slots or handler.is_done()):
                await asyncio.sleep(0)
            if not handler.is_done():  # it starts idle, and does not say so
                await _Dialogue(session, recorded, handler).go_on()
        else:
            handler = workflow.run(start_event=self._start_event(arguments, entry))
        try:
            async for event in handler.stream_events(expose_internal=True):
                if isinstance(event, WorkflowIdleEvent):
                    await _Dialogue(session, recorded, handler).go_on()
        except BaseException:
            await handler.cancel_run()
            raise
        finally:
            with suppress(WorkflowCancelledByUser):
                await handler

    def _start_event(self, arguments: dict[str, Any], entry: dict[str, Json]) -> Any:
        cls = find_class(entry[steps.START_EVENT]) if entry else _start_class(self.source)
        if cls is None:
            raise Refused(f"The start event's class, {entry[steps.START_EVENT]}, was not found.")
        if cls.__name__ in arguments:
            return events.build(cls, arguments[cls.__name__])
        from flightreel.integrations.llamaindex.agents import start_event

        return start_event(arguments)


class _Dialogue:
    """A run that asks what it asked in the recording gets the same answers. Otherwise a person is asked."""

    def __init__(self, session: Session, recorded: StepDetail | None, handler: Any) -> None:
        self._session, self._recorded, self._handler = session, recorded, handler
        self._run, self._step = session.slots[hooks.ROOT]
        self._then: list[dict[str, Json]] = recorded.exit.get(steps.DIALOGUE, []) if recorded else []

    async def go_on(self) -> None:
        run, recorded = self._run, self._recorded
        now = values.encode(run.ending().get(steps.DIALOGUE, []))
        window = self._session.recording.window if self._session.recording else None
        is_same = recorded and stable(now, window, ()) == stable(self._then[: len(now)], window, ())
        offer = self._then[len(now)].get(ANSWER) if len(now) < len(self._then) else None
        if is_same and offer:
            detail = "It asked what it asked in the recording, and was given the recorded answer."
            self._session.note(Caveat(kind="answer_reused", name=run.name, detail=detail))
            self._send(values.decode(offer))
        elif run.unanswered() is None or (
            is_same and recorded and recorded.status in (Status.OK, Status.FAILED)
        ):
            return  # it is about to go on, or to time out as it did
        elif is_same and not self._session.attended:
            await self._handler.cancel_run()
        else:
            self._send(await adrive(self._ask(values.decode(offer))))

    def _send(self, answer: Any) -> None:
        self._run.note(answer, ANSWER)
        self._handler.ctx.send_event(answer)

    def _ask(self, offer: Any) -> Any:
        run, step = self._run, self._step
        question = Question(
            run_id=step.run_id,
            step_id=step.id,
            reason="interrupt",
            name=run.name,
            kind=Kind.GRAPH,
            value=values.encode(events.shown(run.unanswered())),
            recorded_output=values.encode(events.shown(offer)),
            detail="The workflow waits for an answer.",
        )

        def read(decision: Decision) -> Any:
            cls, required = run.expects()
            value = None if decision.value == question.value else values.decode(decision.value)
            if decision.action == "reject":
                raise ValueError("a workflow cannot be denied its answer: give one, or stop the replay")
            if value is None and offer:
                return offer
            if value is None:
                raise ValueError(f"give the fields of a {cls.__name__}, or its `response` as text")
            fields = value.get(cls.__name__, value) if isinstance(value, dict) else {"response": value}
            return cls(**required | fields)

        return self._session.decide(question, step, read)
