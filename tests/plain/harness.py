"""Records and replays within the test's own process, with only spans between the two."""

import asyncio
import inspect
import secrets
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

from flightreel.comparison import compare
from flightreel.engine.app import App
from flightreel.engine.execute import execute
from flightreel.integrations import registry, replayers
from flightreel.recording import replaying
from flightreel.schema.payloads import read_steps
from flightreel.schema.recorded_run import RecordedRun
from flightreel.schema.replays import Job, Outcome, ReplayRequest
from flightreel.schema.runs import Run


def recording_of(steps, **fields):
    summary = {
        "id": steps[0].run_id,
        "name": steps[0].name,
        "status": steps[0].status,
        "started_at": datetime.now(UTC),
        **dict.fromkeys(
            ("duration_ms", "step_count", "failed_steps", "prompt_tokens", "completion_tokens"), 0
        ),
    }
    return RecordedRun.of(Run(**summary | fields), steps)


def record(fn, *args, **kwargs):
    registry.install()
    spans = []
    with replaying(secrets.token_hex(16), attributes={}, service=None, sink=spans), suppress(Exception):
        result = fn(*args, **kwargs)
        if inspect.iscoroutine(result):
            asyncio.run(result)
    return recording_of(read_steps(spans))


class Desk:
    def __init__(self, *decisions):
        self.decisions, self.questions = list(decisions), []

    def ask(self, question):
        self.questions.append(question)
        return self.decisions.pop(0)


@dataclass
class Result:
    outcome: Outcome
    request: ReplayRequest
    original: RecordedRun | None
    run: RecordedRun | None

    @property
    def output(self):
        assert self.outcome.status == "ok", self.outcome.error
        return self.outcome.output

    @property
    def refusal(self):
        assert self.outcome.status == "refused", self.outcome
        return self.outcome.error

    @property
    def origins(self):
        return [f"{step.name}:{step.origin}" for step in self.run.steps[1:]]

    @property
    def comparison(self):
        return compare(self.original, self.run, self.request, self.outcome.caveats)


def replay(graph, original, start=None, desk=None, **options):
    """With no `original`, a mock start at the node `start`."""
    registry.install()
    adapted = replayers.adapt(graph)
    where = {"run_id": original.run.id, "step_id": original.find(start).id} if original else {"node": start}
    request = ReplayRequest(**where, **options)
    job = Job(id="replay", run_id=secrets.token_hex(16), request=request, graph=adapted.describe())
    spans = []
    outcome = execute(job, App("test", [adapted], []), original, desk, sink=spans)
    steps = read_steps(spans)
    run = recording_of(steps, replay_of=original and original.run.id) if steps else None
    return Result(outcome, request, original, run)
