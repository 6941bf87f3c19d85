"""Holds one call of a replay against recorded ones, and says how it differs from them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from itertools import islice, takewhile
from typing import Any

import orjson

from flightreel import values
from flightreel.calls import fresh_ids, method_hashes
from flightreel.calls.active import ANY_CODE, ENTRY_CODE, ENTRY_METHODS, ENTRY_STATE
from flightreel.calls.call import Call
from flightreel.core import spanformat
from flightreel.core.lazy import cached_property
from flightreel.core.spanformat import Json, Status
from flightreel.schema.runs import StepDetail
from flightreel.values.diff import Change, diff
from flightreel.values.stable import UUID, Window, outline, stable, volatile

NO_SUCH_CALL = "The recording has no such call."
CODE_CHANGED = "Its code has changed since the recording."

_INCOMPLETE = "The recording lacks part of its result."
_SHOWN_CHANGES = 3
_SHOWN_CHARACTERS = 60
_MOST_RIVALS = 16
"""So many calls after an equal one are searched for the very same readings of the clock."""


@dataclass(slots=True)
class Match:
    request: Json
    """The new call's request, encoded."""
    state: Json
    recorded: StepDetail | None = None
    equal: bool = False
    changes: list[Change] = field(default_factory=list)
    obstacle: str = ""
    """Why an equal request is not served all the same."""
    by_turn: bool = False
    """It counts as equal whatever it asks."""

    def explain(self) -> str:
        """Why the recording does not answer the call."""
        if self.recorded is None:
            return self.obstacle or NO_SUCH_CALL
        return self.explain_changes() if self.changes else self.obstacle

    def explain_changes(self) -> str:
        shown = "; ".join(map(_describe, self.changes[:_SHOWN_CHANGES]))
        more = len(self.changes) - _SHOWN_CHANGES
        return f"It differs from the recorded call: {shown}{f'; and {more} more' if more > 0 else ''}."

    def offer(self) -> str:
        """The nearest recorded reply, and how to get it."""
        if self.recorded is None or self.recorded.state.output is None:
            return ""
        reply = values.untagged(self.recorded.state.output)
        said = reply.get("content") or reply.get("tool_calls") if isinstance(reply, dict) else None
        return f"To get the recorded reply, {_preview(said or reply)}, pass --stub {self.recorded.id}=null."


class Probe:
    """One new call, held against recorded ones."""

    def __init__(
        self, call: Call, match: Match, code: str | None, windows: list[Window], data: set[str]
    ) -> None:
        self.match = match
        self._call, self._code, self.windows = call, code, windows
        self._exact = self._subject(match.request, match.state)
        self._all = frozenset(volatile(self._exact))
        self._keep = {
            text
            for text in self._all
            if (text not in fresh_ids.made if UUID.fullmatch(text) else text in data)
        }
        self._stable = self._stabilised(self._exact)
        self._seen: dict[str, Json] = {}
        self._outline: tuple[list[Window], int] | None = None

    def first_equal(
        self, steps: Iterable[StepDetail], twins: Callable[[StepDetail, list[str]], Iterable[StepDetail]]
    ) -> StepDetail | None:
        """Calls that differ only in their ids may have raced, so one with the very same ids wins.

        `twins` gives those of a call's siblings that may hold some ids, however far from it they are.
        """
        rest = iter(steps)
        if (found := next(filter(self._can_answer, rest), None)) is None:
            return None
        if not self._is_twin(found):
            parent_id, ids = found.parent_id, list(filter(UUID.fullmatch, self._all))
            near = takewhile(lambda step: step.parent_id == parent_id, islice(rest, _MOST_RIVALS))
            rivals = twins(found, ids) if ids else near
            found = next((step for step in rivals if self._is_twin(step) and self._can_answer(step)), found)
        self.match.recorded, self.match.equal = found, True
        return found

    def repeats(self, step: StepDetail) -> bool:
        return bool(self._stable_of(step) == self._stable)

    def changes(self, step: StepDetail) -> list[Change]:
        return diff(self._stable_of(step), self._stable)

    @property
    def view(self) -> Hashable:
        """Equal for probes that compare the same part of a request."""
        return id(type(self._call)), self._call.comparable(self.match.request) is None

    def marks_of(self, step: StepDetail, windows: list[Window]) -> set[Hashable]:
        """If this call repeats `step`, these include its `outline` and its `fixed_texts`."""
        subject = self._subject_of(step)
        return {outline(subject, windows), *volatile(subject)}

    def outline(self, windows: list[Window]) -> int:
        """`windows` must cover its own."""
        if self._outline is None or self._outline[0] != windows:
            self._outline = windows, outline(self._exact, windows)
        return self._outline[1]

    @cached_property
    def fixed_texts(self) -> list[str]:
        """The ids and times that must match. A number could be written in another way."""
        return [text for text in volatile(self._stable) if ":" in text or UUID.fullmatch(text)]

    def obstacle(self, step: StepDetail) -> str:
        code, methods = step.entry.get(ENTRY_CODE), step.entry.get(ENTRY_METHODS, {})
        if code != ANY_CODE and (code != self._code or method_hashes.have_changed(methods)):
            return CODE_CHANGED
        if spanformat.EXIT_EXCEPTION in step.exit or step.status is Status.PAUSED:
            return ""
        if step.status is Status.CANCELLED and self._call.awaited:  # it may time out again
            return "" if step.state.output is None or self._call.can_serve(step.state.output) else _INCOMPLETE
        # The application may have stopped reading a stream once it had what it wanted.
        abandoned = step.status is Status.CANCELLED and self._call.streamed
        if step.status is not Status.OK and not (
            (abandoned or step.status is Status.FAILED) and step.state.output is not None
        ):
            return "The recorded call never finished."
        return "" if self._call.can_serve(step.state.output) else _INCOMPLETE

    def _can_answer(self, step: StepDetail) -> bool:
        return self.repeats(step) and not self.obstacle(step)

    def _is_twin(self, step: StepDetail) -> bool:
        return not self._all or self._all <= volatile(self._subject_of(step))

    def _stable_of(self, step: StepDetail) -> Json:
        if step.id not in self._seen:
            self._seen[step.id] = self._stabilised(self._subject_of(step))
        return self._seen[step.id]

    def _stabilised(self, subject: Json) -> Json:
        return stable(subject, keep=self._keep, windows=self.windows)

    def _subject_of(self, step: StepDetail) -> Json:
        return self._subject(step.state.input, step.entry.get(ENTRY_STATE))

    def _subject(self, request: Json, state: Json) -> Json:
        request = self._call.comparable(request)
        return request if state is None else {"request": request, ENTRY_STATE: state}


def _preview(value: Any, start: int = 0) -> str:
    text = orjson.dumps(values.untagged(value)).decode()
    shown = text[start : start + _SHOWN_CHARACTERS]
    return f"{'…' if start else ''}{shown}{'…' if len(text) > start + _SHOWN_CHARACTERS else ''}"


def _describe(change: Change) -> str:
    before, after = change.before, change.after
    start = 0
    if isinstance(before, str) and isinstance(after, str) and len(after) > _SHOWN_CHARACTERS:
        same = next(
            (at for at, pair in enumerate(zip(before, after, strict=False)) if len(set(pair)) > 1), None
        )
        start = max(0, (min(len(before), len(after)) if same is None else same) - _SHOWN_CHARACTERS // 3)
    return f"{change.path or 'the request'} was {_preview(before, start)}, now {_preview(after, start)}"
