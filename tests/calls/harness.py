"""Records a graph and replays it in this process, with a script in place of a person."""

import asyncio
import inspect
import uuid
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, TypedDict

from langgraph.graph import START, StateGraph

from flightreel import values
from flightreel.engine import execute
from flightreel.engine.app import App
from flightreel.integrations import replayers
from flightreel.recording import replaying
from flightreel.schema.payloads import read_steps
from flightreel.schema.recorded_run import RecordedRun
from flightreel.schema.replays import Decision, Job, Outcome, ReplayRequest
from flightreel.schema.runs import GraphInfo, Run


class State(TypedDict, total=False):
    given: Any
    got: Any


def graph_of(work):
    """One node, `work`, which is given the state's `given` and whose result becomes `got`."""

    def node(state):
        return {"got": work(state.get("given"))}

    async def async_node(state):
        return {"got": await work(state.get("given"))}

    builder = StateGraph(State).add_node("work", async_node if inspect.iscoroutinefunction(work) else node)
    return builder.add_edge(START, "work").compile()


class Person:
    """Gives these decisions in turn: an action, an action and a value, or a function of the question."""

    def __init__(self, *decisions):
        self.decisions = list(decisions)
        self.questions = []

    def ask(self, question):
        self.questions.append(question)
        decision = self.decisions.pop(0)
        decision = decision(question) if callable(decision) else decision
        action, value = (decision, None) if isinstance(decision, str) else decision
        return Decision(action=action, value=value, decided_by="tester")


@dataclass
class Recorded:
    steps: list

    def step(self, name, visit=1):
        return [step for step in self.steps if step.name == name][visit - 1]

    def of_kind(self, kind):
        return [step for step in self.steps if step.kind == kind]

    @property
    def calls(self):
        return [step for step in self.steps if step.kind in ("model", "tool", "http")]

    @property
    def origins(self):
        return [step.origin for step in self.calls]


@dataclass
class Replayed(Recorded):
    outcome: Outcome

    @property
    def state(self):
        assert self.outcome.status == "ok", self.outcome.error
        return values.decode(self.outcome.output)

    @property
    def got(self):
        return self.state["got"]

    def caveats(self, kind):
        return [caveat for caveat in self.outcome.caveats if caveat.kind == kind]


@dataclass
class Original(Recorded):
    graph: Any
    state: Any

    @property
    def got(self):
        return self.state["got"]

    def recording(self):
        counts = dict.fromkeys(
            ("duration_ms", "step_count", "failed_steps", "prompt_tokens", "completion_tokens"), 0
        )
        run = Run(id=self.steps[0].run_id, name="run", status="ok", started_at=datetime.now(UTC), **counts)
        return RecordedRun.of(run, self.steps)

    def replay(self, start="work", *, code=None, person=None, offline=False, then=(), **request):
        """`code` is today's graph, or the function of its one node. `then` are the resuming runs."""
        graph = self.graph if code is None else code if hasattr(code, "invoke") else graph_of(code)
        recording = self.recording()
        if then:
            index = recording.index.model_copy(
                update={"continuations": [run.recording().index for run in then]}
            )
            details = {step.id: step for run in (self, *then) for step in run.steps}
            recording = RecordedRun(index, lambda _, ids: [details[step_id] for step_id in ids])
        step_id = recording.find(start).id if isinstance(start, str) else start.id
        job = Job(
            id=uuid.uuid4().hex,
            run_id=uuid.uuid4().hex,
            request=ReplayRequest(run_id=recording.run.id, step_id=step_id, **request),
            graph=GraphInfo(name="run", module=""),
        )
        spans = []
        app = App("test", [replayers.adapt(graph)], [])
        outcome = execute.execute(job, app, recording, person, offline=offline, sink=spans)
        return Replayed(read_steps(spans), outcome)


def record(code, given=None, *, state=None, is_async=False, config=None, fails=()):
    graph = code if hasattr(code, "invoke") else graph_of(code)
    state = {"given": given} if state is None else state
    spans, final = [], None
    with replaying(uuid.uuid4().hex, attributes={}, service=None, sink=spans):
        try:
            if is_async or inspect.iscoroutinefunction(code):
                final = asyncio.run(graph.ainvoke(state, config))
            else:
                final = graph.invoke(state, config)
        except fails as error:
            final = error
    return Original(read_steps(spans), graph, final)
