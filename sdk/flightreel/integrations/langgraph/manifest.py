"""What LangGraph's server does for the graphs in a langgraph.json, done without it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from flightreel import values
from flightreel.core.signatures import signature_of
from flightreel.core.spanformat import Json
from flightreel.integrations import replayers
from flightreel.integrations.replayers import Graph


@dataclass(frozen=True)
class Surroundings:
    """What a recorded run was given, for the function that builds its graph."""

    config: Any
    context: Json = None

    @property
    def graph_key(self) -> str | None:
        """The key in langgraph.json under which the server ran it."""
        key = self.config.get("configurable", {}).get("graph_id")
        return key if isinstance(key, str) else None


def as_served(graph: Graph, key: str) -> Graph:
    """The server names an unnamed graph after its key."""
    source: Any = graph.source
    if getattr(source, "name", None) != "LangGraph":
        return graph
    return replayers.adapt(source.copy({"name": key})) or graph


def runtime_parameter(factory: Callable[..., Any]) -> str | None:
    """The parameter that takes a `ServerRuntime`. Its annotation may be a string that cannot be resolved."""
    parameters = signature_of(factory).parameters.values()
    return next((each.name for each in parameters if "ServerRuntime" in str(each.annotation)), None)


def server_runtime(recorded: Surroundings | None) -> Any:
    """As for a run if one was recorded, and otherwise as for a look at the graph's shape."""
    from langgraph.store.memory import InMemoryStore
    from langgraph_sdk import runtime

    if recorded is None:
        return runtime._ReadRuntime(access_context="assistants.read", store=InMemoryStore())
    return runtime._ExecutionRuntime(
        access_context="threads.create_run",
        user=recorded.config.get("configurable", {}).get("langgraph_auth_user"),
        store=InMemoryStore(),
        # A factory gets the request's JSON, which the graph only later turns into its context class.
        context=values.untagged(recorded.context),
    )
