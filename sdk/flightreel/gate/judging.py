"""Replays one recorded run in a worker, and says what that showed."""

import hashlib
import os
import secrets
import sys
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NoReturn

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from flightreel.calls.active import ENTRY_CODE
from flightreel.calls.rules import NO_LIVE_MODELS
from flightreel.comparison import Comparison, compare, conduct, findings
from flightreel.core import settings, spanformat
from flightreel.core.errors import ReplayStopped
from flightreel.core.spanformat import Kind, Origin
from flightreel.debugging.state import this_process
from flightreel.engine.app import App
from flightreel.engine.local import replay_here
from flightreel.fence import closing
from flightreel.gate.lines import Watch
from flightreel.gate.messages import Baseline, Result, Setup, Task
from flightreel.recording.batch import set_attributes
from flightreel.recording.recorder import resource_of
from flightreel.replay.session import Session
from flightreel.runner.watchdog import Watchdog
from flightreel.schema.batches import Difference, EndedReplay, Finding
from flightreel.schema.import_time import imported_at
from flightreel.schema.recorded_run import RecordedRun, WholeRecording
from flightreel.schema.replays import Caveat, Decision, FileChange, Outcome, Question, ReplayRequest
from flightreel.values.fingerprint import code_differs

_CHANGED = Caveat(kind="code_changed", name="base", detail="The base reproduces this run.")
_HARMLESS = {"stubs": {}, "live_models": False, "allow": []}


@dataclass
class _Attempt:
    original: RecordedRun
    request: ReplayRequest
    outcome: Outcome
    replay: RecordedRun | None
    spans: list[Any]
    worn: bool

    @cached_property
    def comparison(self) -> Comparison | None:
        if not (self.replay and findings.can_be_judged(self.outcome)):
            return None
        return compare(self.original, self.replay, self.request, self.outcome.caveats)

    @property
    def reproduces(self) -> bool:
        """A value that cannot be compared is no obstacle: today's code may differ elsewhere."""
        found = self.comparison
        return bool(
            found and (found.verdict == "reproduced" or (found.doubt and found.doubt.kind == "not_compared"))
        )

    @property
    def ending(self) -> str:
        rows = [row for row in self.comparison.rows if row.differs] if self.comparison else []
        facts = [
            (row.label, row.state, row.input_changes, row.output_changes, row.replay_error) for row in rows
        ]
        return hashlib.sha256(ascii((self.outcome.status, facts)).encode()).hexdigest()


class Replayer:
    def __init__(self, setup: Setup, app: App, checks: findings.Checks | None) -> None:
        self._setup, self._app, self._checks = setup, app, checks
        self._watch = Watch(setup.watched)

    def needs_its_own_import(self, task: Task) -> bool:
        """Importing is slow, so it is left out where the run replays as recorded anyway."""
        if not this_process.import_read_clock:
            return False
        original, request = self._read(task)
        if self._setup.first and _imported_at(original) == _imported_at(recording_in(self._setup.first)):
            return False
        probe = self._replay(original, request.model_copy(update=_HARMLESS), models=False)
        return probe.worn or not probe.reproduces

    def on_base(self, task: Task) -> Baseline:
        original, request = self._read(task)
        unedited = request.model_copy(update={"stubs": {}, "live_models": False})
        attempt = self._replay(original, unedited, models=False)
        obstacle = None if attempt.reproduces else _obstacle(attempt)
        if request.stubs and not (obstacle or attempt.worn):  # what a stub does is no doing of the change
            attempt = self._replay(
                original, unedited.model_copy(update={"stubs": request.stubs}), models=False
            )
        return Baseline(obstacle, attempt.ending, attempt.outcome.files, attempt.worn)

    def today(self, task: Task) -> Result:
        original, request = self._read(task)
        baseline = task.baseline
        apart = bool(baseline and baseline.obstacle)
        if apart:  # it can show little, so it must cost nothing
            request = request.model_copy(update=_HARMLESS)
        self._watch.forget(task.reached)
        with self._watch.watching() as lines:
            attempt = self._replay(original, request, models=not apart)
        outcome, replay = attempt.outcome, attempt.replay
        if baseline and not apart and self._setup.has_changes:
            outcome.caveats.append(_CHANGED)
        finding = self._finding(attempt, baseline)
        keeps, tokens = self._setup.keeps, conduct.live_tokens(replay) if replay else 0
        kept = (
            replay if keeps == "all" or (keeps == "different" and (tokens or _is_notable(finding))) else None
        )
        if not kept:
            outcome = Outcome(status=outcome.status, error=outcome.error, unfenced=outcome.unfenced)
        ended = EndedReplay(
            id=(replay and replay.run.replay_id) or secrets.token_hex(16),
            run_id=kept.run.id if kept else None,
            request=request,
            outcome=outcome,
            tokens=tokens,
            finding=finding,
        )
        result = Result(ended, _as_request(attempt, kept) if kept else b"", worn=attempt.worn)
        if replay and not apart:
            result.lines = lines
            result.steps = {
                (step.kind, step.name) for step in replay.steps if step.origin is not Origin.RECORDED
            }
            result.changes = [] if baseline else _changes(attempt, replay)
        return result

    def _finding(self, attempt: _Attempt, baseline: Baseline | None) -> Finding:
        if baseline and baseline.obstacle:
            also = "" if attempt.ending == baseline.ending else ". Today's code ends otherwise again"
            title = f"On the base, {baseline.obstacle.title}{also}"
            return Finding(
                verdict="set_apart", difference=baseline.obstacle.model_copy(update={"title": title})
            )
        outcome, request = attempt.outcome, attempt.request
        if not (attempt.replay and attempt.comparison):
            return _cannot_replay(outcome) if baseline else Finding()
        batch = self._setup.request
        found = findings.find(
            batch, request, attempt.original, attempt.replay, outcome, self._checks, attempt.comparison
        )
        if baseline and attempt.ending == baseline.ending:
            if found.difference:
                return Finding(verdict="unchanged", right=True, path=found.path, tools=found.tools)
            found.difference = _file_difference(baseline.files, outcome.files)
            if found.difference and found.verdict == "unchanged":
                found.verdict = "changed"
        return found

    def _read(self, task: Task) -> tuple[RecordedRun, ReplayRequest]:
        original = recording_in(task.recording)
        batch = self._setup.request
        if batch.repeat:
            return original, batch.repeated()
        named = [(step.id, step.kind, step.status) for step in original.steps if step.name == batch.node]
        step_id, is_tool = conduct.visit_to_try(named) or (original.root.id, False)
        return original, batch.replay_of(original.run.id, step_id, tool=is_tool)

    def _replay(self, original: RecordedRun, request: ReplayRequest, *, models: bool) -> _Attempt:
        spans: list[Any] = []
        watchdog = Watchdog(_Nobody(), request.time_limit, _give_up)

        def started(session: Session) -> None:
            session.slots[NO_LIVE_MODELS] = not models
            watchdog.started(session)

        try:
            with watchdog:
                outcome, replay = replay_here(
                    request, self._app, original, None, on_start=started, sink=spans
                )
        except ReplayStopped as stop:
            outcome, replay = Outcome(status=stop.ending, error=stop.cause, advice=stop.advice), None
        outcome.error = outcome.error and outcome.error.encode(errors="backslashreplace").decode()
        return _Attempt(original, request, outcome, replay, spans, watchdog.stopped or closing.has_refused())


