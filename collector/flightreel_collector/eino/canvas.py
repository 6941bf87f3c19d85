"""A graph in the form that Eino's canvas draws."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from flightreel.schema.graphs import GraphDetail
from flightreel.schema.runs import END, START, Node, Shape
from flightreel_collector.collector import Collector
from flightreel_collector.errors import NotFound
from flightreel_collector.graphs import graphs
from flightreel_collector.storage.rows import id_of

Object = dict[str, Any]

_SCHEMA_DEPTH = 8


@dataclass(frozen=True)
class Canvas:
    """A graph, or the subgraph to which `path` leads. In Eino each has an id of its own."""

    graph: GraphDetail
    path: tuple[str, ...] = ()

    @property
    def id(self) -> str:
        return f"{self.graph.id}-{id_of(self.path)}" if self.path else self.graph.id

    @property
    def node(self) -> Node:
        """The canvas itself, as a node."""
        graph = self.graph
        whole = {
            "subgraph": graph.shape,
            "input_schema": graph.input_schema,
            "output_schema": graph.output_schema,
        }
        return graphs.find_node(graph.shape, list(self.path)) or Node.model_validate(
            {"name": graph.name, **whole}
        )

    @property
    def shape(self) -> Shape:
        return self.node.subgraph or Shape()

    def key(self, name: str) -> str:
        """`start` and `end` are Eino's own, so nodes of those names take another key."""
        return {START: "start", END: "end", "start": "node:start", "end": "node:end"}.get(name, name)

    def draw(self) -> Object:
        own = self.node
        virtual, edges = self._routes()
        nodes = [
            _node("start", "start", operable=True) | {"component_schema": _component(own, "Graph")},
            *map(self._draw_node, self.shape.nodes),
            *virtual,
            _node("end", "end"),
        ]
        blank = {
            "component": "",
            "node_trigger_mode": "",
            "branches": None,
            "input_type": None,
            "output_type": None,
        }
        return {"id": self.id, "name": own.name, "nodes": nodes, "edges": edges, **blank}

    def _draw_node(self, node: Node) -> Object:
        kind = "Graph" if node.subgraph else {"model": "ChatModel", "tool": "Tool"}.get(node.kind, "Lambda")
        drawn = _node(self.key(node.name), kind, operable=True) | {"component_schema": _component(node, kind)}
        if node.subgraph:
            drawn["graph_schema"] = Canvas(self.graph, (*self.path, node.name)).draw()
        return drawn

    def _routes(self) -> tuple[list[Object], list[Object]]:
        """A fan-out or a choice goes through a virtual node."""
        targets: dict[tuple[str, bool], list[str]] = defaultdict(list)
        for edge in self.shape.edges:
            targets[self.key(edge.source), edge.conditional].append(self.key(edge.target))
        virtual: dict[str, Object] = {}
        pairs = []
        for (source, conditional), ends in targets.items():
            if conditional or len(ends) > 1:
                kind = "branch" if conditional else "parallel"
                key = f"from:{source}:{kind}" if f"from:{source}" in virtual else f"from:{source}"
                virtual[key] = _node(key, kind) | {"name": kind}
                pairs += [(source, key), *((key, end) for end in ends)]
            else:
                pairs.append((source, ends[0]))
        edges = [
            {"id": id_of(self.id, a, b), "name": f"{a}_to_{b}", "source_node_key": a, "target_node_key": b}
            for a, b in pairs
        ]
        return list(virtual.values()), edges


def find_canvas(collector: Collector, canvas_id: str) -> Canvas:
    graph = graphs.get_graph(collector, canvas_id.partition("-")[0])
    inner = [path for path, node in graphs.nodes_by_path(graph.shape).items() if node.subgraph]
    for path in [(), *inner]:
        if (canvas := Canvas(graph, path)).id == canvas_id:
            return canvas
    raise NotFound(f"There is no graph with the id {canvas_id!r}.")


def _node(key: str, kind: str, *, operable: bool = False) -> Object:
    return {"key": key, "name": key, "type": kind, "allow_operate": operable}


def _component(node: Node, kind: str) -> Object:
    types = {"input_type": node.input_schema or {}, "output_type": node.output_schema or {}}
    blank = {"component_source": "", "version": "", "is_io_type_mutable": False}
    return {
        "name": kind,
        "component": kind,
        **blank,
        **{role: _schema(own, own, ()) for role, own in types.items()},
    }


def _schema(schema: Any, root: Object, within: tuple[str, ...]) -> Object:
    """JSON Schema in Eino's smaller dialect. `within` holds the references that led here."""
    schema = schema if isinstance(schema, dict) else {}
    if isinstance(reference := schema.get("$ref"), str):
        if reference in within or len(within) > _SCHEMA_DEPTH:
            return {"type": "null", "description": ""}
        defined = root if reference == "#" else root.get("$defs", {}).get(reference.rpartition("/")[2])
        return _schema(defined, root, (*within, reference))
    choices = [each for each in schema.get("anyOf", schema.get("oneOf", ())) if each != {"type": "null"}]
    if len(choices) == 1:
        return _schema(choices[0], root, within)
    kind = schema.get("type")
    kind = "number" if kind == "integer" else kind if isinstance(kind, str) else "interface"
    drawn: Object = {
        "type": kind,
        "title": schema.get("title", ""),
        "description": schema.get("description", ""),
    }
    fields = {name: field for name, field in schema.get("properties", {}).items() if not name.startswith("$")}
    if fields:
        drawn["properties"] = {name: _schema(field, root, within) for name, field in fields.items()}
        drawn["propertyOrder"] = list(fields)
        drawn["required"] = [name for name in schema.get("required", ()) if name in fields]
    elif kind == "object":
        drawn["additionalProperties"] = _schema(schema.get("additionalProperties"), root, within)
    elif kind == "array":
        drawn["items"] = _schema(schema.get("items"), root, within)
    return {name: value for name, value in drawn.items() if value or name == "description"}
