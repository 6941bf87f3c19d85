"""Adds a batch's findings up to its report, and sets two batches side by side."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from statistics import fmean
from typing import Any, get_args

from flightreel.schema.batches import (
    Batch,
    BatchComparison,
    BatchItem,
    BatchRequest,
    BatchStatus,
    CaveatGroup,
    Difference,
    DifferenceGroup,
    Figure,
    Ground,
    Measures,
    OutcomeGroup,
    RunInBoth,
    Trial,
    Verdict,
)
from flightreel.values.stable import stable

_BY_GRAVITY = (
    "newly_failing",
    "held",
    "inconclusive",
    None,
    "changed",
    "still_failing",
    "fixed",
    "set_apart",
)
JUDGED: tuple[Verdict, ...] = ("fixed", "still_failing", "newly_failing", "changed", "unchanged")
_NOISE = 1e-9


def report(
    batch_id: str,
    request: BatchRequest,
    items: list[BatchItem],
    *,
    status: BatchStatus,
    created_at: datetime,
    created_by: str | None = None,
    trial: Trial | None = None,
) -> Batch:
    """`status` is what it reads once every replay has ended."""
    ended = [item for item in items if item.status not in ("queued", "running")]
    verdicts = Counter(item.finding.verdict for item in ended)
    findings = [item.finding for item in ended if item.finding.verdict != "set_apart"]
    caveats: dict[tuple[str, str], CaveatGroup] = {}
    for each in (caveat for finding in findings for caveat in finding.caveats):
        new = CaveatGroup(label=each.label, name=each.name, detail=each.detail, count=0)
        caveats.setdefault((each.kind, each.name), new).count += 1
    batch = Batch(
        id=batch_id,
        status="running" if len(ended) < len(items) else status,
        request=request,
        created_at=created_at,
        created_by=created_by,
        total=len(items),
        done=len(ended),
        tokens=sum(item.tokens for item in items),
        verdicts={verdict: verdicts[verdict] for verdict in get_args(Verdict)},
        unjudged=verdicts[None],
        trial=trial,
        differences=[] if request.repeat else _differences(ended),
        caveats=sorted(caveats.values(), key=lambda group: -group.count),
        figures=_figures((finding.before, finding.after) for finding in findings),
        groups=_outcomes(ended),
        items=items,
    )
    if batch.status != "running":
        batch.objections = list(_objections(batch))
        batch.passed = not batch.objections
    return batch


def briefly(batch: Batch) -> Batch:
    return batch.model_copy(update={"items": [], "groups": [], "differences": []})


def ground_of(item: BatchItem, fail_on: Sequence[Ground]) -> Ground | None:
    """Why this replay fails its batch, if it does."""
    finding = item.finding
    own: Ground = finding.verdict or "unjudged"
    if own in fail_on:
        return own
    return "changed" if own == "still_failing" and finding.difference and "changed" in fail_on else None


def _objections(batch: Batch) -> Iterator[str]:
    if batch.status != "done":
        yield "It was cancelled." if batch.status == "cancelled" else "It spent its token budget."
    if batch.request.repeat:
        if unwell := sum(item.status != "ok" for item in batch.items):
            yield f"{unwell} of {batch.total} replays did not end ok."
        return
    fail_on = batch.request.fail_on
    for ground, count in Counter(ground_of(item, fail_on) for item in batch.items).items():
        if ground:
            yield f"{count} {'run is' if count == 1 else 'runs are'} {ground.replace('_', ' ')}."
    if not any(item.finding.verdict in JUDGED for item in batch.items):
        yield "No run could be judged." if batch.items else "No recorded run reached what has changed."
    if "unreached" in fail_on and batch.trial and batch.trial.unreached:
        yield "Some changed code was reached by no run."
    for figure in batch.figures if "lower_score" in fail_on else ():
        if figure.unit == "score" and figure.after < figure.before - _NOISE:
            yield f"The score {figure.name} fell from {figure.before:.3g} to {figure.after:.3g}."


def difference_of(item: BatchItem) -> Difference | None:
    """Also of a replay that has none to show, but a doubt or an error."""
    finding = item.finding
    if finding.verdict == "inconclusive":
        known = finding.difference or Difference(title="It cannot be judged")
        return known.model_copy(update={"error": finding.doubt or known.error})
    if finding.verdict is None:
        return Difference(title=f"The replay was {item.status}", error=item.error)
    return finding.difference


def _differences(ended: list[BatchItem]) -> list[DifferenceGroup]:
    groups: dict[tuple[object, ...], DifferenceGroup] = {}
    for item in ended:
        if difference := difference_of(item):
            verdict = item.finding.verdict
            # Where the title says little, the start of the cause tells groups apart.
            cause = (difference.error or "")[:30] if verdict in (None, "inconclusive") else ""
            if (key := (verdict, difference.title, cause)) not in groups:
                groups[key] = DifferenceGroup(
                    verdict=verdict, difference=difference, count=0, original_ids=[]
                )
                groups[key].replay_id = item.replay_id if item.run_id else None
            groups[key].count += 1
            groups[key].original_ids += filter(None, [item.original_id])
    order = {verdict: place for place, verdict in enumerate(_BY_GRAVITY)}
    return sorted(groups.values(), key=lambda group: (order.get(group.verdict, len(order)), -group.count))


def _figures(pairs: Iterable[tuple[Measures | None, Measures | None]]) -> list[Figure]:
    values: dict[tuple[str, Any], list[tuple[float, float]]] = defaultdict(list)
    for before, after in pairs:
        if before and after:
            old, new = _measured(before), _measured(after)
            for key in (key for key in old if key in new):
                values[key].append((old[key], new[key]))
    figures = [
        Figure(name=name, unit=unit, before=fmean(olds), after=fmean(news), runs=len(olds))
        for (name, unit), both in values.items()
        for olds, news in [zip(*both, strict=True)]
    ]
    return [each for each in figures if each.unit == "score" or each.before or each.after]


def _measured(measures: Measures) -> dict[tuple[str, str], float]:
    found = {(name, "score"): score for name, score in measures.scores.items()}
    found["Tokens", "tokens"] = measures.tokens
    if measures.cost is not None:
        found["Cost", "dollars"] = measures.cost
    return found | {("Model latency", "ms"): measures.latency_ms}


def _outcomes(ended: list[BatchItem]) -> list[OutcomeGroup]:
    alike: dict[str, list[BatchItem]] = defaultdict(list)
    for item in ended:
        found = item.finding
        facts = [item.status, found.path, found.tools, stable(found.value), found.right]
        alike[json.dumps(facts, sort_keys=True)].append(item)
    return [
        OutcomeGroup(
            **items[0].finding.model_dump(include={"path", "tools", "value", "right"}),
            status=items[0].status,
            count=len(items),
            replay_ids=[item.replay_id for item in items if item.run_id],
        )
        for items in sorted(alike.values(), key=len, reverse=True)
    ]


def side_by_side(first: Batch, second: Batch) -> BatchComparison:
    """Replays are paired by their original, and the repeats of one replay in their order."""
    others = dict(_by_original(second))
    pairs = [(item, others[key]) for key, item in _by_original(first) if key in others]

    def shown(item: BatchItem) -> object:
        finding = item.finding
        return finding.verdict, finding.difference, finding.after and finding.after.scores

    return BatchComparison(
        first=briefly(first),
        second=briefly(second),
        shared=len(pairs),
        figures=_figures((one.finding.after, other.finding.after) for one, other in pairs),
        runs=[
            RunInBoth(original_id=one.original_id or "", first=one, second=other)
            for one, other in pairs
            if shown(one) != shown(other)
        ],
    )


def _by_original(batch: Batch) -> Iterator[tuple[tuple[str, int], BatchItem]]:
    seen: Counter[str] = Counter()
    for item in batch.items:
        if item.original_id:
            seen[item.original_id] += 1
            yield (item.original_id, seen[item.original_id]), item
