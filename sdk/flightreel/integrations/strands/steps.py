"""What the steps of agents, graphs and swarms have in common."""

from typing import Any

from flightreel.core.spanformat import Kind
from flightreel.integrations import from_top
from flightreel.integrations.strands.state import INVOCATION, Shared, own_keys, set_invocation


class StrandsStep(from_top.FrameworkStep):
    integration = "strands"
    servable = False  # its reader may want the events, which only running it gives
    shared: Shared | None = None

    def __init__(
        self, kind: Kind, name: str, arguments: dict[str, Any], source: Any, invocation: dict[str, Any] | None
    ) -> None:
        super().__init__(kind, name, arguments)
        self.source, self.invocation = source, invocation

    def state(self) -> dict[str, Any]:
        return {INVOCATION: own_keys(self.invocation)}

    def set_state(self, state: dict[str, Any]) -> None:
        if INVOCATION in state:
            self.invocation = {} if self.invocation is None else self.invocation
            set_invocation(self.invocation, state[INVOCATION])

    def waits_for(self, result: Any) -> Any:
        return [{"name": each.name, "reason": each.reason} for each in result.interrupts or ()] or None

    def keeps(self, item: Any) -> bool:
        # Events carry the keys of the invocation state, which may have one of this name.
        return "result" in item and hasattr(item["result"], "interrupts")

    def is_last(self, item: Any) -> bool:
        return True

    def join(self, items: list[Any]) -> Any:
        return items[-1]["result"]


def node_of(executor: Any) -> tuple[Any, str] | None:
    """The graph or swarm that is running it, and its id there."""
    outer = from_top.enclosing()
    if isinstance(outer, StrandsStep) and outer.kind is Kind.GRAPH:
        for key, node in getattr(outer.source, "nodes", {}).items():
            if node.executor is executor:
                return outer.source, key
    return None
