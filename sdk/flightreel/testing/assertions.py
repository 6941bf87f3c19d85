"""Chooses what an exported test asserts: what the fix changed, and nothing that differs every time."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from types import EllipsisType

from flightreel import values
from flightreel.comparison import Comparison, Row
from flightreel.comparison.differences import is_stopwatch
from flightreel.core import spanformat
from flightreel.core.spanformat import CALL_KINDS, Json, Kind, Origin, Status
from flightreel.schema.recorded_run import RecordedRun
from flightreel.schema.runs import StepDetail
from flightreel.testing.case import Fact
from flightreel.testing.trimming import clock_window
from flightreel.values import paths
from flightreel.values.diff import Change, same
from flightreel.values.markers import LOSSY, VALUE, tag_of
from flightreel.values.stable import UUID, stable, volatile

_MOST_FACTS = 8
"""Of one step's output, and of the result."""
_SHORT_LIST = 10


@dataclass
class Findings:
    facts: list[tuple[Fact, Json | EllipsisType]] = field(default_factory=list)
    """Each with the original's value, or `...` where that had none."""
    calls: dict[str, list[Json]] = field(default_factory=dict)
    """Arguments by tool. `...` stands for one that is made anew each time."""
    calls_before: dict[str, list[Json]] = field(default_factory=dict)
    """The original's arguments, for the same tools."""
    counts: dict[str, int] = field(default_factory=dict)
    """Of requests and statements that act."""
    path: list[str] | None = None
    """The nodes, if the fix changed which of them run."""


class Finder:
    def __init__(self, original: RecordedRun, replay: RecordedRun, chosen: StepDetail, given: Json) -> None:
        """`given` is all that the test starts from or is served. An id that is not in it is a fresh one."""
        self._original, self._replay, self._chosen = original, replay, chosen
        self._windows = [clock_window(original, replay), replay.window]
        self._given = volatile(given)

    def find(self, comparison: Comparison, output: Json, whole_run: bool) -> Findings:
        found, rows = Findings(), comparison.rows
        mended = next((row for row in rows if whole_run and _is_changed_node(row)), None)
        if mended and mended.replay:
            step, visit = self._replay.detail(mended.replay), self._replay.visits[mended.replay.id]
            label = step.name + f"#{visit}" * (visit > 1)
            found.facts += self._facts(label, step.state.output, mended.output_changes)
        found.facts += self._facts(None, output, comparison.result_changes) if output is not None else []
        if any(row.kind is Kind.NODE and row.state in ("added", "missing") for row in rows):
            steps = map(self._replay.get, self._replay.visits)
            found.path = [step.name for step in steps if step and step.kind is Kind.NODE]

        made = self._replay.details(
            [
                step
                for step in self._replay.steps
                if step.kind in (Kind.TOOL, Kind.HTTP, Kind.DATA) or (step.kind is Kind.OTHER and step.origin)
            ]
        )
        made = [step for step in made if not any(s.kind in CALL_KINDS for s in self._replay.path(step)[:-1])]
        changed = {
            row.name for row in rows if row.kind is Kind.TOOL and row.differs and not _is_inner(row, rows)
        }
        acting = {step.name for step in made if not step.attributes.get(spanformat.READ_ONLY)}
        for name in sorted(changed | acting):
            own = [step for step in self._replay.details(self._replay.steps) if _is_call_of(step, name)]
            if any(step not in made for step in own) or volatile(name):
                continue  # some are made by a tool that the test serves whole
            if all(step.kind is Kind.TOOL for step in own):
                found.calls[name] = [self._steady(values.untagged(step.state.input)) for step in own]
                partners = {row.replay.id: row.original for row in rows if row.replay}
                found.calls_before[name] = [
                    values.untagged(self._original.detail(then).state.input) if then else None
                    for then in (partners.get(step.id) for step in own)
                ]
            else:
                found.counts[name] = len(own)
        return found

    def _facts(self, step: str | None, output: Json, changes: list[Change]) -> list[tuple[Fact, Json]]:
        facts: list[tuple[Fact, Json]] = []
        last_words: list[tuple[Fact, Json]] = []
        for change in changes or [Change("", None, output, "added")]:
            parts = paths.split(change.path)
            in_message = any(_is_message(_at(output, parts[:depth])) for depth in range(len(parts)))
            if change.kind == "removed":
                if not in_message and _at(output, parts) is ...:
                    facts.append(
                        (Fact(step=step, path=change.path, absent=True), values.untagged(change.before))
                    )
                continue
            for place, leaf in _leaves(_at(output, parts), parts):
                value = values.untagged(leaf)
                is_whole = place == parts and change.kind == "changed"
                unmoved = not is_whole and step is None and same(_at(self._chosen.state.input, place), leaf)
                if (
                    leaf is ...
                    or unmoved
                    or is_stopwatch(paths.join(place), value, self._windows)
                    or self._steady(value) != value
                ):
                    continue
                fact = Fact(step=step, path=paths.join(place), value=value)
                entry = fact, values.untagged(change.before) if is_whole else ...
                if not any(_is_message(_at(output, place[:depth])) for depth in range(len(place))):
                    facts.append(entry)
                elif "content" in place and value:
                    last_words = [entry]  # the model's other messages are the recording's, not the code's
        return [*facts[: _MOST_FACTS - len(last_words)], *last_words]

    def _steady(self, value: Json) -> Json:
        if isinstance(value, dict):
            return {
                key: ... if is_stopwatch(key, item, self._windows) else self._steady(item)
                for key, item in value.items()
            }
        if isinstance(value, list):
            return [self._steady(item) for item in value]
        is_fresh = isinstance(value, str) and not self._given.issuperset(UUID.findall(value))
        return ... if is_fresh or stable(value, windows=self._windows) != value else value


def _is_changed_node(row: Row) -> bool:
    step = row.replay
    ran = step and step.kind is Kind.NODE and step.status is Status.OK and step.origin is not Origin.RECORDED
    return bool(ran and row.output_changes)


def _is_inner(row: Row, rows: list[Row]) -> bool:
    depth = row.depth
    for above in reversed(rows[: next(at for at, each in enumerate(rows) if each is row)]):
        if above.depth < depth:
            if above.kind in CALL_KINDS:
                return True
            depth = above.depth
    return False


def _is_call_of(step: StepDetail, name: str) -> bool:
    return step.name == name and step.kind not in (Kind.NODE, Kind.GRAPH)


def _is_message(json: Json) -> bool:
    if not isinstance(json, dict) or "content" not in json:
        return False
    return "role" in json or (tag_of(json) or "").endswith(("Message", "MessageChunk"))


def _at(json: Json, parts: paths.Parts) -> Json:
    try:
        return paths.get(json, paths.join(parts))
    except values.InvalidValue:
        return ...


def _leaves(json: Json, place: paths.Parts) -> Iterator[tuple[paths.Parts, Json]]:
    """A short list of plain values counts as one."""
    tag = tag_of(json)
    if tag in LOSSY:
        return
    inner = json.get(VALUE, json) if tag else json
    is_flat = isinstance(inner, list) and not any(isinstance(item, dict | list) for item in inner)
    if not inner or not isinstance(inner, dict | list) or (is_flat and len(inner) <= _SHORT_LIST):
        yield place, json
        return
    for parts, item in paths.members(json):
        if not (tag and parts and str(parts[0]).startswith("$")):
            yield from _leaves(item, (*place, *parts))
