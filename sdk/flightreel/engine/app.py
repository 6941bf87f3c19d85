"""The application's graphs, and which of them a recording belongs to."""

from collections.abc import Callable, Collection
from contextlib import nullcontext
from types import ModuleType

from flightreel.core import settings
from flightreel.core.errors import AppError, Refused, ReplayStopped
from flightreel.core.graph_names import UNNAMED, family
from flightreel.engine import startup
from flightreel.engine.factories import Factory
from flightreel.engine.loading import import_targets
from flightreel.fence import closing
from flightreel.integrations import replayers
from flightreel.integrations.langgraph import manifest
from flightreel.integrations.langgraph.manifest import Surroundings
from flightreel.integrations.replayers import Graph
from flightreel.replay.resources import Resources
from flightreel.schema.recorded_run import RecordedRun
from flightreel.schema.runs import GraphInfo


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
        # Opening and closing a service may write files, as importing it may.
        with closing.importing() if self.factories else nullcontext(), Resources() as resources:
            graphs = list(self.graphs)
            for factory in self.factories:
                try:
                    graphs += factory.build(None, resources)
                except (ReplayStopped, BaseExceptionGroup):
                    continue  # it needs a real config
            service = {"service": settings.current().named_service}
            return [graph.describe(schemas=True).model_copy(update=service) for graph in graphs]

    def graph_for(self, wanted: GraphInfo, recorded: Surroundings, resources: Resources) -> Graph:
        """The one graph that is today's version of `wanted`."""
        graphs = self._candidates(wanted, recorded, resources)
        described = [(graph, graph.describe()) for graph in graphs]
        nodes = {node.name for node in wanted.shape.nodes}
        matches = [(graph, info) for graph, info in described if family(info.name) == family(wanted.name)]
        # An unnamed graph may go by another name today. Then its module and its nodes tell it apart.
        tests: tuple[Callable[[GraphInfo], bool], ...] = (
            lambda info: info.name == wanted.name != UNNAMED,
            lambda info: info.module == wanted.module,
            lambda info: nodes == {node.name for node in info.shape.nodes},
            lambda info: not nodes.isdisjoint(node.name for node in info.shape.nodes),
        )
        for fits in tests:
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

    def _candidates(self, wanted: GraphInfo, recorded: Surroundings, resources: Resources) -> list[Graph]:
        """A run of LangGraph's server names its graph, and its config may not suit the others' factories."""
        key = recorded.graph_key
        if key in self.served:
            return [self.served[key]]
        own = [factory for factory in self.factories if key and factory.key == key]
        if own:
            return [graph for factory in own for graph in factory.build(recorded, resources)]
        graphs = list(self.graphs)
        for factory in sorted(self.factories, key=lambda factory: factory.spare):
            if not (factory.spare and any(_has_shape_of(graph.describe(), wanted) for graph in graphs)):
                graphs += factory.build(recorded, resources)
        return graphs


def _has_shape_of(info: GraphInfo, wanted: GraphInfo) -> bool:
    nodes, wanted_nodes = ({node.name for node in each.shape.nodes} for each in (info, wanted))
    return (family(info.name), info.module, nodes) == (family(wanted.name), wanted.module, wanted_nodes)


def load_app(
    spec: str, allow: Collection[str] = (), upcoming: Callable[[], RecordedRun] | None = None
) -> App:
    """Import APP in a process that `prepare_replay_process` has prepared."""
    graphs: dict[int, Graph] = {}
    factories: list[Factory] = []
    served: dict[str, Graph] = {}
    is_manifest = spec.endswith(".json")
    targets = import_targets(spec, allow, upcoming)
    for label, target in targets.items():
        if isinstance(target, ModuleType):
            graphs.update((id(graph.source), graph) for graph in replayers.graphs())
        elif graph := replayers.adapt(target):
            graphs[id(graph.source)] = graph  # run without a server, it has its own name
            if is_manifest:
                served[label] = renamed = manifest.as_served(graph, label)
                graphs[id(renamed.source)] = renamed
        elif callable(target):
            spare = not is_manifest and label.rpartition(":")[0] in targets
            factories.append(Factory(target, label if is_manifest else None, spare))
        else:
            raise AppError(
                f"{label} is a {type(target).__name__}: name a graph, or a function that builds one."
            )
    if not graphs and not factories:
        advice = "if a function builds it, name that as module:function"
        raise AppError(f"{spec} defines no graph: {advice}.{startup.stops()}")
    return App(spec, list(graphs.values()), factories, served)
