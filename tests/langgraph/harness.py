"""Records and replays in this process, with only the spans between the two."""

import secrets
from dataclasses import dataclass
from datetime import UTC, datetime

from flightreel import values
from flightreel.core import spanformat
from flightreel.engine.app import App
from flightreel.engine.execute import execute
from flightreel.integrations import registry, replayers
from flightreel.recording import replaying
from flightreel.schema import payloads
from flightreel.schema.recorded_run import RecordedRun, RecordingIndex
from flightreel.schema.replays import Decision, Job, Outcome, ReplayRequest
from flightreel.schema.runs import Run

registry.install_for_replay()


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

    @property
    def tree(self):
        """Each step's path from the root, with its status unless that is ok."""
        paths = {}
        for step in self.steps:
            paths[step.id] = f"{paths[step.parent_id]}/{step.name}" if step.parent_id else step.name
        return sorted(paths[s.id] + ("" if s.status == "ok" else f" {s.status}") for s in self.steps)


def record(action, raises=()):
    """Everything that `action` does becomes one run."""
    spans, result, error = [], None, None
    with replaying(secrets.token_hex(16), attributes={}, service=None, sink=spans):
        try:
            result = action()
        except raises as raised:
            error = raised
    return Recorded(payloads.read_steps(spans), result, error)


def recording_of(*runs):
    """The first run, with the others as those that resume it."""
    details = {step.id: step for run in runs for step in run.steps}
    first, *later = (RecordingIndex(run=_summary(run.steps), steps=run.steps) for run in runs)
    first.continuations = later
    return RecordedRun(first, lambda _, ids: [details[step_id] for step_id in ids])


def _summary(steps):
    counts = dict.fromkeys(("step_count", "failed_steps", "prompt_tokens", "completion_tokens"), 0)
    root, now = steps[0], datetime.now(UTC)
    return Run(id=root.run_id, name=root.name, status=root.status, started_at=now, duration_ms=0, **counts)


class ScriptedDesk:
    """Gives its decisions in order: each an action, or an action and a value."""

    def __init__(self, *decisions):
        self.decisions, self.questions = list(decisions), []

    def ask(self, question):
        self.questions.append(question)
        decision = self.decisions.pop(0)
        action, value = (decision, None) if isinstance(decision, str) else decision
        return Decision(action=action, value=value, decided_by="ann")

    @property
    def asked(self):
        return [(each.reason, each.when, each.name) for each in self.questions]


@dataclass
class Replayed(Recorded):
    outcome: Outcome = None

    @property
    def state(self):
        assert self.outcome.status == "ok", self.outcome.error
        return values.decode(self.outcome.output)

    @property
    def refusal(self):
        assert self.outcome.status == "refused", self.outcome
        return self.outcome.error

    def nodes(self, origin):
        return sorted(s.name for s in self.steps if s.kind is spanformat.Kind.NODE and s.origin == origin)

    def caveats(self, kind):
        return [caveat for caveat in self.outcome.caveats if caveat.kind == kind]


def replay(graph, runs, step, *, desk=None, offline=False, **request):
    """`runs` is a recorded run, or a list of it and those that resume it."""
    recording = recording_of(*runs) if isinstance(runs, list) else recording_of(runs)
    chosen = recording.find(step)
    return _execute(graph, recording, desk, offline, run_id=recording.run.id, step_id=chosen.id, **request)


def start(graph, node, input, *, desk=None, **request):
    return _execute(graph, None, desk, False, graph_id="any", node=node, input=input, **request)


def _execute(graph, recording, desk, offline, **request):
    adapted, spans = replayers.adapt(graph), []
    job = Job(
        id="job", run_id=secrets.token_hex(16), request=ReplayRequest(**request), graph=adapted.describe()
    )
    outcome = execute(job, App("app", [adapted], []), recording, desk, offline=offline, sink=spans)
    return Replayed(payloads.read_steps(spans), outcome=outcome)


def thread():
    return {"configurable": {"thread_id": secrets.token_hex(4)}}
