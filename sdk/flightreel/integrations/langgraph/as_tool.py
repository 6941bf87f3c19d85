"""Runs a graph inside an agent's tool call, so that it pauses and resumes with the agent."""

from __future__ import annotations

import dataclasses
import uuid
import zlib
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Any, NotRequired, TypedDict

from langchain_core.runnables.config import var_child_runnable_config
from langgraph.checkpoint.base import empty_checkpoint
from langgraph.errors import GraphInterrupt
from langgraph.pregel import Pregel
from langgraph.types import Command

from flightreel.core import context_variables
from flightreel.debugging.state import this_process
from flightreel.integrations.graph_tool import Caller, GraphPaused
from flightreel.integrations.langgraph import edits, names, schemas, structure
from flightreel.integrations.langgraph.names import CONF
from flightreel.integrations.progress import Progress, keeping
from flightreel.recording import current_step
from flightreel.values.annotations import fields_of, is_typed_dict

_INTERRUPT = "__interrupt__"
_PROGRESS = "progress"
_ANSWERS_TAKEN = "langgraph.answers_taken"


def _enclosing() -> Any:
    """The config of the LangGraph node in which the tool was called, if any."""
    config = var_child_runnable_config.get()
    return config if config and names.SCRATCHPAD in config.get(CONF, {}) else None


def _with_scratchpad(config: Any, **changes: Any) -> Any:
    scratchpad = dataclasses.replace(config[CONF][names.SCRATCHPAD], **changes)
    return {**config, CONF: {**config[CONF], names.SCRATCHPAD: scratchpad}}


def _place(call_id: str) -> int:
    """Calls that one node makes side by side start in any order, so only its id finds a call's checkpoint."""
    return zlib.crc32(call_id.encode(errors="replace")) + 1000


def target(graph: object) -> GraphTarget | None:
    return GraphTarget(graph) if isinstance(graph, Pregel) else None


class GraphTarget:
    def __init__(self, graph: structure.Graph) -> None:
        # Without checkpoints, a resume would repeat the nodes that had finished.
        self.graph = graph.copy({"checkpointer": None}) if graph.checkpointer is False else graph
        self.name = structure.name_of(graph)
        self.is_async = structure.needs_event_loop(graph)
        self.input_type = _arguments(graph)
        documented = (
            schemas.input_type(graph) if hasattr(graph, "builder") else next(structure.functions(graph), None)
        )
        own = not getattr(documented, "__module__", "").startswith(("langchain", "langgraph", "builtins"))
        self.description: str | None = getattr(documented, "__doc__", None) if own else None

    def run(self, given: Any, caller: Caller) -> Any:
        return self._result(self.graph.invoke(**self._invocation(given, caller)))

    async def arun(self, given: Any, caller: Caller) -> Any:
        return self._result(await self.graph.ainvoke(**self._invocation(given, caller)))

    def _invocation(self, given: Any, caller: Caller) -> dict[str, Any]:
        config = _enclosing()
        if config is None:
            thread = {"thread_id": caller.call_id or str(uuid.uuid4())} if self.graph.checkpointer else {}
            given = given if caller.resume is None else Command(resume=caller.resume)
            return {"input": given, "config": {CONF: thread}, "context": caller.context}
        if caller.call_id and self.graph.checkpointer is not True:
            place = _place(caller.call_id)
            config = _with_scratchpad(config, subgraph_counter=lambda: place)
        # Its callbacks and tags come with the surrounding config, and would otherwise come twice.
        return {"input": given, "config": {CONF: config[CONF]}}

    def _result(self, result: Any) -> Any:
        if isinstance(result, dict) and _INTERRUPT in result:
            raise GraphPaused(self.name, [interrupt.value for interrupt in result[_INTERRUPT]])
        return result


def _arguments(graph: structure.Graph) -> Any:
    """The input type, less the keys that LangGraph computes. One that a reducer starts is optional."""
    declared = schemas.input_type(graph)
    if not (hasattr(graph, "builder") and isinstance(declared, type) and is_typed_dict(declared)):
        return declared
    fields = {}
    for name, field in (fields_of(declared) or {}).items():
        channel: Any = graph.channels[name]
        if hasattr(channel, "ValueType"):
            speaks = edits.holds_messages(channel)
            annotation = edits.channel_type(channel) if speaks else _unqualified(field.annotation)
            required = field.required and (speaks or not channel.is_available())
            fields[name] = annotation if required else NotRequired[annotation]
    make: Any = TypedDict
    return make(declared.__name__, fields)


