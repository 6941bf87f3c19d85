"""One replay in a worker, and what the base and today's code are compared by."""

import hashlib
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from flightreel.comparison import Comparison, Row, compare, findings
from flightreel.core import spanformat
from flightreel.core.lazy import cached_property
from flightreel.core.spanformat import Json, Kind, Status
from flightreel.schema.recorded_run import RecordedRun
from flightreel.schema.replays import Outcome, ReplayRequest
from flightreel.values.stable import stable


@dataclass
class Attempt:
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
        return self.lacks_comparison or bool(self.comparison and self.comparison.verdict == "reproduced")

    @property
    def lacks_comparison(self) -> bool:
        """All is equal but for a value that cannot be compared."""
        doubt = self.comparison and self.comparison.doubt
        return bool(doubt and doubt.kind == "not_compared")

    @property
    def ending(self) -> str:
        facts = [
            (row.label, row.state, row.input_changes, row.output_changes, row.replay_error, self._added(row))
            for row in self._rows
            if row.differs
        ]
        return _digest((self.outcome.status, facts))

    def troubles(self) -> dict[str, Row]:
        """The calls that may act and were held, and the steps that fail where the original's did not."""
        found = {}
        for row in self._rows:
            if row.replay and row.replay.held:
                if row.kind is not Kind.MODEL:
                    found[_digest((row.label, self._payloads(row)[0]))] = row
            elif row.replay and row.replay.status is Status.FAILED and not row.original_error:
                found[row.label] = row
        return found

    def tools_in_the_way(self, served: Collection[str]) -> set[str]:
        """The rehearsed tools that did not end as recorded, or else all that were rehearsed."""
        if not self.replay:
            return set()
        tools = self.replay.details([step for step in self.replay.steps if step.kind is Kind.TOOL])
        rehearsed = {
            step.id: step.name
            for step in tools
            if step.attributes.get(spanformat.REHEARSED) and step.name not in served
        }
        odd = [row.replay for row in self._rows if row.replay and (row.differs or row.state == "pending")]
        around = {
            rehearsed[each.id] for step in odd for each in self.replay.path(step) if each.id in rehearsed
        }
        return around or set(rehearsed.values())

    @property
    def _rows(self) -> list[Row]:
        return self.comparison.rows if self.comparison else []

    def _added(self, row: Row) -> Json:
        """A step that the original lacks has no changes by which to tell two of them apart."""
        return self._payloads(row) if row.state == "added" else None

    def _payloads(self, row: Row) -> Json:
        assert self.replay and row.replay
        state = self.replay.detail(row.replay).state
        return stable(
            [state.input, state.output], keep=(), windows=[self.original.window, self.replay.window]
        )


def _digest(facts: object) -> str:
    return hashlib.sha256(ascii(facts).encode()).hexdigest()
