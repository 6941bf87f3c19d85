"""The application's graphs, and which of them a recording belongs to."""

import inspect
from collections.abc import Callable, Collection
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from flightreel.core import settings
from flightreel.core.errors import AppError, Refused, ReplayStopped
from flightreel.engine import startup
from flightreel.engine.loading import import_targets
from flightreel.integrations import replayers
from flightreel.integrations.langgraph import manifest
from flightreel.integrations.langgraph.manifest import Surroundings
from flightreel.integrations.replayers import Graph
from flightreel.replay import clock
from flightreel.replay.resources import Resources
from flightreel.schema.recorded_run import RecordedRun
from flightreel.schema.runs import GraphInfo


@dataclass(frozen=True)
class Factory:
    """A function that builds a graph."""

    function: Callable[..., Any]
    key: str | None = None
    """Its key in a langgraph.json."""

    @property
    def varies(self) -> bool:
        """Whether a recorded run may get another graph from it than the one that was announced."""
        return _takes_config(self.function) or manifest.runtime_parameter(self.function) is not None


class App:
    def __init__(
        self, spec: str, graphs: list[Graph], factories: list[Factory], served: dict[str, Graph] | None = None
    ) -> None:
        self.spec = spec
        self.graphs = graphs
        self.factories = factories
        """Their graphs cannot be known for sure until a recorded config is at hand."""
        self.served = served or {}
        """The graphs of a langgraph.json, by key."""

    def describe(self) -> list[GraphInfo]:
        """Every graph that can be known without a recording, with its schemas."""
        with Resources() as resources:
            graphs = list(self.graphs)
            for factory in self.factories:
                try:
                    graphs.append(_build(factory, None, resources))
                except (ReplayStopped, BaseExceptionGroup):
                    continue  # it needs a real config
            service = {"service": settings.current().named_service}
            return [graph.describe(schemas=True).model_copy(update=service) for graph in graphs]

    def graph_for(self, wanted: GraphInfo, recorded: Surroundings, resources: Resources) -> Graph:
        """The one graph that is today's version of `wanted`."""
        graphs = self._candidates(recorded, resources)
        described = [(graph, graph.describe()) for graph in graphs]
        nodes = {node.name for node in wanted.shape.nodes}
        matches = [(graph, info) for graph, info in described if info.name == wanted.name]
        # Unnamed graphs all share a default name, so the module and then the nodes tell them apart.
        for fits in (
            lambda info: info.module == wanted.module,
            lambda info: nodes == {node.name for node in info.shape.nodes},
            lambda info: not nodes.isdisjoint(node.name for node in info.shape.nodes),
        ):
            matches = [(graph, info) for graph, info in matches if fits(info)] or matches
        if not matches and len(described) == 1:
            # The only candidate may have been renamed.
            matches = [
                pair for pair in described if not nodes.isdisjoint(n.name for n in pair[1].shape.nodes)
            ]
        if len(matches) == 1:
            return matches[0][0]
        if matches:
            raise Refused(
                f"{self.spec} has {len(matches)} graphs named {wanted.name!r}, so the match is ambiguous. "
                "Name one as module:attribute."
            )
        names = ", ".join(sorted({info.name for _, info in described}))
        raise Refused(f"{self.spec} has no graph named {wanted.name!r}. It has: {names}.{startup.stops()}")

    def _candidates(self, recorded: Surroundings, resources: Resources) -> list[Graph]:
        """A run of LangGraph's server names its graph, and its config may not suit the others' factories."""
        key = recorded.graph_key
        if key in self.served:
            return [self.served[key]]
        own = [factory for factory in self.factories if key and factory.key == key]
        built = [_build(factory, recorded, resources) for factory in own or self.factories]
        return built if own else [*self.graphs, *built]


def load_app(
    spec: str, allow: Collection[str] = (), upcoming: Callable[[], RecordedRun] | None = None
) -> App:
    """Import APP in a process that `prepare_replay_process` has prepared."""
    graphs: dict[int, Graph] = {}
    factories: list[Factory] = []
    served: dict[str, Graph] = {}
    is_manifest = spec.endswith(".json")
    for label, target in import_targets(spec, allow, upcoming).items():
        if isinstance(target, ModuleType):
            graphs.update((id(graph.source), graph) for graph in replayers.graphs())
        elif graph := replayers.adapt(target):
            graphs[id(graph.source)] = graph  # run without a server, it has its own name
            if is_manifest:
                served[label] = renamed = manifest.as_served(graph, label)
                graphs[id(renamed.source)] = renamed
        elif callable(target):
            factories.append(Factory(target, label if is_manifest else None))
        else:
            raise AppError(
                f"{label} is a {type(target).__name__}: name a graph, or a function that builds one."
            )
    if not graphs and not factories:
        advice = "if a function builds it, name that as module:function"
        raise AppError(f"{spec} defines no graph: {advice}.{startup.stops()}")
    return App(spec, list(graphs.values()), factories, served)


def _build(factory: Factory, recorded: Surroundings | None, resources: Resources) -> Graph:
    function = factory.function
    name = getattr(function, "__qualname__", repr(function))
    try:
        with clock.time_of_factory(per_run=factory.varies):
            made = _call(function, recorded)
            graph = replayers.adapt(made) or replayers.adapt(resources.resolve(made))
    except Exception as error:
        raise Refused(f"{name} failed to build the graph ({type(error).__name__}: {error}).") from error
    if graph is None:
        raise Refused(f"{name} returned a {type(made).__name__}, which is not a compiled graph.")
    return manifest.as_served(graph, factory.key) if factory.key else graph


def _call(function: Callable[..., Any], recorded: Surroundings | None) -> Any:
    config = recorded.config if recorded else {"configurable": {}}
    if wants_runtime := manifest.runtime_parameter(function):
        arguments = dict.fromkeys(inspect.signature(function).parameters, config)
        return function(**arguments | {wants_runtime: manifest.server_runtime(recorded)})
    return function(config) if _takes_config(function) else function()


def _takes_config(factory: Callable[..., Any]) -> bool:
    """An optional first parameter with another name, such as `checkpointer=None`, is not for the config."""
    first = next(iter(inspect.signature(factory).parameters.values()), None)
    if first is None or first.kind not in (first.POSITIONAL_ONLY, first.POSITIONAL_OR_KEYWORD):
        return False
    return first.default is first.empty or "config" in first.name
