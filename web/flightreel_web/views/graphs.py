"""A graph as a picture: what to draw. `graph.js` lays it out."""

from collections.abc import Callable
from typing import Literal

from pydantic import BaseModel

from flightreel.schema.runs import END, START, Shape

MOST_NODES, MOST_EDGES = 150, 300
"""Past these, laying a graph out takes longer than anyone would look at it."""

Path = tuple[str, ...]
"""The names that lead to a node through subgraphs."""
Tone = Literal["idle", "plain", "ok", "failed", "warn", "running"]


class Mark(BaseModel):
    """What a page says about one node, and what a click on it does."""

    tone: Tone = "plain"
    count: int = 0
    """Visits. Shown from two on."""
    notes: list[str] = []
    """Short lines under the name."""
    href: str | None = None
    button: bool = False
    """Without `href`, a click sends a `graph:node` event whose detail is the node."""
    selected: bool = False
    flags: list[str] = []
    """Become the classes `flag-<name>`. `before` and `after` draw a breakpoint's dot."""


class PictureNode(Mark):
    path: Path
    group: bool = False


class PictureEdge(BaseModel):
    source: Path
    target: Path
    conditional: bool
    taken: int | None
    """None where the picture shows no run."""


class Picture(BaseModel):
    nodes: list[PictureNode] = []
    edges: list[PictureEdge] = []

    @property
    def is_legible(self) -> bool:
        return 0 < len(self.nodes) <= MOST_NODES and len(self.edges) <= MOST_EDGES


def picture(
    shape: Shape,
    mark: Callable[[Path], Mark] = lambda path: Mark(),
    taken: Callable[[Path, Path], int] | None = None,
) -> Picture:
    """`taken` says how often a run went from one node to another; START and END are nodes too."""
    result = Picture()

    def add(shape: Shape, prefix: Path) -> None:
        groups = {node.name: node.subgraph for node in shape.nodes if node.subgraph and node.subgraph.nodes}
        names = dict.fromkeys(node.name for node in shape.nodes if node.name not in (START, END))
        ends = {name for edge in shape.edges for name in (edge.source, edge.target)}
        # An edge cannot end at a group, so it ends at the group's own start and end.
        terminals = [name for name in (START, END) if prefix or name in ends]
        result.nodes += [PictureNode(path=(*prefix, name)) for name in terminals]
        for name in names:
            path = (*prefix, name)
            result.nodes.append(PictureNode(path=path, group=name in groups, **dict(mark(path))))
            if name in groups:
                add(groups[name], path)
        for edge in shape.edges:
            if {edge.source, edge.target} <= {*names, START, END}:
                source, target = (*prefix, edge.source), (*prefix, edge.target)
                result.edges.append(
                    PictureEdge(
                        source=(*source, END) if edge.source in groups else source,
                        target=(*target, START) if edge.target in groups else target,
                        conditional=edge.conditional,
                        taken=taken(source, target) if taken else None,
                    )
                )

    add(shape, ())
    return result
