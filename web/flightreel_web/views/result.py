"""A comparison as the result page lays it out."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from flightreel.comparison import Comparison, Row
from flightreel.core.spanformat import Status
from flightreel.schema.recorded_run import RecordedRun
from flightreel.schema.replays import Replay
from flightreel.schema.runs import Step

ENTRIES_PER_PAGE = 200

_LOOKS = {
    "fixed": ("ok", "circle-check"),
    "ok": ("ok", "circle-check"),
    "reproduced": ("recorded", "repeat"),
    "diverged": ("accent", "git-compare-arrows"),
    "inconclusive": ("warn", "triangle-alert"),
    "running": ("running", "loader-circle"),
    "queued": ("queued", "clock"),
    "paused": ("warn", "circle-pause"),
    "stopped": ("warn", "circle-slash"),
    "cancelled": ("cancelled", "circle-slash"),
    "refused": ("failed", "ban"),
}
_WITHOUT_COMPARISON = {
    "queued": "Waiting for a runner.",
    "running": "Running.",
    "paused": "Stopped at a pause that nobody could answer.",
    "ok": "Finished without an error.",
    "failed": "Failed.",
    "cancelled": "Cancelled.",
    "unfinished": "Unfinished: its process died.",
    "refused": "Refused.",
}


@dataclass(frozen=True)
class Banner:
    headline: str
    detail: str
    tone: str
    icon: str


@dataclass(frozen=True)
class Entry:
    """One row, or a stretch of unchanged ones."""

    start: int
    rows: list[Row]
    folded: bool = False


def banner(replay: Replay | None, comparison: Comparison | None, waiting_at: str | None = None) -> Banner:
    state: str
    if waiting_at is not None:
        state, text = "paused", f"Waiting for a decision at {waiting_at}."
    elif comparison and (replay is None or replay.status in ("ok", "failed") or comparison.doubt):
        state, text = comparison.verdict, comparison.summary
    else:
        assert replay
        state, text = replay.status, _WITHOUT_COMPARISON[replay.status]
    headline, _, detail = text.partition(". ")
    if replay and replay.error and replay.error not in detail:
        detail = f"{detail}\n{replay.error} {replay.advice or ''}".strip()
    return Banner(headline.removesuffix("."), detail, *_LOOKS.get(state, ("failed", "circle-x")))


def rows_alone(recording: RecordedRun) -> Iterator[Row]:
    """The steps of a run that has no original, parents first."""
    pending: list[tuple[Step, int]] = [(step, 0) for step in reversed(recording.children(None))]
    while pending:
        step, depth = pending.pop()
        pending += [(child, depth + 1) for child in reversed(recording.children(step))]
        visit = recording.visits[step.id]
        yield Row(
            name=step.name,
            kind=step.kind,
            visit=visit,
            depth=depth,
            original=None,
            replay=step,
            state="added",
        )


def entries(rows: list[Row], fold: bool) -> list[Entry]:
    found, start = [], 0
    for quiet, stretch in groupby(rows, key=_is_quiet):
        members = list(stretch)
        if fold and quiet and len(members) > 1:
            found.append(Entry(start, members, folded=True))
        else:
            found += [Entry(start + place, [row]) for place, row in enumerate(members)]
        start += len(members)
    return found


def page_holding(listed: list[Entry], row: int | None) -> int:
    """The offset of the page on which that row is."""
    place = sum(entry.start <= (row or 0) for entry in listed) - 1
    return max(place, 0) // ENTRIES_PER_PAGE * ENTRIES_PER_PAGE


def _is_quiet(row: Row) -> bool:
    step = row.replay
    notable = step and (step.status is not Status.OK or step.edited or step.held)
    return not (row.differs or notable or row.depth == 0)
