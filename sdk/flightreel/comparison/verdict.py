"""The one rule by which a replay gets its verdict, and the words in which people read it."""

from dataclasses import dataclass

from flightreel.comparison.alignment import Pair
from flightreel.comparison.causes import UNEXPLAINED, Causes
from flightreel.comparison.failures import BROKEN, Failures
from flightreel.comparison.result import CodeChange, Comparison, Doubt, Row
from flightreel.core.spanformat import Kind, Status
from flightreel.schema import batches
from flightreel.schema.replays import Caveat, Verdict

ENDED = (Status.OK, Status.FAILED)
_END_OF_TIME = 2**63


@dataclass
class Evidence:
    before: Status
    after: Status
    rows: dict[Pair, Row]
    first: Pair | None
    """The first divergence."""
    code_changes: list[CodeChange]
    caveats: list[Caveat]
    causes: Causes | None
    """None for two runs of which neither replays the other."""


@dataclass
class Judgement:
    verdict: Verdict
    summary: str
    doubt: Doubt | None = None
    fails: bool = False


def judge(seen: Evidence) -> Judgement:
    before, after, causes = seen.before, seen.after, seen.causes
    if after is Status.RUNNING:
        return Judgement("running", "Running.")
    ends_alike = before is after and seen.first is None
    if _lost(seen.caveats) or (causes and after not in ENDED and not ends_alike):
        return cut_short(after, seen.caveats, _divergence(seen))
    failures = Failures.among(seen.rows)
    fails = after is Status.FAILED or bool(failures.new or failures.again)
    if ends_alike:
        if causes is None:
            return Judgement("reproduced", "No differences.", fails=fails)
        if doubt := causes.beyond_comparing(seen.code_changes):
            return _inconclusive(doubt, seen, fails)
        inner = f" The error is in {_names(failures.again, seen)}." if fails and after is Status.OK else ""
        return Judgement(
            "reproduced",
            f"Reproduced: it {batches.SAME_FAILURE}.{inner}" if fails else "Reproduced: no differences.",
            fails=fails,
        )

    verdict, deciding = _outcome(seen, failures)
    if causes:
        # A difference is settled where it first shows. A failure is open until its step has ended.
        settled = verdict in ("diverged", "still_failing")
        until = _first_shown(seen) if settled else max(map(_end, deciding), default=_END_OF_TIME)
        doubt = causes.doubt(until) or (None if causes.explain(until, seen.code_changes) else UNEXPLAINED)
        # Whatever made it differ, it has failed both times.
        if doubt and not (verdict == "still_failing" and doubt.kind != "lost_value"):
            return _inconclusive(doubt, seen, fails)
    return Judgement(verdict, _summary(verdict, seen, deciding), fails=fails)


def cut_short(status: str, caveats: list[Caveat], where: str = "") -> Judgement:
    if lost := _lost(caveats):
        doubt = Doubt(kind="lost_value", cause=lost.detail, advice=lost.advice)
        return Judgement("inconclusive", f"Inconclusive. {doubt.cause} {doubt.advice}", doubt)
    return Judgement("stopped", f"Stopped before the end: {status}.{where}")


def _lost(caveats: list[Caveat]) -> Caveat | None:
    return next((caveat for caveat in caveats if caveat.kind == "lost"), None)


def _outcome(seen: Evidence, failures: Failures) -> tuple[Verdict, list[Pair]]:
    """The verdict if a person's change is the cause, and the steps that decide it."""
    if seen.after is Status.FAILED:
        return "still_failing" if seen.before in BROKEN else "newly_failing", failures.new + failures.again
    if seen.after is not Status.OK:
        return "diverged", []
    if failures.new:
        return "still_failing" if seen.before in BROKEN else "newly_failing", failures.new
    if failures.again:
        return "still_failing", failures.again
    return ("fixed", failures.gone) if seen.before in BROKEN or failures.gone else ("diverged", [])


def _end(pair: Pair) -> int:
    """Of the step, or if the replay never ran it, of the nearest that encloses it."""
    while pair.replay is None and pair.parent:
        pair = pair.parent
    return (pair.replay and pair.replay.end_ns) or _END_OF_TIME


def _first_shown(seen: Evidence) -> int:
    first = seen.first
    if first is None:
        return _END_OF_TIME
    at_start = seen.rows[first].input_changes or (first.original is None and first.step.kind is Kind.NODE)
    return first.replay.start_ns if first.replay and at_start else _end(first)


def _inconclusive(doubt: Doubt, seen: Evidence, fails: bool) -> Judgement:
    ends = "" if seen.before is seen.after else f": {seen.before} → {seen.after}"
    return Judgement(
        "inconclusive", f"Inconclusive{ends}. {doubt.cause}{_divergence(seen)} {doubt.advice}", doubt, fails
    )


def _summary(verdict: Verdict, seen: Evidence, deciding: list[Pair]) -> str:
    ends = f"{seen.before} → {seen.after}"
    if verdict == "diverged":
        return f"Diverged at {seen.rows[seen.first].label}." if seen.first else f"Diverged: {ends}."
    names, inner = _names(deciding, seen), seen.after is Status.OK
    if verdict == "fixed":
        text = f"Fixed: {ends}." if seen.before in BROKEN else f"Fixed: {names} no longer fails."
    elif verdict == "newly_failing":
        text = (
            f"Newly failing: {names} fails, though the run goes on." if inner else f"Newly failing: {ends}."
        )
    else:
        text = f"Still failing: {names} fails, though the run goes on." if inner else "Still failing."
    return text + _divergence(seen)


def _divergence(seen: Evidence) -> str:
    return f" First divergence: {seen.rows[seen.first].label}." if seen.first else ""


def _names(pairs: list[Pair], seen: Evidence) -> str:
    first = seen.rows[pairs[0]].label if pairs else ""
    return f"{first} (and {len(pairs) - 1} more)" if len(pairs) > 1 else first


def in_batch(
    comparison: Comparison, *, passed: bool = True, passes: bool = True, marked_wrong: bool = False
) -> batches.Verdict:
    """The verdict of a replay that has ended, in a batch's words.

    `passed` and `passes` say whether the original and the replay meet the batch's check.
    """
    verdict = comparison.verdict
    if verdict in ("inconclusive", "newly_failing"):
        return verdict
    if verdict in ("running", "stopped"):
        return "held"
    same = verdict == "reproduced"
    # A run that raised no error has only its mark to say that the same answer is still wrong.
    was_wrong = (
        not passed or comparison.fails or verdict == "fixed" or (marked_wrong and (same or not passes))
    )
    if was_wrong:
        return "fixed" if passes and not comparison.fails and not same else "still_failing"
    if not passes:
        return "newly_failing"
    return "unchanged" if same else "changed"
