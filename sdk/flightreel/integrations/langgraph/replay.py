"""LangGraph graphs, as the replay engine finds, describes and starts them."""

from __future__ import annotations

import copy
import uuid
from collections.abc import Iterable, Mapping
from typing import Any

from langgraph.graph import StateGraph
from langgraph.pregel import Pregel
from langgraph.runtime import Runtime
from langgraph.store.memory import InMemoryStore

from flightreel import values
from flightreel.integrations.langgraph import (
    edits,
    isolation,
    mock_start,
    names,
    schemas,
    snapshot,
    structure,
)
from flightreel.integrations.langgraph.invocation import outermost_name
from flightreel.integrations.langgraph.names import CONF
from flightreel.integrations.langgraph.plan import Plan
from flightreel.replay.session import Session
from flightreel.schema.runs import GraphInfo, Shape


def adapt(candidate: object) -> Replayable | None:
    if isinstance(candidate, StateGraph):  # a langgraph.json may name one
        candidate = candidate.compile()
    return Replayable(candidate) if isinstance(candidate, Pregel) else None


def graphs() -> Iterable[Replayable]:
    """Copies, and builders compiled twice, differ only in what a replay replaces. They count as one."""
    distinct = {}
    for graph in sorted(structure.alive(), key=lambda graph: graph.store is not None):
        stops = repr((graph.interrupt_before_nodes, graph.interrupt_after_nodes))
        distinct[graph.name, stops, *(id(node.bound) for node in graph.nodes.values())] = graph
    return map(Replayable, distinct.values())


class Replayable:
    def __init__(self, source: structure.Graph) -> None:
        self.source = source

    def describe(self, *, schemas: bool = False) -> GraphInfo:
        return _described(self.source, schemas)

    def replay(self, session: Session) -> Any:
        graph, plan = self.source, Plan.of(session)
        if session.recording:
            entry = plan.detail(session.path[0]).entry
        else:
            traits = ["checkpointer", "store", *(["async"] if structure.needs_event_loop(graph) else [])]
            entry = {names.TRAITS: traits, names.CONFIG: {CONF: {"thread_id": f"mock-{uuid.uuid4()}"}}}
        config, context = _surroundings(plan, graph, entry)
        given = None
        if session.recording:
            plan.check(graph)
        elif session.mock_path:
            mock_start.check(plan, graph)
        else:
            given = mock_start.whole_input(plan, graph)
        traits = entry.get(names.TRAITS, ())
        # A server may have supplied these, where the graph's own code does not.
        if "checkpointer" in traits or graph.checkpointer:
            config[CONF][names.CHECKPOINTER] = isolation.private_saver(session, graph.checkpointer)
            config[CONF].setdefault("thread_id", "replay")
        if "store" in traits and graph.store is None:
            config[CONF][names.RUNTIME] = Runtime(store=InMemoryStore())
        options = {
            f"interrupt_{when}": nodes
            for when, nodes in snapshot.decoded(entry.get(names.INTERRUPTS, {})).items()
        }
        plan.root = graph
        if "async" in traits or structure.needs_event_loop(graph):
            return session.resources.run(graph.ainvoke(given, config, context=context, **options))
        return graph.invoke(given, config, context=context, **options)


def _described(graph: structure.Graph, with_schemas: bool) -> GraphInfo:
    return GraphInfo(
        name=outermost_name(graph),
        module=structure.defining_module(graph),
        shape=Shape.model_validate(structure.shape(graph, schemas.of_node if with_schemas else None)),
        **(schemas.of_graph(graph) if with_schemas else {}),
    )


def _surroundings(plan: Plan, graph: structure.Graph, entry: dict[str, Any]) -> tuple[Any, Any]:
    """The recorded config and context, with whatever `replay_context` supplies.

    It returns a whole context, or a mapping of what to fill in: fields of the context, keys of
    `configurable`, and state keys that the recording lacks.
    """
    config = snapshot.decoded(entry[names.CONFIG], "config")
    context = snapshot.decoded(entry.get(names.CONTEXT), "context")
    supplied = plan.session.live_context(config, context)
    if isinstance(supplied, Mapping):
        plan.supplied = given = dict(supplied)
        config[CONF].update(given.pop(CONF, {}))
        declared = edits.declared_fields(graph.context_schema)
        if context is not None and not isinstance(context, dict):
            own = {name: given[name] for name in given if name in declared or hasattr(context, name)}
            context = _replaced(context, own)
        elif context is not None or declared:
            own = {name: given[name] for name in given if not declared or name in declared}
            context = {**(context or {}), **own}
        else:
            own = {}
        config[CONF].update({name: given[name] for name in given if name in config[CONF] or name not in own})
    elif supplied is not None:
        context = supplied
    for part, live in (("config", config), ("context", context)):
        if lost := values.stand_ins(live):
            plan.session.note_lost(structure.name_of(graph), part, lost)
    return config, context


def _replaced(record: Any, changes: dict[str, Any]) -> Any:
    record = copy.copy(record)
    for name, value in changes.items():
        object.__setattr__(record, name, value)  # it may be frozen
    return record
