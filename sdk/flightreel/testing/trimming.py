"""Cuts a run down to what one replay of it needs, with that replay's calls in place of its own.

Nodes and graphs keep their names and times, by which a replay finds its way. Only those that are
restored or served keep their values.
"""

from typing import Any

from flightreel.calls.active import ANY_CODE, ENTRY_CODE, ENTRY_METHODS
from flightreel.calls.call import CALL_ID
from flightreel.core import spanformat
from flightreel.core.spanformat import CALL_KINDS, Kind, Origin, Status
from flightreel.integrations.plain.execution import FROM_TOP
from flightreel.schema.recorded_run import RecordedRun
from flightreel.schema.runs import Run, Step, StepDetail
from flightreel.testing.case import Part

_FLOW = (Kind.GRAPH, Kind.NODE)
_UNREAD_ATTRIBUTES = (
    *("gen_ai.", "http.", "url.", "server.", "user.", "flightreel.replay."),
    *(spanformat.TAGS, spanformat.METADATA, spanformat.EDITED, spanformat.HELD, spanformat.ORIGIN),
    *(spanformat.KIND, spanformat.STATUS, spanformat.KEY, spanformat.SUPERSTEP, spanformat.FIRST_CHUNK_MS),
)


class Trimmer:
    def __init__(
        self, original: RecordedRun, replay: RecordedRun, chosen: Step, *, again: bool = False
    ) -> None:
        """`again` means that `original` is a test's recording, which only holds the code of mended tools."""
        self._original, self._replay, self._chosen, self._again = original, replay, chosen, again
        self._by_id = {step.id: step for step in original.with_continuations()}
        self._path = original.path(chosen)
        self._on_path = {step.id for step in self._path}
        self.pinned_tools: list[str] = []
        """Tools that were part of the fix and ran live, so that the test serves them until they change."""
        made = replay.details([step for step in replay.steps if step.kind in CALL_KINDS])
        self._today = {before.id: call for call in made if (before := self._counterpart(call))}

    def parts(self) -> list[Part]:
        calls = self._calls()
        whole, begun = self._needed()
        kept: dict[str, StepDetail] = {}
        flow = [step for step in self._by_id.values() if step.kind in _FLOW or step.status is Status.PAUSED]
        flow = [step for step in flow if not self._is_passed_over(step)]
        needed = {above.id: above for step in (*flow, self._chosen) for above in self._original.path(step)}
        self._original.details(list(needed.values()))
        for step in needed.values():
            detail = self._original.detail(step)
            kept[step.id] = detail if step.id in whole else _without_ending(detail, step.id in begun)
            if FROM_TOP in detail.attributes and step.parent_id is None:
                # What its caller did, such as answer a question.
                kept[step.id] = kept[step.id].model_copy(update={"exit": detail.exit})
        last = kept.get([self._original, *self._original.continuations][-1].root.id)
        if last and last.end_ns:  # so that every time which the replay has read falls within the run
            kept[last.id] = last.model_copy(update={"end_ns": clock_window(self._original, self._replay)[1]})
        steps = sorted((kept | calls).values(), key=lambda step: step.start_ns)
        return [
            Part(run=_bare_run(each.run), steps=[_bare(step) for step in steps if step.run_id == each.run.id])
            for each in (self._original, *self._original.continuations)
        ]

    def _counterpart(self, step: Step | None) -> Step | None:
        if step is None or self._replay is self._original:
            return step
        return self._by_id.get(step.replays_step or "")

    def _needed(self) -> tuple[set[str], set[str]]:
        """The steps that keep all their values, and those that keep what they began with."""
        original, begun, whole = self._original, set(self._on_path), set()
        for step in self._replay.steps:
            if step.kind in _FLOW and (before := self._counterpart(step)):
                if step.origin is Origin.RECORDED:
                    whole.add(before.id)
                elif step.kind is Kind.GRAPH or FROM_TOP in original.detail(before).attributes:
                    begun.add(before.id)  # a framework's node may run again on the way to the chosen step
        for step in self._path[1:]:
            # State that a node's own span lacks is rebuilt from the nodes before it.
            rebuilt = spanformat.ENTRY_WITHHELD in original.detail(step).entry
            for other in original.children(original.get(step.parent_id)):
                if step.superstep is None or other.superstep is None or other.id == step.id:
                    continue
                if other.superstep == step.superstep or (rebuilt and other.superstep < step.superstep):
                    whole.add(other.id)
        # A pause is answered from the attempt that followed it.
        paused = [step for step in self._by_id.values() if step.status is Status.PAUSED]
        names = {(step.kind, step.name) for step in paused}
        whole.update(step.id for step in self._by_id.values() if (step.kind, step.name) in names)
        for step in self._by_id.values():
            resumed = step.kind is Kind.GRAPH and (step.run_id != original.run.id or step.id in whole)
            if nodes := [child for child in original.children(step) if resumed and child.kind is Kind.NODE]:
                whole.update(node.id for node in nodes if node.superstep == nodes[0].superstep)
                begun.add(step.id)
        return whole, begun

    def _calls(self) -> dict[str, StepDetail]:
        """The replay's calls, each where the call or the caller that it stands for was."""
        replay, placed = self._replay, dict[str, StepDetail]()
        made = [step for step in replay.steps if step.kind in CALL_KINDS and not self._is_within_served(step)]
        for call in replay.details(made):
            before = self._counterpart(call)
            *_, caller = (
                found for step in [replay.root, *replay.path(call)[:-1]] if (found := self._counterpart(step))
            )
            direct = self._counterpart(replay.get(call.parent_id)) is caller
            if before and direct and before.parent_id == caller.id and before.id not in placed:
                place = before.model_dump(include={"id", "run_id", "parent_id", "start_ns", "end_ns"})
            else:
                at = caller.end_ns or self._original.window[1]
                place = {"run_id": caller.run_id, "parent_id": caller.id, "start_ns": at, "end_ns": at}
            graft = call.model_copy(update=place | {"entry": self._entry(call)})
            if before and (call.origin is Origin.RECORDED or call.status is before.status is Status.PAUSED):
                # It did not run, so its own exit may be empty.
                graft.exit = self._original.detail(before).exit | call.exit
            if self._again and before and self._original.detail(before).attributes.get(spanformat.REHEARSED):
                graft.attributes = graft.attributes | {spanformat.REHEARSED: True}
            placed[graft.id] = graft
            if (
                before
                and call.origin is Origin.RECORDED
                and (self._is_mended(call) or spanformat.REHEARSED in graft.attributes)
            ):
                placed |= {
                    step.id: step for step in self._original.details(self._original.descendants(before))
                }
        return placed

    def _is_within_served(self, step: Step) -> bool:
        """The test serves a call whole, unless it holds the chosen step, a graph or the fix."""
        return any(
            above.kind in CALL_KINDS
            and not (self._is_entered(self._counterpart(above)) or self._may_run(self._replay.detail(above)))
            for above in self._replay.path(step)[:-1]
        )

    def _is_passed_over(self, step: Step) -> bool:
        """Whether it lies in a tool that is served whole. A test enters each tool whose graph it holds."""
        around = [above for above in self._original.path(step)[:-1] if above.id in self._today]
        return not all(map(self._is_entered, around))

    def _may_run(self, call: StepDetail) -> bool:
        return bool(call.attributes.get(spanformat.REHEARSED)) or self._is_mended(call)

    def _is_entered(self, call: Step | None) -> bool:
        if call is None:
            return False
        if call.id in self._on_path and call.id != self._chosen.id:
            return True
        today = self._today.get(call.id)
        if not (today and any(step.kind in _FLOW for step in self._original.descendants(call))):
            return False
        return today.origin is Origin.EXECUTED and (
            spanformat.REHEARSED in today.attributes or not today.held
        )

    def _is_mended(self, call: StepDetail) -> bool:
        """Whether it is a tool that ran on other code than the original's."""
        before = self._counterpart(call)
        if before is None or call.origin is Origin.STUBBED or self._is_entered(before):
            return False
        then, now = self._original.detail(before).entry, call.entry
        methods = then.get(ENTRY_METHODS, {})
        changed = then.get(ENTRY_CODE) != now.get(ENTRY_CODE) or any(
            methods.get(name, digest) != digest for name, digest in now.get(ENTRY_METHODS, {}).items()
        )
        return ENTRY_CODE in now and then.get(ENTRY_CODE) != ANY_CODE and (self._again or changed)

    def _entry(self, call: StepDetail) -> dict[str, Any]:
        """A served tool does not run, so its code counts only if the fix was in it."""
        if not self._is_mended(call):
            return call.entry | {ENTRY_CODE: ANY_CODE} if ENTRY_CODE in call.entry else call.entry
        runs = call.attributes.get(spanformat.READ_ONLY) or call.attributes.get(spanformat.REHEARSED)
        if not runs and call.name not in self.pinned_tools:
            self.pinned_tools.append(call.name)
        return call.entry


