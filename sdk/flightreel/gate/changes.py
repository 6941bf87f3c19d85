"""What differs between the base and today's tree, and which recorded paths lead through it."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path

from flightreel.comparison import changed_nodes
from flightreel.core.graph_names import family
from flightreel.gate import git, lines
from flightreel.gate.git import Checkout
from flightreel.gate.messages import Inventory, Result
from flightreel.schema.batches import ChangedCode, RecordedPath
from flightreel.schema.runs import GraphInfo, Shape
from flightreel.values.code_hashes import code_differs

Key = tuple[str, str]
"""A kind of step and a name."""


class Changes:
    def __init__(self, base: Checkout | None) -> None:
        self._files: dict[str, str] = {}
        """Names in the repository, by their paths in the working tree."""
        self.statements: dict[str, list[lines.Statement]] = {}
        self._steps: dict[Key, str] = {}
        self._imported: set[str] = set()
        self._ran: set[Key] = set()
        self._read: set[str] = set()
        self.reached_lines: set[tuple[str, int]] = set()
        for name in git.changed_files(base) if base else ():
            assert base
            old, new = base.root / name, base.repository / name
            if new.suffix == ".py":
                self.statements[str(new)] = lines.changed_statements(old, new)
            self._files[str(new)] = name

    @property
    def any(self) -> bool:
        return bool(self._files)

    def compare(self, base: Inventory, today: Inventory, tools: list[dict[str, list[str]]]) -> None:
        """`tools` are the hashes of each, at the base and today."""
        self._imported = today.files
        for old in base.graphs:
            new = _counterpart(old, today.graphs)
            if new is None:
                self._steps["graph", old.name] = "removed"
                continue
            nodes = {("node", each.node): each.kind for each in changed_nodes(old.shape, new.shape)}
            by_code = bool(old.shape.code) and (not nodes or self._changes_itself(new))
            if _is_rewired(old.shape, new.shape, by_code):
                self._steps["graph", old.name] = "changed"
            self._steps |= nodes
        for name, hashes in tools[0].items():
            if hashes != tools[1].get(name):
                self._steps["tool", name] = "changed" if name in tools[1] else "removed"

    def _changes_itself(self, graph: GraphInfo) -> bool:
        """The hash of a graph that is a function covers its nodes too, and so cannot tell."""
        changed = [each for found in self.statements.values() for each in found]
        edited = {_own_name(each.function, ".") for each in changed}
        edited.update(name for each in changed if not each.function for name in each.names)
        used = lines.names_in(graph.name, self._imported) - {node.name for node in graph.shape.nodes}
        return not used or not edited.isdisjoint({graph.name, *used})

    def leads_through(self, path: RecordedPath) -> bool:
        """Where no step's code tells what a change touches, any path may."""
        if not self._steps or any(
            file in self._imported and file not in self.statements for file in self._files
        ):
            return True
        if any(kind == "graph" and family(name) in map(family, path.graphs) for kind, name in self._steps):
            return True
        visited = {"graph": path.graphs, "node": path.nodes + path.tools, "tool": path.tools}
        return any(_own_name(name) in visited[kind] or name in visited[kind] for kind, name in self._steps)

    def learn(self, result: Result) -> None:
        self.reached_lines |= result.lines
        self._read |= result.files
        self._ran |= result.steps
        self._steps |= {(kind, name): change for kind, name, change in result.changes}

    def listed(self) -> list[ChangedCode]:
        return [ChangedCode.model_validate(each) for each in self._listed()]

    def _listed(self) -> Iterator[dict[str, object]]:
        for (kind, name), change in self._steps.items():
            kinds = ("node", "tool") if kind == "node" else (kind,)  # an agent's picture has tools as nodes
            if kind == "node" and ("tool", name) in self._steps and (kind, name) not in self._ran:
                continue
            reached = change == "removed" or not self._ran.isdisjoint(product(kinds, (name, _own_name(name))))
            yield {"kind": kind, "name": name, "change": change, "reached": reached}
        for path, name in self._files.items():
            is_used = path in self._imported or path in self._read
            if path not in self.statements:
                if is_used:
                    yield {"kind": "file", "name": name, "reached": bool(self._ran)}
            elif is_used:
                reached_here = {line for file, line in self.reached_lines if file == path}
                for place, reached in lines.stretches(self.statements[path], reached_here):
                    yield {"kind": "lines", "name": f"{name}:{place}", "reached": reached}
            elif self.statements[path] and not _is_test(Path(name)):
                yield {"kind": "file", "name": name, "reached": False}


def _own_name(name: str, separator: str = "/") -> str:
    return name.rpartition(separator)[2]


def _is_test(file: Path) -> bool:
    return (
        file.name.startswith(("test_", "conftest.")) or file.stem.endswith("_test") or "tests" in file.parts
    )


def _counterpart(graph: GraphInfo, others: list[GraphInfo]) -> GraphInfo | None:
    """An unnamed graph has no lasting name, so the module and then the nodes tell them apart."""
    nodes = {node.name for node in graph.shape.nodes}

    def likeness(other: GraphInfo) -> tuple[bool, bool, int]:
        differing = nodes ^ {node.name for node in other.shape.nodes}
        return other.name == graph.name, other.module == graph.module, -len(differing)

    return max(
        (other for other in others if family(other.name) == family(graph.name)), key=likeness, default=None
    )


def _is_rewired(old: Shape, new: Shape, by_code: bool) -> bool:
    inner = {node.name: node.subgraph for node in new.nodes}
    if any(
        node.subgraph and (now := inner.get(node.name)) and _is_rewired(node.subgraph, now, by_code)
        for node in old.nodes
    ):
        return True
    edges = ({(edge.source, edge.target, edge.conditional) for edge in shape.edges} for shape in (old, new))
    return next(edges) != next(edges) or (by_code and code_differs(old.code, new.code))
