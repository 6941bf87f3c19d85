"""The way that one run took through its graph."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from itertools import groupby

from flightreel.core.spanformat import CALL_KINDS, Kind, Status
from flightreel.schema.recorded_run import RecordedRun
from flightreel.schema.runs import END, START, Edge, Node, Shape, Step
from flightreel_web.views.graphs import MOST_NODES, Mark, Path, Picture, Tone, picture


class Journey:
    """Without a recorded `shape`, the picture has the nodes that ran, joined in the order that they did."""

    def __init__(self, recording: RecordedRun, shape: Shape | None) -> None:
        self._recording = recording
        self.visits: dict[Path, list[Step]] = defaultdict(list)
        self._taken: Counter[tuple[Path, Path]] = Counter()
        self._shape = shape.model_copy(deep=True) if shape else Shape()
        root = recording.root
        self._walk(root if shape else self._innermost_wrapper(root), self._shape, ())

    def picture(self, href: Callable[[Path, list[Step]], str]) -> Picture | None:
        def mark(path: Path) -> Mark:
            visits = self.visits.get(path)
            if not visits:
                return Mark(tone="idle")
            return Mark(tone=_tone(visits), count=len(visits), href=href(path, visits))

        drawn = picture(self._shape, mark, lambda source, target: self._taken[source, target])
        return drawn if self.visits and drawn.is_legible else None

    def _innermost_wrapper(self, step: Step) -> Step:
        for _ in range(3):
            children = self._recording.children(step)
            if len(children) != 1 or children[0].kind not in (Kind.GRAPH, Kind.OTHER):
                break
            step = children[0]
        return step

    def _waves(self, graph: Step) -> Iterator[list[Step]]:
        """The graph's nodes, or an agent's calls if it has none; those that ran side by side together."""
        children = self._recording.children(graph)
        nodes = [step for step in children if step.kind is Kind.NODE and step.name not in (START, END)]
        steps = nodes or [step for step in children if step.kind in CALL_KINDS or step.kind is Kind.GRAPH]
        for _, wave in groupby(steps, key=lambda step: step.id if step.superstep is None else step.superstep):
            yield list(wave)

    def _walk(self, graph: Step, shape: Shape, prefix: Path) -> None:
        if all(edge.conditional and (edge.source == START or edge.target == END) for edge in shape.edges):
            shape.edges.clear()  # a plain function's shape says only that any node may run
        nodes = {node.name: node for node in shape.nodes}
        incoming: dict[str, dict[str, Edge]] = defaultdict(dict)
        for edge in shape.edges:
            incoming[edge.target][edge.source] = edge
        # A resumed run or a replay may begin in the middle, and then comes from nowhere.
        from_start = not shape.edges
        last_wave: dict[str, int] = {START: 0}
        previous = [START]

        def arrive(name: str, turn: int) -> None:
            since = last_wave.get(name, 0)
            sources = [
                source
                for source, edge in incoming[name].items()
                if source in previous or (not edge.conditional and last_wave.get(source, -1) >= max(since, 1))
            ]
            if not sources and (turn > 1 or from_start):
                sources = previous[-1:]
                incoming[name][sources[0]] = edge = Edge(source=sources[0], target=name, conditional=True)
                shape.edges.append(edge)
            self._taken.update(((*prefix, source), (*prefix, name)) for source in sources)

        turn = 0
        for turn, wave in enumerate(self._waves(graph), 1):
            names = list(dict.fromkeys(step.name for step in wave))
            for name in names:
                if name not in nodes:
                    nodes[name] = Node(name=name)
                    shape.nodes.append(nodes[name])
                arrive(name, turn)
            last_wave.update(dict.fromkeys(names, turn))
            previous = names
            for step in wave:
                self.visits[*prefix, step.name].append(step)
                self._mark_tools(step, nodes, prefix)
                if subgraph := nodes[step.name].subgraph:
                    inner = [child for child in self._recording.children(step) if child.kind is Kind.GRAPH]
                    self._walk(inner[0] if inner else step, subgraph, (*prefix, step.name))
            if len(nodes) > MOST_NODES:
                return
        if turn and graph.status is Status.OK:
            arrive(END, turn + 1)

    def _mark_tools(self, node: Step, drawn: dict[str, Node], prefix: Path) -> None:
        """An agent's picture also has its tools, whose calls lie inside its node."""
        for call in self._recording.children(node):
            if call.kind is Kind.TOOL and call.name in drawn and drawn[call.name].kind is Kind.TOOL:
                caller, tool = (*prefix, node.name), (*prefix, call.name)
                self.visits[tool].append(call)
                self._taken.update([(caller, tool), (tool, caller)])


def _tone(visits: list[Step]) -> Tone:
    statuses = {step.status for step in visits}
    if Status.RUNNING in statuses:
        return "running"
    if visits[-1].status in (Status.FAILED, Status.UNFINISHED):
        return "failed"
    return "ok" if statuses == {Status.OK} else "warn"
