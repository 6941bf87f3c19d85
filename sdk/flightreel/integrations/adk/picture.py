"""The agents and functions that do the work. Workflows and workflow agents only give the edges."""

from itertools import pairwise
from typing import Any

from google.adk.agents import BaseAgent, LoopAgent, ParallelAgent, SequentialAgent
from google.adk.workflow import START as WORKFLOW_START
from google.adk.workflow import Workflow

from flightreel.core.spanformat import Kind
from flightreel.integrations.adk.tools import code_of
from flightreel.integrations.agent_runs.shape import home
from flightreel.integrations.from_top.picture import END, START, Edge, Node, Picture, digest, draw

ARRANGERS = (SequentialAgent, ParallelAgent, LoopAgent, Workflow)
_CALLBACKS = [
    f"{when}_{what}_callback" for when in ("before", "after") for what in ("agent", "model", "tool")
]

Ends = tuple[list[str], list[str]]
"""The nodes with which a part begins, and those with which it may end."""


def picture(root: Any) -> Picture:
    drawing = _Drawing()
    first, last = drawing.add(root)
    drawing.join([START], first)
    drawing.join(last, [END], conditional=len(last) > 1)
    nodes = sorted(drawing.nodes, key=lambda node: node[1] is Kind.NODE)  # an agent wins over its namesake
    return Picture(*home(root), draw(nodes, drawing.edges))


class _Drawing:
    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.edges: list[Edge] = []

    def join(self, sources: list[str], targets: list[str], *, conditional: bool = False) -> None:
        self.edges += [(source, target, conditional) for source in sources for target in targets]

    def add(self, node: Any) -> Ends:
        if isinstance(node, Workflow):
            return self._workflow(node.graph) if node.graph else ([], [])
        if not isinstance(node, ARRANGERS):
            self.nodes.append((node.name, Kind.NODE, _code(node)))
            for tool in vars(node).get("tools", ()):
                # A toolset knows its tools only once it has connected.
                if name := getattr(tool, "name", None) or getattr(tool, "__name__", None):
                    self.nodes.append((name, Kind.TOOL, None))
                    self.join([node.name], [name], conditional=True)
        parts = [self.add(each) for each in getattr(node, "sub_agents", ())]
        first, last = ([name for part in parts for name in part[side]] for side in (0, 1))
        if isinstance(node, ParallelAgent) or (isinstance(node, ARRANGERS) and not parts):
            return first, last
        if isinstance(node, ARRANGERS):
            for before, after in pairwise(parts):
                self.join(before[1], after[0])
            if isinstance(node, LoopAgent):
                self.join(parts[-1][1], parts[0][0], conditional=True)
            return parts[0][0], parts[-1][1]
        self.join([node.name], first, conditional=True)
        return [node.name], [node.name, *last]

    def _workflow(self, graph: Any) -> Ends:
        parts = {node.name: self.add(node) for node in graph.nodes if node.name != WORKFLOW_START.name}
        first = []
        for edge in graph.edges:
            targets = parts[edge.to_node.name][0]
            if source := parts.get(edge.from_node.name):
                self.join(source[1], targets, conditional=edge.route is not None)
            else:
                first += targets
        sources = {edge.from_node.name for edge in graph.edges}
        return first, [each for name, part in parts.items() if name not in sources for each in part[1]]


def _code(node: Any) -> str:
    if not isinstance(node, BaseAgent):
        private = node.__pydantic_private__ or {}
        if "_node" in private:  # it runs that one for each item
            return _code(private["_node"])
        tool = getattr(node, "tool", None)
        return digest(private.get("_func") or (code_of(tool) if tool else node._run_impl))
    fields = vars(node)
    model = fields.get("model")
    parts = [fields.get("instruction"), getattr(model, "model", model), node._run_async_impl]
    for callbacks in filter(None, map(fields.get, _CALLBACKS)):
        parts += callbacks if isinstance(callbacks, list) else [callbacks]
    for tool in fields.get("tools", ()):
        parts.append(tool if callable(tool) else code_of(tool) or getattr(tool, "name", type(tool).__name__))
    return digest(*parts)