def clock_window(original: RecordedRun, replay: RecordedRun) -> tuple[int, int]:
    """What a replay's clock may have shown. It runs on past the original's end if the replay goes further."""
    (start, end), (began, ended) = original.window, replay.window
    return start, end + ended - began


def _without_ending(step: StepDetail, keeps_beginning: bool) -> StepDetail:
    """Counts, flags and a hash of its code stay."""
    state = {"output": None, "error": None} | ({} if keeps_beginning else {"input": None})
    entry = {name: json for name, json in step.entry.items() if keeps_beginning or name == ENTRY_CODE}
    exit = {
        name: json
        for name, json in step.exit.items()
        if isinstance(json, int) or (keeps_beginning and name == spanformat.ENTRY_HISTORY)
    }
    return step.model_copy(
        update={"state": step.state.model_copy(update=state), "entry": entry, "exit": exit}
    )


def _bare(step: StepDetail) -> StepDetail:
    attributes = {
        name: value
        for name, value in step.attributes.items()
        if name == CALL_ID or not name.startswith(_UNREAD_ATTRIBUTES)
    }
    kept = ("id", "run_id", "parent_id", "name", "kind", "status", "start_ns", "end_ns", "superstep")
    return StepDetail(
        **{name: getattr(step, name) for name in (*kept, "state", "entry", "exit")},
        key=step.key if step.kind in _FLOW else None,
        attributes=attributes,
    )


def _bare_run(run: Run) -> Run:
    return Run(
        **{name: getattr(run, name) for name, field in Run.model_fields.items() if field.is_required()}
    )
