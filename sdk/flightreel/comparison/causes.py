"""What may have changed a replay's outcome: something that a person did, or something else."""

import re
from collections.abc import Iterator, Sequence
from itertools import starmap

from flightreel.calls.active import ENTRY_CODE, ENTRY_METHODS
from flightreel.comparison.alignment import Pair, Tree
from flightreel.comparison.result import CodeChange, Doubt, Row
from flightreel.core import spanformat
from flightreel.core.lazy import cached_property
from flightreel.core.spanformat import CALL_KINDS, Json, Kind, Origin, Status
from flightreel.schema.recorded_run import RecordedRun
from flightreel.schema.replays import Caveat
from flightreel.schema.runs import Step
from flightreel.values import lossy_paths
from flightreel.values.code_hashes import code_differs
from flightreel.values.markers import MASKED, OPAQUE, WITHHELD
from flightreel.values.reading import Visited, is_lossy, listed, losses_in

_PASSING = re.compile(r"\b(?:429|5\d\d)\b|time.?out|timed out|rate.?limit|overloaded|connect", re.IGNORECASE)
_CONVERSATION = re.compile(r"(?:messages|input|contents)\[(\d+)\]")

_ASK_THE_RECORDING = "Stub it with the recorded answer, or check that the old code fails on today's data."
_REPEAT = "Repeat the replay in a batch, to see how often it ends this way."
_TEST_IT = "It is masked or withheld, so check that value in a test of your own."
SUPPLY = "Supply it with an edit or with init(replay_context=...)."
UNEXPLAINED = Doubt(
    kind="unexplained",
    cause="The outcome changed, but no code that ran has changed, and nothing was edited or stubbed.",
    advice="Look for what is not recorded: a setting, a global variable, a library's version or chance.",
)


