"""A run's steps as a tree, in the order of the waterfall."""

import zlib
from base64 import b64encode
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

import orjson

from flightreel.core.spanformat import Origin, Status
from flightreel.schema.data_calls import gathered
from flightreel.schema.recorded_run import RecordedRun
from flightreel.schema.runs import Step

_LONGEST_NAME = 200


@dataclass(frozen=True)
class Outline:
    recording: RecordedRun
    rows: list[tuple[Step, int]]
    """Each step once, below its parent, with its depth."""

    @classmethod
    def of(cls, recording: RecordedRun) -> "Outline":
        rows: dict[str, tuple[Step, int]] = {}
        parents = {step.parent_id for step in recording.steps}
        # Steps in a cycle of parents hang from no root, so every step gets a turn at being one.
        for top in (*recording.children(None), *recording.steps):
            pending = [] if top.id in rows else [(top, 0)]
            while pending:
                step, depth = row = pending.pop()
                if step.id not in rows:
                    rows[step.id] = row
                    if step.id in parents:
                        pending += [(child, depth + 1) for child in reversed(recording.children(step))]
        return cls(recording, list(rows.values()))

    def opening_step(self) -> Step:
        """The innermost step of what went wrong, or the root if nothing did."""
        run = self.recording.run
        if run.status in (Status.UNFINISHED, Status.PAUSED):
            stopped = [row for row in self.rows if row[0].status is run.status]
            if stopped:
                return max(stopped, key=lambda row: (row[0].start_ns, row[1]))[0]
        return self.recording.get(run.cause_step_id) or self.rows[0][0]

    def for_browser(self, noted: Collection[str]) -> dict[str, Any]:
        """What `waterfall.js` draws, without payloads. Like values lie together, which deflates well."""
        previous = min(step.start_ns for step, _ in self.rows) // 1000
        looks: dict[tuple[Any, ...], int] = {}
        ids, rows = [], []
        for step, depth, gathers in self._gathered():
            orphan = depth == 0 and step.parent_id is not None
            look = (step.kind, step.status, origin_of(step), step.edited, step.held, orphan, gathers)
            # In microseconds, and each start from the one before.
            length = None if step.end_ns is None else max(step.end_ns - step.start_ns, 0) // 1000
            later, previous = step.start_ns // 1000 - previous, step.start_ns // 1000
            ids.append(step.id)
            rows.append((step.name[:_LONGEST_NAME], depth, looks.setdefault(look, len(looks)), later, length))
        return {
            "ids": b64encode(bytes.fromhex("".join(ids))).decode(),
            "columns": b64encode(zlib.compress(orjson.dumps(list(zip(*rows, strict=True))), 4)).decode(),
            "looks": [_look(*look) for look in looks],
            "noted": list(noted),
        }

    def _gathered(self) -> Iterator[tuple[Step, int, bool]]:
        """A long row of data calls folds under its first."""
        for first, *others in gathered(self.rows):
            yield *first, bool(others)
            for step, depth in others:
                yield step, depth + 1, False


def origin_of(step: Step) -> str | None:
    """A held call is not called executed until it has run."""
    if step.rehearsed:
        return "rehearsed"
    waiting = step.held and step.origin is Origin.EXECUTED and step.status not in (Status.OK, Status.FAILED)
    return None if waiting else step.origin


def _look(
    kind: str, status: str, origin: str | None, edited: bool, held: bool, orphan: bool, gathers: bool
) -> dict[str, Any]:
    labels = {"edited": edited, "held": held, origin: origin, "parent missing": orphan}
    return {
        "kind": kind,
        "status": status,
        **({"gathers": True} if gathers else {}),
        "labels": [label for label, applies in labels.items() if applies],
    }
