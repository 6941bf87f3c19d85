"""One invocation of a graph, recorded as a graph step."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from langgraph.errors import GraphBubbleUp, GraphInterrupt, GraphRecursionError, ParentCommand
from langgraph.types import Command

from flightreel import values
from flightreel.core import spanformat
from flightreel.core.graph_names import family
from flightreel.core.slots import Slot
from flightreel.core.spanformat import Kind
from flightreel.debugging.state import this_process
from flightreel.integrations.langgraph import INTEGRATION, names, structure, users
from flightreel.integrations.langgraph.channels import Layout
from flightreel.integrations.langgraph.names import CONF
from flightreel.integrations.langgraph.writes import plain_writes, portable, task_key
from flightreel.recording import LiveStep, current_step, origins, start_step
from flightreel.recording.labels import annotate
from flightreel.recording.trace_context import HEADER, caller_in

if TYPE_CHECKING:
    from flightreel.integrations.langgraph.restore import Restoration

_KEPT_HEADER = "__otel_traceparent__"
_COORDINATES = frozenset({"checkpoint_id", "checkpoint_ns", "checkpoint_map"})


class Facts:
    """What every invocation of one graph shares."""

    def __init__(self, graph: structure.Graph) -> None:
        self.nodes = tuple(map(id, graph.nodes.values()))
        self.layout = Layout(graph.channels)
        self.attributes: dict[str, Any] = {
            spanformat.INTEGRATION: INTEGRATION,
            spanformat.GRAPH: structure.shape_text(graph),
            spanformat.GRAPH_MODULE: structure.defining_module(graph),
        }
        if places := _builders.get(_first_node(graph)) or origins.holders(graph):
            self.attributes[spanformat.GRAPH_PLACES] = places
        self.outermost_name = outermost_name(graph)


# By a node, since a server makes a copy of its graph for each request, and copies share their nodes.
_facts: WeakKeyDictionary[Any, Facts] = WeakKeyDictionary()
_builders: WeakKeyDictionary[Any, list[str]] = WeakKeyDictionary()


def note_builders(graph: structure.Graph) -> None:
    if (first := _first_node(graph)) not in _builders:
        _builders[first] = origins.builders()


def outermost_name(graph: structure.Graph) -> str:
    """What its runs are called."""
    if (name := structure.name_of(graph)) != names.UNNAMED:
        return name
    return origins.derived_name(graph, _builders.get(_first_node(graph), [])) or name


def _first_node(graph: structure.Graph) -> Any:
    return next(iter(graph.nodes.values()), graph)


def _facts_of(graph: structure.Graph) -> Facts:
    first = _first_node(graph)
    facts = _facts.get(first)
    if facts is None or facts.nodes != tuple(map(id, graph.nodes.values())):
        facts = _facts[first] = Facts(graph)
    return facts


def _recorded_name() -> str | None:
    """An unnamed graph keeps it in a replay, where another would pass for a change of the code."""
    session = this_process.replay
    name = session.path[0].name if session and session.recording else ""
    return name if family(name) == names.UNNAMED else None


_ORDINALS: Slot[dict[str, Iterator[int]]] = Slot()
"""On a step: by name, the next number for a graph that it invokes."""


class Invocation:
    step: LiveStep

    def __init__(self, graph: structure.Graph, loop: Any) -> None:
        self.graph = graph
        self.loop = loop
        self.name = structure.name_of(graph)
        self.facts = _facts_of(graph)
        self.layout = self.facts.layout
        self.parent = current_step()
        if self.parent is None and self.name == names.UNNAMED:
            self.name = _recorded_name() or self.facts.outermost_name
        self.key = self._ordinal()
        self.is_async = hasattr(loop, "__aenter__")
        self.resumed = False
        self.restoration: Restoration | None = None
        """Set in a replay."""
        self.steps_by_path: dict[Any, LiveStep] = {}
        """The nodes of this superstep, as parents for the `@task` calls that they make."""
        self.node_counter = itertools.count()
        self.shared: dict[str, Any] = {}
        """What the superstep's nodes have in common. The first to start takes it and records it."""
        self.first_step: int | None = None
        self._superstep: int | None = None

    def _ordinal(self) -> str | None:
        if self.parent is None:
            return None
        counters = self.parent.slots.setdefault(_ORDINALS, {})
        return str(next(counters.setdefault(self.name, itertools.count(1))))

    def begin_superstep(self) -> None:
        """Call once the loop has its tasks. Calling it again within the superstep does nothing."""
        loop = self.loop
        if loop.step == self._superstep:
            return
        if self._superstep is None:
            self.first_step = loop.step
        self._superstep = loop.step
        self.steps_by_path.clear()
        if self.restoration:
            self.restoration.begin_superstep()
        tasks = loop.tasks.values()
        self.shared = {names.CHANNELS: self.layout.read_control(loop.channels, tasks)}
        if self.resumed:
            self.shared[names.FINISHED] = [
                [task.name, task_key(task.path), plain_writes(task.writes)] for task in tasks if task.writes
            ]

    def start(self, given: Any, attributes: Mapping[str, Any] | None = None) -> None:
        """Call once the loop holds its thread's memory, and before it takes the input."""
        loop, config = self.loop, self.loop.config
        loaded = hasattr(loop, "channels")
        if loaded and loop.checkpoint["channel_versions"]:
            self.resumed = self.is_resuming()
        traits = {
            "async": self.is_async,
            "checkpointer": loop.checkpointer is not None,
            "store": loop.store is not None,
            "resumed": self.resumed,
        }
        entry: dict[str, Any] = {names.TRAITS: [name for name, holds in traits.items() if holds]}
        if loaded:
            entry[spanformat.ENTRY_STATE] = self.layout.read_state(loop.channels)
            entry[names.STEP], entry[names.STOP] = loop.step, loop.stop
            if self.resumed:
                entry[names.CHANNELS] = self.layout.read_control(loop.channels)
        for when in ("before", "after"):
            nodes = getattr(loop, f"interrupt_{when}")
            if nodes and nodes is not getattr(self.graph, f"interrupt_{when}_nodes"):
                entry.setdefault(names.INTERRUPTS, {})[when] = nodes
        attributes = {**self.facts.attributes, **(attributes or {})}
        if self.key:
            attributes[spanformat.KEY] = self.key
        if not loop.is_nested:
            entry[names.CONFIG] = own = _own_config(config)
            entry[names.CONTEXT] = getattr(config[CONF].get(names.RUNTIME), "context", None)
            if self.parent is None:
                attributes.update(self._run_attributes(own))
                attributes[spanformat.EXTERNAL_IDS] = self._langchain_ids()
            elif self.parent.parent is None or config.get(
                "run_id"
            ):  # a function wraps it, or it was given one
                for each in self._langchain_ids():
                    annotate(external_id=each)
        self.step = start_step(
            Kind.GRAPH, self.name, given, entry=entry, attributes=attributes, parent=self.parent
        )

    def is_resuming(self) -> bool:
        given = self.loop.input
        return bool(self.loop.config[CONF].get(names.RESUMING, given is None or isinstance(given, Command)))

    def _run_attributes(self, config: dict[str, Any]) -> dict[str, Any]:
        configurable, metadata = config[CONF], config["metadata"]
        attributes: dict[str, Any] = {}
        if (thread := configurable.get("thread_id")) is not None:
            attributes[spanformat.THREAD] = str(thread)
        if (
            user := configurable.get("user_id")
            or metadata.get("user_id")
            or configurable.get(f"{users.KEY}_id")
        ):
            attributes[spanformat.USER] = str(user)
        if config["tags"]:
            attributes[spanformat.TAGS] = [values.mask_text(str(tag)) for tag in config["tags"]]
        if own := {key: value for key, value in metadata.items() if key not in configurable}:
            attributes[spanformat.METADATA] = values.dumps(own).decode()
        # LangGraph's server runs a graph apart from its request, and keeps the header here.
        if caller := caller_in(configurable) or caller_in({HEADER: self.loop.config[CONF].get(_KEPT_HEADER)}):
            attributes[spanformat.CALLER] = caller
        if self.resumed and not self.restoration and self._answers_a_pause():
            attributes[spanformat.RESUMES] = True
        return attributes

    def _langchain_ids(self) -> list[str]:
        """Given or generated, they are what event streams hand out. A chain may wrap the graph."""
        manager = self.loop.manager
        return [str(each) for each in (manager.run_id, manager.parent_run_id) if each] if manager else []

    def _answers_a_pause(self) -> bool:
        """False of a retry after a failure, and of a return to an older checkpoint."""
        loop = self.loop
        if isinstance(loop.input, Command) and loop.input.resume is not None:
            return True
        failed = any(channel == names.ERROR for _, channel, _ in loop.checkpoint_pending_writes)
        return not failed and not loop.config[CONF].get("checkpoint_id")

    def end(self, error: BaseException | None) -> None:
        loop = self.loop
        exit: dict[str, Any] = {names.NODE_COUNT: next(self.node_counter)}
        if hasattr(loop, "channels"):
            exit[spanformat.EXIT_STATE] = self.layout.read_state(loop.channels)
        status = getattr(loop, "status", None)
        if error is None and status == "out_of_steps":
            limit = loop.config["recursion_limit"]
            error = GraphRecursionError(
                f"Recursion limit of {limit} reached without hitting a stop condition."
            )
        if error is None and status == "draining":
            self.step.pause({"drained": loop.control.drain_reason}, exit=exit)
        elif error is None:
            self.step.finish(loop.output, exit=exit)
        elif isinstance(error, ParentCommand):
            exit[names.RAISED] = True
            self.step.finish(portable(error.args[0], Command.PARENT), exit=exit)
        elif isinstance(error, GraphBubbleUp):
            self.step.pause(asked(error) if status == "pending" else self._static_interrupt(), exit=exit)
        else:
            self.step.fail(error, exit=exit)

    def _static_interrupt(self) -> dict[str, list[str]]:
        loop = self.loop
        wanted = getattr(loop, loop.status, ())
        # After a node, newer versions have already replaced its task with the next ones.
        seen = loop.tasks.values() if loop.status == "interrupt_before" else self.steps_by_path.values()
        return {loop.status: sorted({each.name for each in seen if wanted == "*" or each.name in wanted})}


