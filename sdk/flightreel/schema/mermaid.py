"""A graph as a Mermaid flowchart. Names appear only inside labels, and only as text."""

import re
from collections.abc import Iterable, Iterator, Mapping

from flightreel.schema.runs import END, START, Shape

_TERMINALS = {START: "start", END: "end"}
# An underscore that is not between two letters could be Markdown's emphasis.
_SPECIAL = re.compile(r"[^\w .×-]|(?<![^\W_])_|_(?![^\W_])")


def mermaid(shape: Shape, visits: Mapping[str, int] | None = None, failed: Iterable[str] = ()) -> str:
    """With a run's `visits` and `failed` nodes, by name, it shows the path that the run took."""
    lines = ["flowchart TD", *_lines(shape, "n", visits, frozenset(failed))]
    if visits is not None:
        lines += [
            "classDef skipped stroke-dasharray:4,opacity:0.5",
            "classDef failed stroke:#b42020,stroke-width:3px",
        ]
    return "\n    ".join(lines) + "\n"


def _lines(
    shape: Shape, prefix: str, visits: Mapping[str, int] | None, failed: frozenset[str]
) -> Iterator[str]:
    nodes = {node.name: node for node in shape.nodes}
    ends = [name for edge in shape.edges for name in (edge.source, edge.target)]
    ids = {name: f"{prefix}{number}" for number, name in enumerate(dict.fromkeys([*ends, *nodes]))}
    for name, own_id in ids.items():
        count = (visits or {}).get(name, 0)
        label = _label(f"{name} ×{count}" if count > 1 else name)
        if name in _TERMINALS:
            yield f'{own_id}(["{_TERMINALS[name]}"])'
            continue
        if name in nodes and (subgraph := nodes[name].subgraph):
            yield f'subgraph {own_id}["{label}"]'
            yield from (f"    {line}" for line in _lines(subgraph, f"{own_id}_", visits, failed))
            yield "end"
        else:
            yield f'{own_id}["{label}"]'
        if visits is not None and (name in failed or not count):
            yield f"class {own_id} {'failed' if name in failed else 'skipped'}"
    for edge in shape.edges:
        yield f"{ids[edge.source]} {'-.->' if edge.conditional else '-->'} {ids[edge.target]}"


def _label(text: str) -> str:
    """Mermaid reads `#NN;` as the character with that code."""
    return _SPECIAL.sub(lambda found: f"#{ord(found[0])};", text) or " "
