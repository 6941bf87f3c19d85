"""In a replay, the application's own interrupts are pauses, answered like any other."""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from langgraph.errors import GraphInterrupt
from langgraph.pregel._algo import LazyAtomicCounter

from flightreel import values
from flightreel.core import spanformat
from flightreel.core.errors import ReplayStopped
from flightreel.core.spanformat import Json, Kind, Status
from flightreel.debugging.drive import Waits
from flightreel.integrations.langgraph import edits, names, snapshot
from flightreel.integrations.langgraph.invocation import asked
from flightreel.integrations.langgraph.task import NOTHING, TaskRun
from flightreel.recording import LiveStep
from flightreel.replay import ids
from flightreel.schema.replays import Caveat, Decision, Question, When
from flightreel.schema.runs import Step, StepDetail
from flightreel.values.diff import same

if TYPE_CHECKING:
    from flightreel.integrations.langgraph.restore import Restoration


class Interrupts:
    def __init__(self, restoration: Restoration) -> None:
        self._restoration = restoration
        self._session, self._plan = restoration.session, restoration.plan
        self._ours = False
        """False in a graph whose caller is the application's code, which handles them itself."""
        self._static: dict[When, Any] = {}

    def take_over(self) -> None:
        restoration = self._restoration
        loop, outer = restoration.invocation.loop, restoration.outer
        self._ours = restoration.is_root or bool(loop.is_nested and outer and outer.interrupts._ours)
        if self._ours:
            self._static = {"before": loop.interrupt_before, "after": loop.interrupt_after}
            loop.interrupt_before = loop.interrupt_after = ()

    def are_pauses(self, interrupt: GraphInterrupt) -> bool:
        return self._ours and bool(interrupt.args[0])

    def repeat_answers(self, run: TaskRun, recorded: StepDetail) -> None:
        """A resumed node begins with the answers that it had."""
        answers = snapshot.decoded(_answers(recorded))
        if answers and self._plan.new_answer is not None:
            new = self._plan.new_answer
            by_id = isinstance(new, dict) and len(new) == 1 and len(str(next(iter(new)))) == 32
            answers[-1] = next(iter(new.values())) if by_id else new
        run.scratchpad.resume[:] = answers

    def answer(
        self,
        run: TaskRun,
        step: LiveStep,
        pause: GraphInterrupt,
        paused: Step | None,
        resumed: Step | None,
    ) -> Waits[None]:
        """Get the answer, and leave the node ready to start again."""
        payload = values.encode(asked(pause))
        given = _answers(self._plan.detail(resumed)) if resumed else []
        known = len(given) > len(run.scratchpad.resume)
        offered = given[len(run.scratchpad.resume)] if known else None
        then = self._plan.detail(paused).state.output if paused and known else None
        question = self._question(run, step, "before", payload, recorded_input=then, recorded_output=offered)

        def decide(decision: Decision) -> None:
            reuses = decision.value is None and decision.action != "answer"
            run.scratchpad.resume.append(values.decode(offered if reuses else decision.value))
            if reuses and paused and resumed and not run.is_call:
                self._carry_over(run, self._state(paused), self._state(resumed))

        if known and not self._session.attended and self._plan.alike(then, payload):
            self._note(run, "It asked what it asked in the recording, and was given the recorded answer.")
            decide(Decision(action="continue"))
        else:
            yield from self._ask(run, question, decide)
        _rewind(run)

    def static(
        self,
        run: TaskRun,
        when: When,
        value: Any,
        step: LiveStep,
        decide: Callable[[Decision], None],
        recorded: Step | None,
    ) -> Waits[None]:
        """Pause where the graph has `interrupt_before` or `interrupt_after`."""
        wanted = self._static.get(when, ())
        if run.is_call or not (wanted == "*" or run.task.name in wanted):
            return
        if when == "after" and self._session.request.scope == "node":
            return
        runs = self._around_pause(when, recorded)
        if runs and not self._session.attended:
            self._note(run, f"The recorded run was resumed {when} it, so the replay went on.")
            stopped, went_on = map(self._plan.detail, runs)
            self._restoration.carried = _changes(
                stopped.exit.get(spanformat.EXIT_STATE), self._began_with(went_on)
            )
            if when == "before":
                self.apply_carried(run)
            return
        offered = self._plan.detail(recorded).state.input if recorded and when == "before" else None
        detail = f"The graph has interrupt_{when} on {run.task.name}."
        question = self._question(
            run, step, when, values.encode(value), recorded_input=offered, detail=detail, static=True
        )
        yield from self._ask(run, question, decide)

    def _around_pause(self, when: When, node: Step | None) -> tuple[Step, Step] | None:
        """The recorded invocation that stopped at this node, and the one that resumed it."""
        history, graph = self._plan.history, self._restoration.recorded
        if history is None or graph is None or node is None:
            return None
        attempts = history.attempts(graph)
        for stopped, went_on in pairwise(attempts):
            if node.parent_id == (went_on if when == "before" else stopped).id:
                return stopped, went_on
        return None

    def _began_with(self, graph: StepDetail) -> dict[str, Json] | None:
        assert self._session.recording
        nodes = [step for step in self._session.recording.children(graph) if step.kind is Kind.NODE]
        return self._state(nodes[0]) if nodes else graph.entry.get(spanformat.ENTRY_STATE)

    def _state(self, node: Step) -> dict[str, Json] | None:
        detail = self._plan.detail(node)
        return None if names.WITHHELD in detail.entry else snapshot.state_json(detail)

    def _carry_over(self, run: TaskRun, before: Any, after: Any) -> None:
        self._restoration.carried = _changes(before, after)
        self.apply_carried(run)

    def apply_carried(self, run: TaskRun) -> None:
        """Repeat what a person changed during the recorded pause, where the replay has not changed it too."""
        carried, self._restoration.carried = self._restoration.carried, {}
        invocation = run.invocation
        now = invocation.layout.read_state(invocation.loop.channels)
        changes = {
            name: snapshot.decoded(ids.translate(new, old, values.encode(now.get(name))), name)
            for name, (old, new) in carried.items()
            if name in invocation.layout.state_names and self._plan.alike(old, values.encode(now.get(name)))
        }
        if changes:
            edits.set_state(run, changes)

    def _question(self, run: TaskRun, step: LiveStep, when: When, value: Json, **more: Any) -> Question:
        return Question(
            run_id=step.run_id,
            step_id=step.id,
            reason="interrupt",
            name=run.task.name,
            kind=Kind.NODE,
            when=when,
            value=value,
            **more,
        )

    def _ask(self, run: TaskRun, question: Question, decide: Callable[[Decision], None]) -> Waits[None]:
        def apply(decision: Decision) -> None:
            if decision.action == "reject":
                self._session.stop(ReplayStopped(f"The interrupt at {question.name} was rejected."))
            decide(decision)

        return self._session.decide(question, run.invocation.step, apply)

    def _note(self, run: TaskRun, detail: str) -> None:
        self._session.note(Caveat(kind="answer_reused", name=run.task.name, detail=detail))


def _answers(node: StepDetail) -> list[Json]:
    """Its exit knows which it used. A node that never ended has only those that it was offered."""
    ended = node.status not in (Status.RUNNING, Status.UNFINISHED) and names.WITHHELD not in node.exit
    return list((node.exit if ended else node.entry).get(names.ANSWERS, []))


def _changes(before: dict[str, Json] | None, after: dict[str, Json] | None) -> dict[str, tuple[Json, Json]]:
    if before is None or after is None:
        return {}
    return {name: (before.get(name), new) for name, new in after.items() if not same(before.get(name), new)}


def _rewind(run: TaskRun) -> None:
    """As on a resume, its `@task` calls and inner graphs then find what they had finished."""
    for counter in ("call_counter", "interrupt_counter", "subgraph_counter"):
        object.__setattr__(run.scratchpad, counter, LazyAtomicCounter())
    run.task.config[names.CONF][names.RESUMING] = True
    run.output = NOTHING