class Causes:
    """`until` is a moment of the replay, in epoch nanoseconds. What began later cannot be the cause."""

    def __init__(
        self,
        original: RecordedRun,
        replay: RecordedRun,
        trees: tuple[Tree, Tree],
        rows: dict[Pair, Row],
        caveats: Sequence[Caveat],
    ) -> None:
        self._original, self._replay, self._trees = original, replay, trees
        self._rows, self._caveats = rows, caveats

    def doubt(self, until: int) -> Doubt | None:
        """The first cause that is nobody's doing."""
        return next(self._doubts(until), None)

    def _doubts(self, until: int) -> Iterator[Doubt]:
        for pair, row in self._begun(until):
            if row.kind in CALL_KINDS and (doubt := self._of_call(pair, row)):
                yield doubt
        for caveat in self._caveats:
            step = self._replay.get(caveat.step_id)
            if step and step.start_ns > until:
                continue
            said = f"{caveat.name}: {caveat.detail}".strip(": ")
            if caveat.kind == "lossy" and not caveat.harmless:
                yield Doubt(kind="lost_value", cause=f"A lost value may be the cause. {said}", advice=SUPPLY)
            elif caveat.kind == "chance":
                yield Doubt(kind="chance", cause=f"Chance may be the cause. {said}", advice=_REPEAT)
            elif caveat.kind == "live_read" and not self._is_of_a_call(caveat, step):
                advice = "Check that the old code still ends as recorded on today's data."
                yield Doubt(kind="todays_data", cause=f"Today's data may be the cause. {said}", advice=advice)

    def _of_call(self, pair: Pair, row: Row) -> Doubt | None:
        """A live call that asks something new is the code's doing. One that asks the same is not."""
        before, after = pair.original, pair.replay
        if after is None or after.origin is not Origin.EXECUTED or after.edited:
            return None
        if row.kind is Kind.TOOL and (after.id not in self._ran_live or self._has_new_code(pair)):
            return None
        if before is None:
            if not self._stands_for_another(pair):
                return None
        elif row.input_changes:
            if before.status is Status.FAILED:
                if after.status is Status.FAILED or not _PASSING.search(row.original_error or ""):
                    return None
                cause = f"{row.label} was called again, and its recorded error may have been a passing one."
                return Doubt(
                    kind="chance", cause=cause, advice="Stub that call with the error, or handle it."
                )
            if not (row.kind is Kind.DATA and _is_reworded(row) and row.output_changes):
                return None
        elif not row.differs and not self._lacks_answer(before):
            return None
        if row.kind is Kind.MODEL:
            cause = f"{row.label} was asked the same again and answered otherwise, which may be chance."
            return Doubt(kind="chance", cause=cause, advice=_REPEAT)
        cause = f"{row.label} ran live, so today's data may be the cause."
        return Doubt(kind="todays_data", cause=cause, advice=_ASK_THE_RECORDING)

    def _stands_for_another(self, pair: Pair) -> bool:
        """A new read that takes the place of a recorded one, or of one that was never recorded."""
        if pair.step.kind is Kind.MODEL:
            return False
        root = self._original.detail(self._original.root)
        if pair.step.kind is Kind.DATA and spanformat.DATA not in root.attributes:
            return bool(pair.parent and pair.parent.original)
        return (pair.parent, pair.step.kind) in self._missing_reads

    @cached_property
    def _missing_reads(self) -> set[tuple[Pair, Kind]]:
        """Each step that no longer makes a recorded call, with that call's kind."""
        return {
            (pair.parent, pair.step.kind)
            for pair, row in self._rows.items()
            if pair.parent
            and row.state == "missing"
            and pair.step.kind is not Kind.TOOL
            and pair.step.status is Status.OK
        }

    def _lacks_answer(self, call: Step) -> bool:
        output = self._original.detail(call).state.output
        return isinstance(output, dict) and spanformat.ROWS_MISSING in output

    def _is_of_a_call(self, caveat: Caveat, step: Step | None) -> bool:
        return bool(step and step.kind in CALL_KINDS and step.name == caveat.name)

    @cached_property
    def _ran_live(self) -> set[str | None]:
        return {caveat.step_id for caveat in self._caveats if caveat.kind in ("live_read", "live_call")}

    @cached_property
    def _read_changed_file(self) -> set[str | None]:
        return {caveat.step_id for caveat in self._caveats if caveat.kind == "code_changed"}

    def explain(self, until: int, code_changes: Sequence[CodeChange]) -> bool:
        """Whether an edit, a stub, an answer or a change of code had a part by then."""
        reused = {caveat.name for caveat in self._caveats if caveat.kind == "answer_reused"}
        return self.has_new_code(until, code_changes) or any(
            pair.step.edited
            or pair.step.origin is Origin.STUBBED
            or (self._asked_a_person(pair) and pair.step.name not in reused)
            for pair, _ in self._begun(until)
        )

    def has_new_code(self, until: int, code_changes: Sequence[CodeChange]) -> bool:
        if any(caveat.kind == "code_changed" and caveat.name != "init" for caveat in self._caveats):
            return True
        if any(change.kind != "changed" for change in code_changes):
            return True
        changed = _names(code_changes)
        for pair, row in self._begun(until):
            if row.name in changed:  # a served node counts too: its hash covers its routers, which do run
                return True
            if row.state == "skipped" or pair.step.origin is Origin.RECORDED:
                continue
            if self._has_new_code(pair) or (row.kind is Kind.MODEL and self._is_set_up_anew(row)):
                return True
        return False

    def _begun(self, until: int) -> Iterator[tuple[Pair, Row]]:
        return (
            (pair, row) for pair, row in self._rows.items() if pair.replay and pair.step.start_ns <= until
        )

    def _asked_a_person(self, pair: Pair) -> bool:
        def paused(each: Pair) -> bool:
            sides = zip(self._trees, (each.original, each.replay), strict=True)
            return any(step and tree.first_attempt(step).status is Status.PAUSED for tree, step in sides)

        return paused(pair) and not any(map(paused, pair.children))

    def _has_new_code(self, pair: Pair) -> bool:
        if not (pair.original and pair.replay and pair.step.kind in (Kind.GRAPH, Kind.NODE, Kind.TOOL)):
            return False
        if pair.replay.id in self._read_changed_file:
            return True
        then, now = self._original.detail(pair.original), self._replay.detail(pair.replay)
        if now.kind is Kind.GRAPH:
            old, new = (step.attributes.get(spanformat.GRAPH) or {} for step in (then, now))
            is_rebuilt = (then.name, old.get("edges")) != (now.name, new.get("edges"))
            return is_rebuilt or code_differs(old.get("code"), new.get("code"))
        old, new = (
            {"": step.entry.get(ENTRY_CODE), **step.entry.get(ENTRY_METHODS, {})} for step in (then, now)
        )
        return any(code_differs(code, new.get(name)) for name, code in old.items())

    def _is_set_up_anew(self, row: Row) -> bool:
        """The model, its settings, its tools or its instructions differ. No hash covers those of an agent."""
        if row.original is None or row.replay is None:
            return False
        request = self._replay.detail(row.replay).state.input
        return row.original.name != row.name or any(
            not (said := _CONVERSATION.match(change.path)) or _is_instruction(request, said, change.path)
            for change in row.input_changes
        )

    def beyond_comparing(self, code_changes: Sequence[CodeChange]) -> Doubt | None:
        """A value that the replay made, and of which the recording keeps only a marker."""
        visited: Visited = {}  # what is in them has given no doubt
        ran = [row for row in self._rows.values() if row.state == "same" and _ran(row.replay)]
        for row in reversed(ran):  # inner steps first
            assert row.original and row.replay
            output = [
                self._original.detail(row.original).state.output,
                self._replay.detail(row.replay).state.output,
            ]
            if not is_lossy(output, visited) or losses_in(output) <= self._given:
                continue
            made = [
                (path, kind)
                for side in output
                for path, kind in lossy_paths(
                    side, counts=lambda marker: not losses_in(marker) <= self._given
                )
                if kind != MASKED or (MASKED, None) not in self._given
            ]
            made = list(dict.fromkeys(made))
            is_secret = all(kind == MASKED for _, kind in made) or (OPAQUE, WITHHELD) in losses_in(output)
            return Doubt(
                kind="not_compared",
                cause=f"The rest is equal, but {row.label} gave what is not recorded: {listed(made)}.",
                advice=_TEST_IT
                if is_secret
                else "Register its class with init(types=...), or return less, and record again.",
            )
        changed = _names(code_changes)
        mended = [
            (pair, [step, *self._replay.children(step)])
            for pair, row in reversed(self._rows.items())
            if (step := pair.replay) and _ran(step) and row.state == "same"
            if step.name in changed or self._has_new_code(pair)
        ]
        self._replay.details([step for _, steps in mended for step in steps])  # in one fetch
        return next(filter(None, starmap(self._new_secret, mended)), None)

    def _new_secret(self, pair: Pair, with_children: list[Step]) -> Doubt | None:
        """Any two masked values look equal, so one that changed code came up with may have changed too."""
        own, *inner = self._replay.details(with_children)
        made = [own.state.output, *(step.state.input for step in inner if step.kind is Kind.TOOL)]
        if not is_lossy(made):
            return None
        root = self._replay.detail(self._replay.root)
        given = [own.state.input, own.entry, root.state.input, root.entry]
        given += [step.state.output for step in inner]
        if not (fields := sorted(_masked_fields(made) - _masked_fields(given))):
            return None
        return Doubt(
            kind="not_compared",
            cause=f"The rest is equal, but {self._rows[pair].label} has changed, and gave what is not "
            f"recorded: {listed([(field, MASKED) for field in fields])}.",
            advice=_TEST_IT,
        )

    @cached_property
    def _given(self) -> set[tuple[str, str | None]]:
        """The losses that the replay was handed, and so may merely pass on."""
        found: set[tuple[str, str | None]] = set()
        seen: set[tuple[str, str | None]] = set()
        moments: list[tuple[int, bool, Json]] = []
        for step in self._replay.details(self._replay.steps):
            moments.append((step.start_ns, True, [step.state.input, step.entry]))
            moments.append((step.end_ns or step.start_ns, not _ran(step), step.state.output))
        visited: Visited = {}
        for _, is_given, json in sorted(moments, key=lambda moment: moment[0]):
            if is_lossy(json, visited):
                new = losses_in(json) - seen
                seen |= new
                found |= new if is_given else set()
        return found - {(OPAQUE, WITHHELD)}