def _own_config(config: Mapping[str, Any]) -> dict[str, Any]:
    """The part of a config that the caller chose."""
    own = {
        CONF: {
            key: users.recordable(value) if key == users.KEY else value
            for key, value in config[CONF].items()
            if key not in _COORDINATES and not str(key).startswith("__")
        },
        "metadata": dict(config.get("metadata") or {}),
        "tags": config.get("tags") or [],
    }
    # LangGraph's default limit is of a type of its own, and yields to a subgraph's.
    own.update(
        (key, config[key]) for key in ("recursion_limit", "max_concurrency") if type(config.get(key)) is int
    )
    return own


def asked(pause: GraphBubbleUp) -> Any:
    """What a paused step asks: an interrupt's value, or a list of them."""
    if not isinstance(pause, GraphInterrupt):
        return {"drained": getattr(pause, "reason", None)}
    questions = [interrupt.value for interrupt in pause.args[0]]
    return questions[0] if len(questions) == 1 else questions


def end_by_signal(error: BaseException, step: LiveStep) -> bool:
    """Ends another framework's step that LangGraph's control flow passes through."""
    if not isinstance(error, GraphBubbleUp):
        return False
    if isinstance(error, ParentCommand):
        step.finish(error.args[0], exit={spanformat.EXIT_EXCEPTION: error})
    else:
        step.pause(asked(error))
    return True
