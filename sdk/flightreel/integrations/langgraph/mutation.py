"""Finds state that recorded nodes changed in place, which serving their results would leave out."""

import operator

from flightreel import spanformat
from flightreel.integrations.langgraph import names, snapshot, structure
from flightreel.models import Step, StepDetail
from flightreel.replay.recording import Recording
from flightreel.spanformat import Json, Kind, Status
from flightreel.values.diff import same


def changed_in_place(recording: Recording, node: Step, graph: structure.Graph) -> set[str]:
    """The keys whose values after the node's superstep are not what its writes account for."""
    parent = recording.path(node)[-2]
    nodes = [step for step in recording.children(parent) if step.kind is Kind.NODE]
    wave = recording.details([step for step in nodes if step.superstep == node.superstep])
    following = next((step for step in nodes if (step.superstep or 0) > (node.superstep or 0)), None)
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
            appends = getattr(graph.channels.get(name), "operator", None) is operator.add
            differs = appends and _grew_more(name, before, after[name], wave)
        if differs:
            changed.add(name)
    return changed


def _grew_more(name: str, before: Json, after: Json, wave: list[StepDetail]) -> bool:
    """Whether a list is longer than the items that nodes returned for it make it."""
    outputs = [step.state.output for step in wave if name in step.exit.get(spanformat.EXIT_WRITTEN, ())]
    added = [output.get(name) if isinstance(output, dict) else None for output in outputs]
    aside = any(names.SENT in step.exit or names.FINISHED in step.entry for step in wave)
    if aside or not all(isinstance(part, list) for part in (before, after, *added)):
        return False
    return len(after) > len(before) + sum(len(part or ()) for part in added)
