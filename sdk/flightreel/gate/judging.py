"""Replays one recorded run in a worker, and says what that showed."""

import os
import secrets
import sys
from functools import partial
from typing import Any, NoReturn

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from flightreel.calls.active import ENTRY_CODE
from flightreel.calls.rules import NO_LIVE_MODELS
from flightreel.calls.unseen_changes import REHEARSE_ALL_BUT
from flightreel.comparison import conduct, findings
from flightreel.core import settings, spanformat
from flightreel.core.errors import ReplayStopped
from flightreel.core.spanformat import Kind, Origin
from flightreel.debugging.state import this_process
from flightreel.engine.app import App
from flightreel.engine.local import replay_here
from flightreel.fence import closing
from flightreel.fence.disk import disk
from flightreel.gate.attempt import Attempt
from flightreel.gate.lines import Watch
from flightreel.gate.messages import Baseline, CannotRehearse, Result, Setup, Task
from flightreel.gate.relocation import as_in_working_tree
from flightreel.recording.batch import set_attributes
from flightreel.recording.recorder import resource_of
from flightreel.replay.session import Session
from flightreel.runner.watchdog import Watchdog
from flightreel.schema import call_rules
from flightreel.schema.batches import Difference, EndedReplay, Finding
from flightreel.schema.import_time import imported_at
from flightreel.schema.recorded_run import RecordedRun, WholeRecording
from flightreel.schema.replays import Caveat, Decision, FileChange, Outcome, Question, ReplayRequest
from flightreel.values.code_hashes import code_differs
from flightreel.values.stable import Window, stable

_CHANGED = Caveat(kind="code_changed", name="base", detail="The base reproduces this run.")
_CLOCK_OVERRUN_NS = 60 * 10**9
"""A replay that is slower than its original reads the clock past the original's end."""
_HARMLESS = {"live_models": False, "allow": []}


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
        probe = self._replay(original, request.model_copy(update=_HARMLESS | {"stubs": {}}), models=False)
        return probe.worn or not probe.reproduces

    def on_base(self, task: Task) -> Baseline | CannotRehearse:
        original, request = self._read(task)
        unedited, served = request.model_copy(update={"stubs": {}, "live_models": False}), self._served(task)
        attempt = self._replay(original, unedited, models=False, served=served)
        is_alike = attempt.reproduces and not attempt.lacks_comparison
        if served is not None and not is_alike and (tools := attempt.tools_in_the_way(served)):
            return CannotRehearse(frozenset(tools), attempt.worn)
        obstacle = None if attempt.reproduces else _obstacle(attempt)
        if request.stubs and not attempt.worn:  # what a stub does is no doing of the change
            stubbed = unedited.model_copy(update={"stubs": request.stubs})
            attempt = self._replay(original, stubbed, models=False, served=served)
        troubles = frozenset(attempt.troubles()) if attempt.comparison else None
        assert self._setup.checkout
        files = as_in_working_tree(
            self._setup.checkout, disk().places.project, attempt.outcome.files, request.allow
        )
        return Baseline(obstacle, attempt.ending, list(files), attempt.worn, troubles)

    def _served(self, task: Task) -> frozenset[str] | None:
        """No hash sees every change, so both sides rehearse all other tools. None if they must not.

        An allowed call inside a rehearsed tool would run for real, for runs that do not need it.
        """
        return task.served if self._setup.has_changes and not self._setup.request.allow else None

    def today(self, task: Task) -> Result:
        original, request = self._read(task)
        baseline = task.baseline
        apart = bool(baseline and baseline.obstacle)
        if apart:  # it can show little, so it must cost nothing
            request = request.model_copy(update=_HARMLESS)
        self._watch.forget(task.reached)
        with self._watch.watching() as lines:
            attempt = self._replay(original, request, models=not apart, served=self._served(task))
        outcome, replay = attempt.outcome, attempt.replay
        if baseline and not apart and self._setup.has_changes:
            outcome.caveats.append(_CHANGED)
        finding = self._finding(attempt, baseline)
        keeps, tokens = self._setup.keeps, conduct.live_tokens(replay) if replay else 0
        kept = replay if keeps == "all" or (keeps == "different" and (tokens or finding.is_notable)) else None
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
        if replay and finding.verdict != "set_apart":
            result.lines = lines
            result.steps = {
                (step.kind, step.name) for step in replay.steps if step.origin is not Origin.RECORDED
            }
            result.changes = [] if baseline else _changes(attempt, replay)
        return result

    def _finding(self, attempt: Attempt, baseline: Baseline | None) -> Finding:
        if baseline and baseline.obstacle:
            return _beside_a_changed_base(attempt, baseline, self._setup.request.allow)
        outcome, request = attempt.outcome, attempt.request
        if not (attempt.replay and attempt.comparison):
            return _cannot_replay(outcome) if baseline else Finding()
        batch = self._setup.request
        found = findings.find(
            batch, request, attempt.original, attempt.replay, outcome, self._checks, attempt.comparison
        )
        if not (baseline and attempt.ending == baseline.ending):
            return found
        if outcome.status == "paused" and found.difference:  # a stub has led both sides to a held call
            title = f"On the base too, {found.difference.title}"
            return Finding(
                verdict="set_apart", difference=found.difference.model_copy(update={"title": title})
            )
        if found.difference:
            found = Finding(verdict="unchanged", right=True, path=found.path, tools=found.tools)
        found.difference = _file_difference(baseline.files, outcome.files, attempt.original.window)
        if found.difference and (found.verdict == "unchanged" or attempt.lacks_comparison):
            found.verdict, found.doubt = "changed", None
        elif attempt.lacks_comparison and found.verdict == "inconclusive":
            title = "All is equal but a value that cannot be compared"
            return Finding(verdict="set_apart", difference=Difference(title=title, error=found.doubt))
        return found

    def _read(self, task: Task) -> tuple[RecordedRun, ReplayRequest]:
        original = recording_in(task.recording)
        batch = self._setup.request
        if batch.repeat:
            return original, batch.repeated()
        named = [(step.id, step.kind, step.status) for step in original.steps if step.name == batch.node]
        step_id, is_tool = conduct.visit_to_try(named) or (original.root.id, False)
        return original, batch.replay_of(original.run.id, step_id, tool=is_tool)

    def _replay(
        self,
        original: RecordedRun,
        request: ReplayRequest,
        *,
        models: bool,
        served: frozenset[str] | None = None,
    ) -> Attempt:
        spans: list[Any] = []
        watchdog = Watchdog(_Nobody(), request.time_limit, _give_up)

        def started(session: Session) -> None:
            session.slots[NO_LIVE_MODELS] = not models
            if served is not None:
                session.slots[REHEARSE_ALL_BUT] = served
            watchdog.started(session)

        try:
            with watchdog:
                outcome, replay = replay_here(
                    request, self._app, original, None, on_start=started, sink=spans
                )
        except ReplayStopped as stop:
            outcome, replay = Outcome(status=stop.ending, error=stop.cause, advice=stop.advice), None
        outcome.error = outcome.error and outcome.error.encode(errors="backslashreplace").decode()
        return Attempt(original, request, outcome, replay, spans, watchdog.stopped or closing.has_refused())


