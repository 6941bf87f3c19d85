"""Starts a graph at any node, with a made-up input and no recording."""

from __future__ import annotations

from collections import defaultdict
from types import CodeType
from typing import TYPE_CHECKING, Any

from langgraph.channels import BaseChannel
from langgraph.types import Send

from flightreel import values
from flightreel.core.errors import Refused
from flightreel.core.slots import Slot
from flightreel.core.spanformat import Json
from flightreel.integrations.langgraph import channels, edits, names, structure
from flightreel.integrations.langgraph.snapshot import Snapshot, as_today

if TYPE_CHECKING:
    from flightreel.integrations.langgraph.plan import Plan
    from flightreel.integrations.langgraph.restore import Restoration

_PATH: Slot[list[str]] = Slot()


def graphs_along(graph: structure.Graph, path: list[str]) -> list[structure.Graph]:
    """The graph of each node in `path`."""
    found = [graph]
    for index, name in enumerate(path):
        known = structure.nodes(found[-1])
        if name not in known:
            raise Refused(f"{structure.name_of(found[-1])} has no node {name!r}. It has: {', '.join(known)}.")
        if index < len(path) - 1:
            if (inner := structure.subgraph(known[name])) is None:
                raise Refused(f"{name} is not a subgraph, so it has no node {path[index + 1]!r}.")
            found.append(inner)
    return found


def check(plan: Plan, graph: structure.Graph) -> None:
    path = plan.session.mock_path
    chain = graphs_along(graph, path)
    for depth, each in reversed(list(enumerate(chain))):
        snapshot(plan, each, path[depth:], chain)


def whole_input(plan: Plan, graph: structure.Graph) -> Any:
    given = plan.session.request.input
    with plan.refusing(f"The input does not fit {structure.name_of(graph)}"):
        if builder := getattr(graph, "builder", None):
            return values.decode_as({} if given is None else given, builder.input_schema)
        return values.decode_as({} if given is None else given, graph.InputType or Any)


def hand_down(step: Any, path: list[str]) -> None:
    """Tell the graph that runs in this step where it is to start."""
    if path:
        step.slots[_PATH] = path


def path_for(restoration: Restoration) -> list[str]:
    if restoration.is_root:
        return restoration.session.mock_path
    step = restoration.invocation.parent
    while step and _PATH not in step.slots:
        step = step.parent
    if step and step.slots[_PATH][0] in restoration.invocation.graph.nodes:
        return list(step.slots.pop(_PATH, None) or ())
    return []


def snapshot(
    plan: Plan, graph: structure.Graph, path: list[str], chain: list[structure.Graph] | None = None
) -> Snapshot:
    """Each graph on the way takes the keys that its state has. With `chain`, none may be left over."""
    name, given = path[0], plan.session.request.input
    node, found = graph.nodes[name], Snapshot(step=1, due=frozenset([name]))
    what = f"The input does not fit {name}" + (f", which encloses {path[-1]}" if len(path) > 1 else "")
    with plan.refusing(what):
        if isinstance(node.channels, str):
            annotation = edits.channel_type(graph.channels[node.channels])
            holder = found.control if channels.is_control(node.channels) else found.state
            holder[node.channels] = values.decode_as(given, annotation if len(path) == 1 else Any)
        elif len(path) == 1 and _is_sent(graph, name, given):
            found.control[names.TASKS] = [Send(name, values.decode(given))]
        else:
            found.state = _state(graph, {} if given is None else given, chain if len(path) == 1 else None)
            edits.node_input(node, {**_defaults(graph), **found.state})
    if names.TASKS not in found.control and (branch := f"{names.BRANCH}{name}") in graph.channels:
        found.control[branch] = as_today(branch, graph.channels[branch], None)
    found.control.update(_joins(graph, name))
    return found


def _defaults(graph: structure.Graph) -> dict[str, Any]:
    """What reducers start with, and a stand-in for each count or flag that LangGraph will compute."""
    computed = {name: 1 for name, spec in graph.channels.items() if not isinstance(spec, BaseChannel)}
    return computed | channels.Layout(graph.channels).read_state(graph.channels)


def _state(graph: structure.Graph, given: Json, chain: list[structure.Graph] | None) -> dict[str, Any]:
    own = channels.Layout(graph.channels).state_names
    if (keys := edits.fields(given)) is not None:
        elsewhere = {key for each in chain for key in channels.Layout(each.channels).state} if chain else keys
        given = {key: json for key, json in keys.items() if key in own or key not in elsewhere}
    elif chain is None:
        given = {}
    return edits.state_edit(graph, given, None)


def _is_sent(graph: structure.Graph, name: str, given: Json) -> bool:
    """Whether the input can only be meant as the payload of a Send."""
    keys = edits.fields(given)
    if given is None or (keys is not None and keys.keys() <= channels.Layout(graph.channels).state_names):
        return False
    builder = getattr(graph, "builder", None)
    if builder is None or edits.input_type(graph, name) is not builder.state_schema:
        return False
    if any(target == name and not conditional for _, target, conditional in structure.edges(graph)):
        return False
    routers = [branch.path for branch in builder.branches.get(names.START, {}).values()]
    senders = [
        *structure.functions(graph),
        *(each for router in routers for each in structure.functions(router)),
    ]
    return any(_names_send(getattr(function, "__code__", None)) for function in senders)


def _names_send(code: Any) -> bool:
    return isinstance(code, CodeType) and ("Send" in code.co_names or any(map(_names_send, code.co_consts)))


def _joins(graph: structure.Graph, start: str) -> dict[str, Any]:
    """A join would wait for ever for a branch that this start leaves out, so that one counts as done."""
    following = defaultdict(set)
    for source, target, _ in structure.edges(graph):
        following[source].add(target)
    filled = {}
    for sources, target in getattr(getattr(graph, "builder", None), "waiting_edges", ()):
        reached = [start]
        for name in reached:
            reached.extend(following[name] - {target, *reached})
        name = f"{names.JOIN}{'+'.join(sources)}:{target}"
        if name in graph.channels and set() < (absent := set(sources) - set(reached)) < set(sources):
            filled[name] = as_today(name, graph.channels[name], absent)
    return filled
