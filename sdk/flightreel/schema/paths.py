"""Groups runs by the path that they took, so that a batch can favour different ones over repeats."""

from collections.abc import Iterable, Sequence
from itertools import zip_longest

from flightreel.core.spanformat import Kind
from flightreel.schema.batches import RecordedPath

KINDS = (Kind.GRAPH, Kind.NODE, Kind.TOOL)
Visit = tuple[str, str, str]
"""A step's kind, name and status."""
Identity = tuple[str, str, str | None]
"""A graph's name, module and service."""


def grouped(runs: Iterable[tuple[str, Identity, Sequence[Visit]]]) -> list[RecordedPath]:
    """Takes runs newest first. Order and the turns of a loop past its second make no other path."""
    found: dict[object, RecordedPath] = {}
    for run_id, (graph, module, service), visits in runs:
        repeated: dict[Visit, bool] = {}
        for visit in visits:
            repeated[visit] = visit in repeated
        key = graph, module, service, frozenset(repeated.items())
        if key not in found:
            graphs, nodes, tools = (
                list(dict.fromkeys(name for kind, name, _ in repeated if kind == wanted)) for wanted in KINDS
            )
            found[key] = RecordedPath(
                graph=graph,
                module=module,
                service=service,
                graphs=graphs,
                nodes=nodes,
                tools=tools,
                run_ids=[],
            )
        found[key].run_ids.append(run_id)
    return list(found.values())


def in_turn(paths: Sequence[RecordedPath]) -> list[str]:
    """The newest run of every path, then the second newest of each, and so on."""
    return [run_id for turn in zip_longest(*(path.run_ids for path in paths)) for run_id in turn if run_id]
