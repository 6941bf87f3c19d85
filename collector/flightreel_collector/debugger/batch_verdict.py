"""Judges one replay of a batch against its original."""

import logging
from functools import cached_property

from flightreel.comparison import compare, in_batch
from flightreel.core import spanformat
from flightreel.core.spanformat import CALL_KINDS, Json, Kind, Origin, Status
from flightreel.schema import expressions
from flightreel.schema.batches import BatchRequest, Finding
from flightreel.schema.recorded_run import RecordedRun
from flightreel.schema.replays import Outcome, ReplayRequest, Scope
from flightreel.schema.runs import Step
from flightreel_collector.collector import Collector
from flightreel_collector.conventions.previews import preview
from flightreel_collector.errors import NotFound, Unavailable
from flightreel_collector.runs import runs
from flightreel_collector.storage.rows import Row

logger = logging.getLogger(__name__)

NAMES = ("input", "output", "path", "calls")
"""What a batch's check and field can read."""


class Originals:
    """The recordings that batch replays under way have read, so that judging need not read them again."""

    _KEPT = 16

    def __init__(self) -> None:
        self._by_replay: dict[str, RecordedRun] = {}

    def keep(self, replay_id: str, recording: RecordedRun) -> None:
        self._by_replay[replay_id] = recording
        for oldest in list(self._by_replay)[: -self._KEPT]:  # another collector has judged these
            self.take(oldest)

    def take(self, replay_id: str) -> RecordedRun | None:
        return self._by_replay.pop(replay_id, None)


class _Conduct:
    """What a run did from the chosen step on."""

    def __init__(self, recording: RecordedRun, chosen: Step, scope: Scope) -> None:
        self._recording, self._chosen, self._scope = recording, chosen, scope
        tops = [chosen]
        for step in recording.path(chosen)[1:] if scope == "downstream" else []:
            tops += later_siblings(recording, step)
        inside = {each.id: each for step in tops for each in (step, *recording.descendants(step))}
        in_order = [inside[step_id] for step_id in recording.visits if step_id in inside]
        self.path = [step.name for step in in_order if step.kind is Kind.NODE]
        self.tools = [step for step in in_order if step.kind is Kind.TOOL]

    @cached_property
    def document(self) -> Json:
        recording, whole = self._recording, self._scope == "downstream"
        ending = [recording, *recording.continuations][-1].root if whole else self._chosen
        first, last, *tools = recording.details([self._chosen, ending, *self.tools])
        output = last.exit.get(spanformat.EXIT_STATE, last.state.output) if whole else last.state.output
        calls = [{"name": tool.name, "arguments": tool.state.input} for tool in tools]
        return expressions.document(
            dict(zip(NAMES, (first.state.input, output, self.path, calls), strict=True))
        )


def judge(collector: Collector, batch: BatchRequest, row: Row, outcome: Outcome) -> tuple[int, Finding]:
    """The tokens that it spent, and what it showed."""
    tokens, original = 0, collector.shared(Originals).take(row.id)
    try:
        replay = runs.recording(collector, row.run_id)
        live = [
            step
            for step in replay.steps
            if step.kind is Kind.MODEL and step.origin in (Origin.EXECUTED, None)
        ]
        tokens = sum(step.prompt_tokens + step.completion_tokens for step in live)
        if outcome.status in ("ok", "failed", "paused") or any(c.kind == "lost" for c in outcome.caveats):
            if row.original_id and not original:
                original = runs.recording(collector, row.original_id)
            request = ReplayRequest.model_validate_json(row.request)
            return tokens, _finding(batch, request, original, replay, outcome)
    except Unavailable:
        raise
    except NotFound:
        pass  # nothing ran, or the original has been deleted
    except Exception:
        logger.exception("Could not judge the replay %s", row.id)  # one bad run must not stop its batch
    return tokens, Finding()


def _finding(
    batch: BatchRequest,
    request: ReplayRequest,
    original: RecordedRun | None,
    replay: RecordedRun,
    outcome: Outcome,
) -> Finding:
    start = next((step for step in replay.steps if _is_chosen(step, request)), replay.root)
    now = _Conduct(replay, start, request.scope)
    finding = Finding(
        right=outcome.status == "ok" and (not batch.check or expressions.holds(batch.check, now.document)),
        path=now.path,
        tools=[tool.name for tool in now.tools],
        value=expressions.evaluate(batch.field, now.document) if batch.field else None,
    )
    if not batch.field and start.kind in CALL_KINDS and request.scope == "node" and outcome.status == "ok":
        finding.value = preview(outcome.output, "assistant")  # one call has no path to tell it by
    if outcome.status == "paused":
        finding.verdict = "held"
    elif original and request.step_id:
        comparison = compare(original, replay, request, outcome.caveats)
        passed = True
        if batch.check and comparison.original_status not in (Status.FAILED, Status.UNFINISHED):
            then = _Conduct(original, original.find(request.step_id), request.scope)
            passed = expressions.holds(batch.check, then.document)
        wrong = original.run.marked_wrong and not batch.check
        finding.verdict = in_batch(comparison, passed=passed, passes=finding.right, marked_wrong=wrong)
        finding.same_failure = comparison.verdict == "reproduced" and comparison.fails
        finding.doubt = comparison.doubt and f"{comparison.doubt.cause} {comparison.doubt.advice}"
        finding.right = finding.right and finding.verdict not in ("still_failing", "newly_failing")
    return finding


def _is_chosen(step: Step, request: ReplayRequest) -> bool:
    if request.step_id:
        return step.replays_step == request.step_id
    return step.kind is Kind.NODE and [step.name] == request.node_path[-1:]


def later_siblings(recording: RecordedRun, step: Step, *, side_by_side: bool = False) -> list[Step]:
    """Among nodes that ran side by side, it is not the race that says which are later."""

    def is_later(other: Step) -> bool:
        if step.superstep is None or other.superstep is None:
            return other.start_ns > step.start_ns
        return other.superstep > step.superstep or (side_by_side and other.superstep == step.superstep)

    siblings = recording.children(recording.get(step.parent_id))
    return [other for other in siblings if other.id != step.id and is_later(other)]
