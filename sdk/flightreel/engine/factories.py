"""Calls a function that builds a graph: a plain factory, or a web application's lifespan."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

from flightreel.core.errors import Refused
from flightreel.core.signatures import signature_of
from flightreel.integrations import replayers
from flightreel.integrations.langgraph import manifest
from flightreel.integrations.langgraph.manifest import Surroundings
from flightreel.integrations.replayers import Graph
from flightreel.replay import clock
from flightreel.replay.resources import Resources

SUPPLIED = ("checkpointer", "saver", "store")
"""Parameters that get None, since a replay brings its own."""


@dataclass(frozen=True)
class Factory:
    """A function that builds a graph."""

    function: Callable[..., Any]
    key: str | None = None
    """Its key in a langgraph.json."""
    spare: bool = False
    """APP also names its module, whose import may have built the same graph."""

    @property
    def varies(self) -> bool:
        """Whether a recorded run may get another graph from it than the one that was announced."""
        return _takes_config(self.function) or manifest.runtime_parameter(self.function) is not None

    def build(self, recorded: Surroundings | None, resources: Resources) -> list[Graph]:
        function = self.function
        name = getattr(function, "__qualname__", repr(function))
        try:
            with clock.time_of_factory(per_run=self.varies):
                if _is_lifespan(function):
                    graphs = _built_by_lifespan(function, resources)
                    problem = "built no graph"
                else:
                    made = _call(function, recorded)
                    graphs = _graphs_in(made) or _graphs_in(resources.resolve(made))
                    problem = f"returned a {type(made).__name__}, which is not a compiled graph"
        except Exception as error:
            raise Refused(f"{name} failed to build the graph ({type(error).__name__}: {error}).") from error
        if not graphs:
            raise Refused(f"{name} {problem}.")
        return [manifest.as_served(graph, self.key) if self.key else graph for graph in graphs]


def _graphs_in(made: object) -> list[Graph]:
    """A function may return its graph beside other things, such as a connection."""
    if graph := replayers.adapt(made):
        return [graph]
    parts = made.values() if isinstance(made, Mapping) else made if isinstance(made, tuple) else ()
    return list(filter(None, map(replayers.adapt, parts)))


def _is_lifespan(function: Callable[..., Any]) -> bool:
    parameters = list(signature_of(function).parameters)
    named = getattr(function, "__name__", "").endswith("lifespan")
    return len(parameters) == 1 and (named or parameters == ["app"])


def _built_by_lifespan(lifespan: Callable[..., Any], resources: Resources) -> list[Graph]:
    """It may keep a graph anywhere: in `app.state`, in a global or in what it yields."""
    names = list(getattr(inspect.unwrap(lifespan), "__globals__", {}).values())
    served = (each for each in names if any(cls.__name__ == "Starlette" for cls in type(each).__mro__))
    app = next(served, None) or SimpleNamespace(state=SimpleNamespace())
    older = {id(graph.source): graph for graph in replayers.graphs()}
    state = resources.resolve(lifespan(app))
    kept = _graphs_in(state) or _graphs_in(vars(app.state).get("_state"))
    return kept or [graph for graph in replayers.graphs() if id(graph.source) not in older]


def _call(function: Callable[..., Any], recorded: Surroundings | None) -> Any:
    config = recorded.config if recorded else {"configurable": {}}
    parameters = signature_of(function).parameters
    if wants_runtime := manifest.runtime_parameter(function):
        arguments = dict.fromkeys(parameters, config)
        return function(**arguments | {wants_runtime: manifest.server_runtime(recorded)})
    absent = {
        name: None for name, each in parameters.items() if name in SUPPLIED and each.default is each.empty
    }
    return function(config, **absent) if _takes_config(function) else function(**absent)


def _takes_config(factory: Callable[..., Any]) -> bool:
    """An optional first parameter with another name, such as `model=None`, is not for the config."""
    first = next(iter(signature_of(factory).parameters.values()), None)
    if first is None or first.kind not in (first.POSITIONAL_ONLY, first.POSITIONAL_OR_KEYWORD):
        return False
    if first.name in SUPPLIED or _is_lifespan(factory):
        return False
    return first.default is first.empty or "config" in first.name
