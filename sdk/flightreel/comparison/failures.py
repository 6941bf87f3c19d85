"""Which failures of the original are gone, which are new and which repeat, also in inner steps."""

from dataclasses import dataclass, field
from typing import Literal

from flightreel.comparison.alignment import Pair
from flightreel.comparison.result import Row
from flightreel.core.spanformat import CALL_KINDS, Kind, Origin, Status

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
        found = cls()
        for pair, row in rows.items():
            if row.state in ("earlier", "skipped", "pending"):
                continue
            before, after = pair.original, pair.replay
            failed_before = bool(before and before.status in BROKEN)
            if after is None or after.status is not Status.FAILED:
                if failed_before and _began_in(pair, rows, "original") and not _was_retried(pair):
                    found.gone.append(pair)
            elif after.origin in (Origin.RECORDED, Origin.STUBBED) or _was_retried(pair, "replay"):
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


def _was_retried(pair: Pair, side: Side = "original") -> bool:
    """A request that succeeded at a later attempt is no failure of the run."""
    if not (_is_remote(pair) and pair.parent):
        return False
    failed = getattr(pair, side)
    steps = (getattr(other, side) for other in pair.parent.children)
    return any(
        step and step.status is Status.OK and step.name == failed.name and step.start_ns > failed.start_ns
        for step in steps
    )
