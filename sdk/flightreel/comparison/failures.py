"""Which failures of the original are gone, which are new and which repeat, also in inner steps."""

from dataclasses import dataclass, field
from typing import Literal

from flightreel.comparison.alignment import Pair
from flightreel.comparison.result import Row
from flightreel.core.spanformat import CALL_KINDS, Kind, Origin, Status
from flightreel.schema.runs import Step

BROKEN = (Status.FAILED, Status.UNFINISHED)


@dataclass
class Failures:
    """Each is the step in which a failure began, not one that it passed through."""

    gone: list[Pair] = field(default_factory=list)
    new: list[Pair] = field(default_factory=list)
    again: list[Pair] = field(default_factory=list)
    """Only of code that ran. A served failure must repeat, and what counts is how its caller takes it."""

    @classmethod
    def among(cls, rows: dict[Pair, Row]) -> "Failures":
        found, retried = cls(), _Retries(rows)
        for pair, row in rows.items():
            if row.state in ("earlier", "skipped", "pending"):
                continue
            before, after = pair.original, pair.replay
            failed_before = bool(before and before.status in BROKEN)
            if after is None or after.status is not Status.FAILED:
                if failed_before and _began_in(pair, rows, "original") and not retried.has(pair, "original"):
                    found.gone.append(pair)
            elif after.origin in (Origin.RECORDED, Origin.STUBBED) or retried.has(pair, "replay"):
                continue
            elif _began_in(pair, rows, "replay"):
                if not failed_before:
                    found.new.append(pair)
                elif not _is_remote(pair):
                    found.again.append(pair)
        return found


Side = Literal["original", "replay"]


def _began_in(pair: Pair, rows: dict[Pair, Row], side: Side) -> bool:
    """False if it only passes on the error of a step inside it that was compared."""
    error = getattr(rows[pair], f"{side}_error")
    for child in pair.children:
        step = getattr(child, side)
        compared = step and step.status in BROKEN and rows[child].state not in ("earlier", "skipped")
        if compared and getattr(rows[child], f"{side}_error") == error:
            still_fails = side == "original" and child.replay and child.replay.status is Status.FAILED
            if not still_fails:  # else this step has learnt to handle it
                return False
    return True


def _is_remote(pair: Pair) -> bool:
    return pair.step.kind in CALL_KINDS and pair.step.kind is not Kind.TOOL


class _Retries:
    """A request that succeeded at a later attempt is no failure of the run."""

    def __init__(self, rows: dict[Pair, Row]) -> None:
        self._last_success: dict[tuple[Side, Pair, str], int] = {}
        for pair in rows:
            sides: list[tuple[Side, Step | None]] = [("original", pair.original), ("replay", pair.replay)]
            for side, step in sides:
                if step and pair.parent and step.status is Status.OK:
                    key = side, pair.parent, step.name
                    self._last_success[key] = max(self._last_success.get(key, 0), step.start_ns)

    def has(self, pair: Pair, side: Side) -> bool:
        if not (_is_remote(pair) and pair.parent):
            return False
        failed: Step = getattr(pair, side)
        return self._last_success.get((side, pair.parent, failed.name), 0) > failed.start_ns
