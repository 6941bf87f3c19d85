"""Finds state that recorded nodes changed in place, which serving their results would leave out."""

from collections.abc import Iterator, Sequence
from typing import Any

from langgraph.types import Command

from flightreel import values
from flightreel.core import spanformat
from flightreel.core.spanformat import Json, Status
from flightreel.integrations.langgraph import names, snapshot, structure
from flightreel.schema.recorded_run import RecordedRun
from flightreel.schema.runs import Step, StepDetail
from flightreel.values.diff import same
from flightreel.values.stable import stable


def changed_in_place(
    recording: RecordedRun, nodes: list[Step], following: Step | None, graph: structure.Graph
) -> set[str]:
    """The keys whose values after a superstep are not what its nodes' writes account for.

    `following` is the first node of the next superstep.
    """
    parent, wave = recording.path(nodes[0])[-2], recording.details(nodes)
    later = recording.detail(following or parent)
    first = next((step for step in wave if names.WITHHELD not in step.entry), None)
    if (
        first is None
        or names.WITHHELD in later.entry
        or (following is None and parent.status is not Status.OK)
    ):
        return set()
    after = snapshot.state_json(later) if following else later.exit.get(spanformat.EXIT_STATE, {})
    written = {name for step in wave for name in step.exit.get(spanformat.EXIT_WRITTEN, ())}
    written.update(
        name for step in wave for *_, writes in step.entry.get(names.FINISHED, ()) for name, _ in writes
    )
    changed = set()
    for name, before in snapshot.state_json(first).items():
        if not isinstance(before, dict | list) or name not in after:
            continue
        if name not in written:
            differs = not same(before, after[name])
        else:
            expected = _reduced(graph.channels.get(name), name, before, wave)
            differs = expected is not None and not same(stable(expected), stable(after[name]))
        if differs:
            changed.add(name)
    return changed


def _reduced(channel: Any, name: str, before: Json, wave: list[StepDetail]) -> Json:
    """What the key's reducer makes of the recorded writes. None if there is none, or they are not known."""
    if not (hasattr(channel, "operator") or hasattr(channel, "reducer")):
        return None
    if any(names.FINISHED in step.entry or names.WITHHELD in step.exit for step in wave):
        return None
    writers = [step for step in wave if name in step.exit.get(spanformat.EXIT_WRITTEN, ())]
    # LangGraph applies the writes of edges' nodes by name, and then those of Sends in their order.
    writers.sort(key=lambda step: (len(step.key or ""), step.key or step.name))
    try:
        written = [[value for key, value in _writes(step) if key == name] for step in writers]
        channel = channel.from_checkpoint(values.decode(before))
        channel.update([value for own in written for value in own])
        return values.encode(channel.get()) if all(written) else None
    except Exception:  # the application's reducer, perhaps on a value that was not recorded
        return None


def _writes(step: StepDetail) -> Iterator[Sequence[Any]]:
    if names.WRITES in step.exit:
        yield from values.decode(step.exit[names.WRITES])
        return
    yield from values.decode(step.exit.get(names.SENT, []))
    output = values.decode(step.state.output)
    for part in output if isinstance(output, list | tuple) else [output]:
        update = part.update if isinstance(part, Command) else part
        yield from (update if isinstance(update, dict) else getattr(update, "__dict__", {})).items()
