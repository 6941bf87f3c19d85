"""The graphs that a recorded tool ran, which the hash of its own code does not cover."""

from collections.abc import Callable, Sequence

from flightreel.core import spanformat
from flightreel.core.graph_names import family
from flightreel.core.slots import Slot
from flightreel.core.spanformat import Kind
from flightreel.replay.session import Session
from flightreel.schema.runs import GraphInfo, Shape, Step, StepDetail

TODAYS_GRAPHS: Slot[Callable[[], Sequence[GraphInfo]]] = Slot()
"""In a session: describes every graph that is alive in this process."""


def steps_within(session: Session, tool: Step | None) -> list[Step]:
    """Its graphs and nodes, at any depth."""
    below = session.recording.descendants(tool) if session.recording and tool else []
    return [step for step in below if step.kind in (Kind.GRAPH, Kind.NODE)]


def have_changed(session: Session, tool: Step) -> bool:
    graphs = [step for step in steps_within(session, tool) if step.kind is Kind.GRAPH]
    if not (graphs and session.recording):
        return False
    todays = session.slots[TODAYS_GRAPHS]()
    return any(_has_changed(graph, todays) for graph in session.recording.details(graphs))


def _has_changed(recorded: StepDetail, todays: Sequence[GraphInfo]) -> bool:
    """A graph that is not alive now is built by the tool's own code, whose hash tells."""
    shape = Shape.model_validate(recorded.attributes.get(spanformat.GRAPH) or {})
    nodes = {node.name for node in shape.nodes}
    candidates = [
        graph.shape
        for graph in todays
        if family(graph.name) == family(recorded.name)
        and not nodes.isdisjoint(node.name for node in graph.shape.nodes)
    ]
    return bool(candidates) and not any(map(shape.runs_like, candidates))
