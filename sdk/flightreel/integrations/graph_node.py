"""What a tool can learn about the node that calls it, without importing that node's framework."""

from typing import Any, Protocol

from flightreel.core.slots import Slot
from flightreel.core.spanformat import Kind
from flightreel.recording import current_step


class GraphNode(Protocol):
    """A running node whose tools can write to the graph's channels directly."""

    def write_count(self) -> int: ...

    def writes_since(self, count: int, *, claim: bool) -> list[list[Any]]:
        """Tools that run side by side share one list, so writes that one has claimed are left out."""

    def repeat_writes(self, writes: list[list[Any]]) -> None: ...

    def answers(self) -> list[Any]:
        """What a person has answered to its interrupts."""


GRAPH_NODE: Slot[GraphNode] = Slot()


def node_around() -> GraphNode | None:
    step = current_step()
    while step and step.kind is not Kind.NODE:
        step = step.parent
    return step.slots.get(GRAPH_NODE) if step else None