def recording_in(json: bytes) -> RecordedRun:
    return WholeRecording.model_validate_json(json).recorded()


def _imported_at(recording: RecordedRun) -> int:
    return imported_at(recording.detail(recording.root))


def _cannot_replay(outcome: Outcome) -> Finding:
    """Of a run that the base does replay."""
    title = f"Today's code cannot replay it: {outcome.status}"
    return Finding(verdict="newly_failing", difference=Difference(title=title, error=outcome.error))


def _is_notable(finding: Finding) -> bool:
    return finding.verdict != "set_apart" and bool(finding.difference or finding.doubt or not finding.verdict)


def _obstacle(attempt: _Attempt) -> Difference:
    found, outcome = attempt.comparison, attempt.outcome
    if found and (difference := findings.difference(found, outcome)):
        # What would let a held call through is advice for today's code.
        held_model = any(row.kind is Kind.MODEL and row.replay and row.replay.held for row in found.rows)
        return difference.model_copy(update={"error": None, "advice": None}) if held_model else difference
    return Difference(
        title=f"the replay ends {outcome.status}", error=outcome.error or (found and found.summary) or None
    )


def _file_difference(before: list[FileChange], after: list[FileChange]) -> Difference | None:
    """No recording holds what a run wrote, so only the base can say."""
    old, new = (
        {each.path: f"{each.change}: {each.content or each.size or ''}" for each in side}
        for side in (before, after)
    )
    examples = [
        findings.example(path, old.get(path), new.get(path))
        for path in old | new
        if old.get(path) != new.get(path)
    ]
    return Difference(title="It writes other files", examples=examples[:4]) if examples else None


def _changes(attempt: _Attempt, replay: RecordedRun) -> list[tuple[str, str, str]]:
    found = attempt.comparison
    changes = [("node", each.node, str(each.kind)) for each in found.code_changes] if found else []
    for row in found.rows if found else ():
        if row.kind is Kind.TOOL and row.original and row.replay:
            sides = attempt.original.detail(row.original), replay.detail(row.replay)
            if code_differs(*(side.entry.get(ENTRY_CODE) for side in sides)):
                changes.append(("tool", row.name, "changed"))
    return changes


def _as_request(attempt: _Attempt, replay: RecordedRun) -> bytes:
    request = ExportTraceServiceRequest()
    group = request.resource_spans.add()
    set_attributes(
        group.resource,
        resource_of(
            attempt.original.run.service or settings.current().service,
            replay.run.code_version,
            settings.current().environment,
        ),
    )
    group.scope_spans.add(scope={"name": spanformat.SCOPE}).spans.extend(attempt.spans)
    return request.SerializeToString()


class _Nobody:
    def ask(self, question: Question) -> Decision:
        return Decision(action="stop")


def _give_up(reason: ReplayStopped) -> NoReturn:
    print(f"{reason} The code did not stop, so its process ends.", file=sys.stderr, flush=True)
    os._exit(1)