def _names(code_changes: Sequence[CodeChange]) -> set[str]:
    return {name for change in code_changes for name in (change.node, change.node.rpartition("/")[2])}


def _ran(step: Step | None) -> bool:
    """Whether the application's own code made its output."""
    own = step and step.kind in (Kind.GRAPH, Kind.NODE, Kind.TOOL)
    return bool(step and own and step.origin not in (Origin.RECORDED, Origin.STUBBED))


def _masked_fields(payloads: list[Json]) -> set[str]:
    """The names under which a whole value is masked."""
    markers = set(lossy_paths(payloads)) - set(lossy_paths(payloads, counts=lambda _: False))
    paths = (path.rpartition(".") for path, kind in markers if kind == MASKED)
    return {name.partition("[")[0] for _, dot, name in paths if dot}


def _is_reworded(row: Row) -> bool:
    """The statement differs, and the values that it asks about do not."""
    return not any(change.path.startswith("param") for change in row.input_changes)


def _is_instruction(request: Json, said: re.Match[str], path: str) -> bool:
    try:
        message = request[said[0].partition("[")[0]][int(said[1])]
        return bool({message.get("role"), message.get("type")} & {"system", "developer"}) or (
            "instructions" in path
        )
    except (LookupError, TypeError, AttributeError):
        return False
