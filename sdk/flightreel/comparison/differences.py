"""Which differences between two runs' payloads count: generated ids and timing do not."""

import re
from collections.abc import Sequence

from flightreel.core.lazy import cached_property
from flightreel.core.spanformat import CALL_KINDS, UTC_OFFSET, Json
from flightreel.schema.import_time import import_window, imported_at
from flightreel.schema.recorded_run import RecordedRun
from flightreel.values.diff import Change, diff, same
from flightreel.values.markers import CLASS, OPAQUE, tag_of
from flightreel.values.reading import Visited
from flightreel.values.stable import UUID, Window, stable, volatile

_STOPWATCH = re.compile(
    r"(?:^|[._])(?:(?:elapsed|latency|took)(?:_time)?(?:_(s|secs?|seconds|ms|us|ns))?|duration_(ms|us|ns))$"
)
_PER_SECOND = {"ms": 1e3, "us": 1e6, "ns": 1e9, None: 1e3}
_ADDRESS = re.compile(r" at 0x[\da-f]+")


class Differences:
    def __init__(self, original: RecordedRun, replay: RecordedRun) -> None:
        self._original, self._replay = original, replay
        self._texts: dict[str, str] = {}
        self._windows = [run.window for run in (original, replay) if run.steps]

    @cached_property
    def _import_windows(self) -> list[Window]:
        """If the replay's modules were shown the original's time of import."""
        if not (self._original.steps and self._replay.steps):
            return []
        roots = [run.detail(run.root) for run in (self._original, self._replay)]
        return [import_window(roots[0])] if abs(imported_at(roots[0]) - imported_at(roots[1])) < 10**6 else []

    def between(self, before: Json, after: Json) -> list[Change]:
        if same(before, after):
            return []
        windows = [*self._windows, *self._import_windows]
        changes = diff(
            *(
                stable(json, windows=windows, utc_offset=self._utc_offset, known=self._texts)
                for json in (before, after)
            )
        )
        return [change for change in changes if not self._is_incidental(change)]

    def in_errors(self, before: str | None, after: str | None) -> bool:
        return bool(self.between(_ADDRESS.sub("", before or ""), _ADDRESS.sub("", after or "")))

    def _is_incidental(self, change: Change) -> bool:
        before, after = change.before, change.after
        if isinstance(before, int | float) and isinstance(after, int | float):
            return all(is_stopwatch(change.path, each, self._windows) for each in (before, after))
        if tag_of(before) == OPAQUE and _class_of(before) == _class_of(after):
            return True  # it is beyond comparing, which the verdict says
        old, new = _id_text(before), _id_text(after)
        if old is None or new is None or UUID.split(old) != UUID.split(new) or old == new:
            return False
        (made_before, seen_before), (made_now, _) = self._ids
        pairs = zip(UUID.findall(old), UUID.findall(new), strict=True)
        return all(a == b or (a in made_before and b in made_now and b not in seen_before) for a, b in pairs)

    @cached_property
    def _utc_offset(self) -> int | None:
        """The collector need not be in the application's time zone."""
        original = self._original
        offset = original.detail(original.root).attributes.get(UTC_OFFSET) if original.steps else None
        return offset if isinstance(offset, int) else None

    @cached_property
    def _ids(self) -> list[tuple[set[str], set[str]]]:
        return [_made_and_seen(self._original), _made_and_seen(self._replay)]


def is_stopwatch(path: str, number: Json, windows: Sequence[Window]) -> bool:
    """Whether it is named as a measured time, and a run lasted long enough to measure it."""
    named = _STOPWATCH.search(path)
    if not named or type(number) not in (int, float):
        return False
    longest = max((end - start for start, end in windows), default=0) / 1e9
    return bool(0 <= number <= longest * _PER_SECOND.get(named[1] or named[2], 1) + 0.5)


def _class_of(json: Json) -> str:
    """Without its module, which 0.1 gave as `__main__` for a script."""
    tag = tag_of(json)
    return str(json.get(CLASS) if tag == OPAQUE else tag).rpartition(":")[2]


def _id_text(json: Json) -> str | None:
    text = json.get("$value") if isinstance(json, dict) and json.get("$type") == "uuid" else json
    return text if isinstance(text, str) else None


def _made_and_seen(recording: RecordedRun) -> tuple[set[str], set[str]]:
    """The ids that the run's own code made up, and all that it held.

    One that came in, with the input, an edit or a call's result, may be a customer's.
    """
    moments: list[tuple[int, bool, Json]] = []
    for step in recording.details(list(recording.with_continuations())):
        moments.append(
            (step.start_ns, not (step.parent_id is None or step.edited), [step.state.input, step.entry])
        )
        made = step.kind not in CALL_KINDS and not step.edited
        moments.append((step.end_ns or step.start_ns, made, [step.state.output, step.state.error]))
    made_here: set[str] = set()
    seen: set[str] = set()
    visited: Visited = {}
    for _, made, json in sorted(moments, key=lambda moment: moment[:2]):
        new = volatile(json, visited) - seen
        seen |= new
        if made:
            made_here |= new
    return made_here, seen
