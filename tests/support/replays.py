"""Records and replays in this process, with only spans between the two and a script in place of a person."""

import secrets
from dataclasses import dataclass

from flightreel import values
from flightreel.comparison import compare
from flightreel.engine.app import App
from flightreel.engine.execute import execute
from flightreel.integrations import registry, replayers
from flightreel.recording import replaying
from flightreel.schema.payloads import read_steps, run_of
from flightreel.schema.recorded_run import RecordedRun
from flightreel.schema.replays import Decision, Job, Outcome, ReplayRequest

registry.install_for_replay()


class Person:
    """Decides in turn by a `Decision`, an action, an action and a value, or a function of the question."""

    def __init__(self, *decisions):
        self.decisions, self.questions = list(decisions), []

    def ask(self, question):
        self.questions.append(question)
        decision = self.decisions.pop(0)
        decision = decision(question) if callable(decision) else decision
        if isinstance(decision, Decision):
            return decision
        action, value = (decision, None) if isinstance(decision, str) else decision
        return Decision(action=action, value=value, decided_by="ann")

    @property
    def asked(self):
        return [(each.reason, each.when, each.name) for each in self.questions]


@dataclass
class Recorded:
    steps: list
    result: object = None
    error: BaseException | None = None

    def named(self, name):
        return [step for step in self.steps if step.name == name]

    def one(self, name):
        (step,) = self.named(name)
        return step

    def step(self, name, visit=1):
        return self.named(name)[visit - 1]

    def of_kind(self, kind):
        return [step for step in self.steps if step.kind == kind]

    def nodes(self, origin):
        return sorted(step.name for step in self.of_kind("node") if step.origin == origin)

    @property
    def calls(self):
        return [step for step in self.steps if step.kind in ("model", "tool", "http")]

    @property
    def origins(self):
        return [step.origin for step in self.calls]

    @property
    def tree(self):
        """Each step's path from the root, with its status unless that is ok."""
        paths = {}
        for step in self.steps:
            paths[step.id] = f"{paths[step.parent_id]}/{step.name}" if step.parent_id else step.name
        return sorted(paths[s.id] + ("" if s.status == "ok" else f" {s.status}") for s in self.steps)

    def recording(self, *resuming):
        """As a replay reads it, with the runs that resume it."""
        later = [(run_of(run.steps), run.steps) for run in resuming]
        return RecordedRun.of(run_of(self.steps), self.steps, later)


@dataclass(kw_only=True)
class Replayed(Recorded):
    outcome: Outcome
    request: ReplayRequest
    original: RecordedRun | None

    @property
    def output(self):
        assert self.outcome.status == "ok", self.outcome.error
        return self.outcome.output

    @property
    def state(self):
        return values.decode(self.output)

    @property
    def refusal(self):
        assert self.outcome.status == "refused", self.outcome
        return self.outcome.error

    @property
    def run(self):
        return self.recording() if self.steps else None

    @property
    def comparison(self):
        return compare(self.original, self.run, self.request, self.outcome.caveats)

    def caveats(self, kind):
        return [caveat for caveat in self.outcome.caveats if caveat.kind == kind]


def record(action, raises=()):
    """Everything that `action` does becomes one run."""
    spans, result, error = [], None, None
    with replaying(secrets.token_hex(16), attributes={}, service=None, sink=spans):
        try:
            result = action()
        except raises as raised:
            error = raised
    return Recorded(read_steps(spans), result, error)


def replay(graph, original, start, person=None, *, offline=False, **options):
    """From the step `start` of a recording. With no `original`, a mock start at the node of that name."""
    where = {"run_id": original.run.id, "step_id": original.find(start).id} if original else {"node": start}
    request, adapted, spans = ReplayRequest(**where, **options), replayers.adapt(graph), []
    job = Job(
        id=secrets.token_hex(16), run_id=secrets.token_hex(16), request=request, graph=adapted.describe()
    )
    outcome = execute(job, App("test", [adapted], []), original, person, offline=offline, sink=spans)
    return Replayed(read_steps(spans), outcome=outcome, request=request, original=original)