def recording_in(json: bytes) -> RecordedRun:
    return WholeRecording.model_validate_json(json).recorded()


def _imported_at(recording: RecordedRun) -> int:
    return imported_at(recording.detail(recording.root))


def _beside_a_changed_base(attempt: Attempt, baseline: Baseline, allowed: list[str]) -> Finding:
    """The run is set apart, unless today's code fails or would act where the base does neither."""
    obstacle, known = baseline.obstacle, baseline.troubles
    assert obstacle
    new = [row for key, row in attempt.troubles().items() if known is not None and key not in known]
    waits_for_allowed = any(
        row.replay and row.replay.held and call_rules.naming(call_rules.aliases(row.kind, row.name), allowed)
        for row in new
    )
    if new and attempt.comparison and not waits_for_allowed:
        is_held = any(row.replay and row.replay.held for row in new)
        difference = findings.difference(attempt.comparison, attempt.outcome)
        return Finding(verdict="held" if is_held else "newly_failing", difference=difference)
    also = "" if attempt.ending == baseline.ending else ". Today's code ends otherwise again"
    title = f"On the base, {obstacle.title}{also}"
    return Finding(verdict="set_apart", difference=obstacle.model_copy(update={"title": title}))


def _cannot_replay(outcome: Outcome) -> Finding:
    """Of a run that the base does replay."""
    title = f"Today's code cannot replay it: {outcome.status}"
    return Finding(verdict="newly_failing", difference=Difference(title=title, error=outcome.error))


def _obstacle(attempt: Attempt) -> Difference:
    found, outcome = attempt.comparison, attempt.outcome
    if found and (difference := findings.difference(found, outcome)):
        # What would let a held call through is advice for today's code.
        held_model = any(row.kind is Kind.MODEL and row.replay and row.replay.held for row in found.rows)
        return difference.model_copy(update={"error": None, "advice": None}) if held_model else difference
    return Difference(
        title=f"the replay ends {outcome.status}", error=outcome.error or (found and found.summary) or None
    )


def _file_difference(before: list[FileChange], after: list[FileChange], window: Window) -> Difference | None:
    """No recording holds what a run wrote, so only the base can say."""
    steady = partial(stable, windows=[(window[0], window[1] + _CLOCK_OVERRUN_NS)], keep=())
    old, new = (
        {steady(each.path): steady(f"{each.change}: {each.content or each.size or ''}") for each in side}
        for side in (before, after)
    )
    examples = [
        findings.example(path, old.get(path), new.get(path))
        for path in old | new
        if old.get(path) != new.get(path)
    ]
    return Difference(title="It writes other files", examples=examples[:4]) if examples else None


def _changes(attempt: Attempt, replay: RecordedRun) -> list[tuple[str, str, str]]:
    found = attempt.comparison
    changes = [("node", each.node, str(each.kind)) for each in found.code_changes] if found else []
    for row in found.rows if found else ():
        if row.kind is Kind.TOOL and row.original and row.replay:
            sides = attempt.original.detail(row.original), replay.detail(row.replay)
            if code_differs(*(side.entry.get(ENTRY_CODE) for side in sides)):
                changes.append(("tool", row.name, "changed"))
    return changes


def _as_request(attempt: Attempt, replay: RecordedRun) -> bytes:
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