def _unqualified(annotation: Any) -> Any:
    qualified = getattr(getattr(annotation, "__origin__", None), "_name", None) in ("Required", "NotRequired")
    return annotation.__args__[0] if qualified else annotation


class _Checkpointed(Progress):
    """A plain graph's progress, kept in the agent's checkpointer as a subgraph's would be."""

    def __init__(self, config: Any, call_id: str) -> None:
        super().__init__()
        conf = config[CONF]
        self.saver = conf[names.CHECKPOINTER]
        self.resuming = bool(conf.get(names.RESUMING))
        self.where = {
            CONF: {
                "thread_id": conf["thread_id"],
                "checkpoint_ns": f"{conf['checkpoint_ns']}|{_place(call_id)}",
            }
        }
        self._next_interrupt = conf[names.SCRATCHPAD].interrupt_counter
        self._config = config
        self._asked: dict[str, int] = {}

    @classmethod
    def here(cls, caller: Caller) -> _Checkpointed | None:
        config = _enclosing()
        return cls(config, caller.call_id or "") if config and config[CONF].get(names.CHECKPOINTER) else None

    @contextmanager
    def running(self, turn: str) -> Iterator[None]:
        def count() -> Any:
            self._asked[turn] += 1
            return self._next_interrupt()

        self._asked[turn] = 0
        token = var_child_runnable_config.set(_with_scratchpad(self._config, interrupt_counter=count))
        try:
            with super().running(turn):
                yield
        finally:
            context_variables.reset(token)
        if not self._asked[turn] and (taken := self._taken_when_recorded()):
            self._asked[turn] = taken
            self._pass_over(turn)
        self._mark(turn, {})

    def _taken_when_recorded(self) -> int:
        """A node that a replay served asked nothing, but its answers are among those handed out."""
        session, step = this_process.replay, current_step()
        if not (session and session.recording and step and step.recorded):
            return 0
        taken: int = session.recording.detail(step.recorded).attributes.get(_ANSWERS_TAKEN, 0)
        return taken if taken <= len(self._config[CONF][names.SCRATCHPAD].resume) else 0

    def skipped(self, turn: str) -> None:
        self._pass_over(turn)
        self._mark(turn, {names.REUSED: "checkpoint"})

    def _pass_over(self, turn: str) -> None:
        """LangGraph hands out answers by position, so those that this node took must be skipped."""
        for _ in range(self._asked[turn]):
            self._next_interrupt()

    def _mark(self, turn: str, attributes: dict[str, Any]) -> None:
        if self._asked[turn]:
            attributes[_ANSWERS_TAKEN] = self._asked[turn]
        if attributes and (step := current_step()):
            step.annotate(attributes)

    def load(self, saved: Any) -> None:
        if saved:
            self.finished, self._asked = saved.checkpoint["channel_values"][_PROGRESS]

    def checkpoint(self) -> tuple[Any, ...]:
        """The arguments of the saver's `put`."""
        checkpoint = empty_checkpoint()
        checkpoint["channel_values"] = {_PROGRESS: [self.finished, self._asked]}
        checkpoint["channel_versions"] = {_PROGRESS: checkpoint["id"]}
        return (
            self.where,
            checkpoint,
            {"source": "loop", "step": 0, "parents": {}},
            checkpoint["channel_versions"],
        )


def run_resumably(graph: Callable[[], Any], caller: Caller) -> Any:
    kept = _Checkpointed.here(caller)
    if kept and kept.resuming:
        kept.load(kept.saver.get_tuple(kept.where))
    try:
        with keeping(kept):
            return graph()
    except GraphInterrupt:
        if kept:
            kept.saver.put(*kept.checkpoint())
        raise


async def arun_resumably(graph: Callable[[], Awaitable[Any]], caller: Caller) -> Any:
    kept = _Checkpointed.here(caller)
    if kept and kept.resuming:
        kept.load(await kept.saver.aget_tuple(kept.where))
    try:
        with keeping(kept):
            return await graph()
    except GraphInterrupt:
        if kept:
            await kept.saver.aput(*kept.checkpoint())
        raise
