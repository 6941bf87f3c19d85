"""Finds state that recorded nodes changed in place, which serving their results would leave out."""

from flightreel import spanformat
from flightreel.integrations.langgraph import names, snapshot
from flightreel.models import Step
from flightreel.replay.recording import Recording
from flightreel.spanformat import Kind, Status
from flightreel.values.diff import same


def changed_in_place(recording: Recording, node: Step) -> set[str]:
    """The keys that differ after the node's superstep, though no node of it wrote to them."""
    graph = recording.path(node)[-2]
    nodes = [step for step in recording.children(graph) if step.kind is Kind.NODE]
    wave = recording.details([step for step in nodes if step.superstep == node.superstep])
    following = next((step for step in nodes if (step.superstep or 0) > (node.superstep or 0)), None)
    later = recording.detail(following or graph)
    first = next((step for step in wave if names.WITHHELD not in step.entry), None)
    if (
        first is None
        or names.WITHHELD in later.entry
        or (following is None and graph.status is not Status.OK)
    ):
        return set()
    after = snapshot.state_json(later) if following else later.exit.get(spanformat.EXIT_STATE, {})
    written = {name for step in wave for name in step.exit.get(spanformat.EXIT_WRITTEN, ())}
    written.update(
        name for step in wave for *_, writes in step.entry.get(names.FINISHED, ()) for name, _ in writes
    )
    return {
        name
        for name, json in snapshot.state_json(first).items()
        if isinstance(json, dict | list)
        and name in after
        and name not in written
        and not same(json, after[name])
    }
