"""Judges one replay of a batch against its original, in the collector or where the code is."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from flightreel.comparison import Comparison, Row, compare, in_batch
from flightreel.comparison.conduct import Conduct
from flightreel.core.spanformat import Json, Kind, Status
from flightreel.schema import expressions
from flightreel.schema.batches import BatchRequest, Difference, Example, Finding
from flightreel.schema.recorded_run import RecordedRun
from flightreel.schema.replays import Outcome, ReplayRequest
from flightreel.schema.runs import Step
from flightreel.values import untagged
from flightreel.values.diff import Change, same

_MOST_EXAMPLES, _MOST_CAVEATS, _LONGEST, _CONTEXT = 4, 8, 160, 40
_INDEX = re.compile(r"\[-?\d+\]")


@dataclass
class Marks:
    """What a batch's checks say of one run."""

    truths: dict[str, bool] = field(default_factory=dict)
    scores: dict[str, float] = field(default_factory=dict)
    trouble: str | None = None
    """Why a check could not say."""

    @property
    def failed(self) -> list[str]:
        return [name for name, holds in self.truths.items() if not holds]

    @property
    def figures(self) -> dict[str, float]:
        return {name: float(holds) for name, holds in self.truths.items()} | self.scores


Checks = Callable[[Json, Json], Marks]
"""Takes the document of a run, and that of the original."""


def can_be_judged(outcome: Outcome) -> bool:
    return outcome.status in ("ok", "failed", "paused") or any(c.kind == "lost" for c in outcome.caveats)


def find(
    batch: BatchRequest,
    request: ReplayRequest,
    original: RecordedRun | None,
    replay: RecordedRun,
    outcome: Outcome,
    checks: Checks | None = None,
    comparison: Comparison | None = None,
) -> Finding:
    def marks(conduct: Conduct, recorded: Conduct) -> Marks:
        found = checks(conduct.document, recorded.document) if checks else Marks()
        if batch.check:
            found.truths[batch.check] = expressions.holds(batch.check, conduct.document)
        return found

    now = Conduct(replay, start_of(replay, request), request.scope)
    then = (
        Conduct(original, original.find(request.step_id), request.scope)
        if original and request.step_id
        else None
    )
    ended_well = outcome.status == "ok"
    after = marks(now, then or now) if ended_well else Marks()
    finding = Finding(
        right=ended_well and not after.failed,
        path=now.path,
        tools=[tool.name for tool in now.tools],
        value=expressions.evaluate(batch.field, now.document) if batch.field else None,
        caveats=[
            caveat.model_copy(update={"detail": caveat.detail[: 2 * _LONGEST], "step_id": None})
            for caveat in {(c.kind, c.name): c for c in outcome.caveats if c.kind != "code_changed"}.values()
        ][:_MOST_CAVEATS],
    )
    if not (original and then):
        finding.verdict = "held" if outcome.status == "paused" else None
        return finding

    comparison = comparison or compare(original, replay, request, outcome.caveats)
    finding.difference = difference(comparison, outcome)
    if outcome.status == "paused":
        finding.verdict = "unchanged" if comparison.verdict == "reproduced" else "held"
        return finding
    before, is_checked = Marks(), bool(checks or batch.check)
    if is_checked and comparison.original_status not in (Status.FAILED, Status.UNFINISHED):
        # A judge that is asked twice about the same answer would only add its own noise.
        alike = ended_well and (comparison.verdict == "reproduced" or same(then.document, now.document))
        before = after if alike else marks(then, then)
    wrong = original.run.marked_wrong and not (before.truths or after.truths)
    finding.verdict = in_batch(comparison, passed=not before.failed, passes=finding.right, marked_wrong=wrong)
    finding.same_failure = comparison.verdict == "reproduced" and comparison.fails
    finding.doubt = f"{doubt.cause} {doubt.advice}" if (doubt := comparison.doubt) else None
    _apply_checks(finding, before, after)
    finding.right = finding.right and finding.verdict not in ("still_failing", "newly_failing")
    if ended_well and comparison.original_status is Status.OK:  # a run that broke off was cheap for that
        finding.before, finding.after = then.measures(), now.measures(original)
        finding.before.scores, finding.after.scores = before.figures, after.figures
    return finding


def _apply_checks(finding: Finding, before: Marks, after: Marks) -> None:
    """A check that has stopped holding counts, whatever else was wrong with the original."""
    broken = [name for name in after.failed if before.truths.get(name)]
    if broken and finding.verdict != "inconclusive":
        finding.verdict = "newly_failing"
        if finding.difference:
            finding.difference.title += f"; fails {', '.join(broken)}"
    elif (trouble := after.trouble or before.trouble) and finding.verdict != "newly_failing":
        finding.verdict, finding.doubt, finding.same_failure = "inconclusive", trouble, False


def start_of(replay: RecordedRun, request: ReplayRequest) -> Step:
    def is_chosen(step: Step) -> bool:
        if request.step_id:
            return step.replays_step == request.step_id
        return step.kind is Kind.NODE and [step.name] == request.node_path[-1:]

    return next(filter(is_chosen, replay.steps), replay.root)


def difference(comparison: Comparison, outcome: Outcome) -> Difference | None:
    first = None if comparison.first_divergence is None else comparison.rows[comparison.first_divergence]
    held = next((row for row in comparison.rows if row.replay and row.replay.held), None)
    if first is None and comparison.verdict in ("reproduced", "inconclusive"):
        return None
    parts, examples = ([_what_happened(first)], list(_examples(first))) if first else ([], [])
    # Children follow their parents, so the last is where the failure began.
    failed = [row for row in comparison.rows if row.replay_error and row.replay_error != row.original_error]
    error = failed[-1].replay_error if failed and outcome.status != "paused" else outcome.error
    if held and held is not first:
        parts.append(f"{held.name} is held")
        examples = [*examples[:2], *_examples(held)]
    elif failed and outcome.status != "paused" and failed[-1] is not first:
        parts.append(_what_happened(failed[-1]))
    if first and first.depth and not held:
        shown = {(each.before, each.after) for each in examples}
        results = _as_examples(comparison.result_changes, "result")
        examples = [*examples[:2], *(each for each in results if (each.before, each.after) not in shown)]
    return Difference(
        title="; then ".join(parts) or f"It ends {outcome.status}",
        error=error and error[: 4 * _LONGEST],
        advice=outcome.advice,
        examples=examples[:_MOST_EXAMPLES],
    )


def _what_happened(row: Row) -> str:
    if row.replay and row.replay.held:
        return f"{row.name} is held" + (
            f", with another {_places(row.input_changes)}" if row.input_changes else ""
        )
    if row.replay_error and row.replay_error != row.original_error:
        return f"{row.name} raises {row.replay_error.partition(':')[0][:60]}"
    if row.state in ("added", "missing"):
        return f"{row.name} is a new step" if row.state == "added" else f"{row.name} is left out"
    if row.input_changes:
        return f"{row.name} is given another {_places(row.input_changes)}"
    if row.original_error and not row.replay_error:
        return f"{row.name} no longer raises {row.original_error.partition(':')[0][:60]}"
    return f"{row.name} gives another {_places(row.output_changes)}"


def _places(changes: list[Change]) -> str:
    paths = sorted({_INDEX.sub("[]", change.path)[:60] or "value" for change in changes}) or ["outcome"]
    return ", ".join(paths[:3]) + " and more" * (len(paths) > 3)


def _examples(row: Row) -> Iterator[Example]:
    yield from _as_examples(row.input_changes, f"{row.name}: input")
    yield from _as_examples(row.output_changes, f"{row.name}: output")


def _as_examples(changes: list[Change], prefix: str) -> Iterator[Example]:
    for change in changes[:_MOST_EXAMPLES]:
        path = f"{prefix}{'' if change.path.startswith('[') else '.'}{change.path}".removesuffix(".")
        before, after = (
            json.dumps(untagged(side), ensure_ascii=False) for side in (change.before, change.after)
        )
        yield example(
            path, None if change.kind == "added" else before, None if change.kind == "removed" else after
        )


def example(path: str, before: str | None, after: str | None) -> Example:
    """Of two long texts, it shows the place where they part."""
    pairs = enumerate(zip(before or "", after or "", strict=False))
    alike = next((at for at, (old, new) in pairs if old != new), min(len(before or ""), len(after or "")))
    start = alike - _CONTEXT if alike > _LONGEST - _CONTEXT else 0

    def cut(text: str | None) -> str | None:
        return text and "…" * bool(start) + text[start : start + _LONGEST] + "…" * (
            len(text) > start + _LONGEST
        )

    return Example(path=path[:_LONGEST], before=cut(before), after=cut(after))
