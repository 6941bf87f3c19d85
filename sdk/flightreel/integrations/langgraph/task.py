"""One execution of a node, recorded as a node step."""

from __future__ import annotations

import inspect
import operator
from collections.abc import Callable, Mapping, Sequence
from itertools import islice
from typing import Any

from langgraph.errors import GraphBubbleUp, ParentCommand
from langgraph.types import Command

from flightreel.core import faults, spanformat
from flightreel.core.spanformat import Kind
from flightreel.integrations.graph_node import GRAPH_NODE
from flightreel.integrations.langgraph import INTEGRATION, names
from flightreel.integrations.langgraph.invocation import Invocation, asked
from flightreel.integrations.langgraph.names import CONF
from flightreel.integrations.langgraph.writes import CALL_KEY, plain_writes, portable, task_key
from flightreel.recording import LiveStep, start_step
from flightreel.values import Encoded, sharing

NOTHING: Any = object()
_NODE = Kind.NODE
_PLAIN_ENTRY = frozenset({spanformat.ENTRY_INPUT_IS_STATE, names.CHANNELS, names.STOP})


def call_signature(task: Any) -> inspect.Signature:
    """Of a `@task` function."""
    signature: inspect.Signature = task.proc.trace_inputs.args[0]
    return signature


class TaskRun:
    __slots__ = ("_claimed", "invocation", "is_call", "key", "output", "routed_from", "sent", "step", "task")

    def __init__(self, invocation: Invocation, task: Any) -> None:
        self.invocation = invocation
        self.task = task
        self.key = key = task_key(task.path)
        self.is_call = key is not None and key.startswith(CALL_KEY)
        self.step: LiveStep | None = None
        self.output = NOTHING
        self.sent = 0
        """How many writes the node made before it returned."""
        self.routed_from = 0
        """Where its routers' writes begin."""
        self._claimed = 0

    @property
    def parent(self) -> LiveStep:
        invocation = self.invocation
        if self.is_call:
            return invocation.steps_by_path.get(self.task.path[1], invocation.step)
        return invocation.step

    @property
    def reads_state(self) -> bool:
        """Whether the input is read from channels, rather than handed over by a Send or a call."""
        return bool(self.task.path[0] == names.PULL)

    @property
    def scratchpad(self) -> Any:
        return self.task.config[CONF][names.SCRATCHPAD]

    def shown_input(self) -> Any:
        """The input, with the arguments of a `@task` by name."""
        if not self.is_call:
            return self.task.input
        args, kwargs = self.task.input
        try:
            return dict(call_signature(self.task).bind_partial(*args, **kwargs).arguments)
        except TypeError:  # the call itself is about to fail
            return {"args": args, "kwargs": kwargs}

    def start(self, attributes: Mapping[str, Any] | None = None) -> LiveStep:
        invocation, task = self.invocation, self.task
        marks: dict[str, Any] = {spanformat.INTEGRATION: INTEGRATION}
        if attributes:
            marks.update(attributes)
        if self.key:
            marks[spanformat.KEY] = self.key
        if self.is_call:
            given, parent = self.shown_input(), self.parent
        else:
            given, parent = task.input, invocation.step
            marks[spanformat.SUPERSTEP] = invocation.loop.step
        process = getattr(getattr(task.proc, "trace_policy", None), "process_inputs", None)
        shown = given if process is None else _under_policy(process, given)
        entry: dict[str, Any] = {}
        if shown is not given:
            entry[names.WITHHELD] = True
        elif not self.is_call:
            self._snapshot(entry)
        if invocation.resumed:
            self._note_resumption(entry)
        if task.cache_key:
            entry[names.CACHE_ENTRY] = task.cache_key.key
        if not self.is_call:
            next(invocation.node_counter)
        self.step = step = start_step(
            _NODE, task.name, shown, entry=_as_entry(entry), attributes=marks, parent=parent
        )
        step.slots[GRAPH_NODE] = self
        invocation.steps_by_path[task.path] = step
        return step

    def _snapshot(self, entry: dict[str, Any]) -> None:
        """Everything in the graph's channels that the input lacks."""
        invocation, given = self.invocation, self.task.input
        loop, layout = invocation.loop, invocation.layout
        held: Any = ()
        if self.key is None:
            node = loop.nodes[self.task.name]
            if isinstance(node.channels, str):
                entry[names.CHANNEL] = node.channels
                held = (node.channels,)
            else:
                entry[spanformat.ENTRY_INPUT_IS_STATE] = True
                held = given if node.mapper is None else _compare_fields(given, node.channels, loop, entry)
        if state := layout.read_state(loop.channels, held):
            entry[spanformat.ENTRY_STATE] = state
        if (control := invocation.shared.pop(names.CHANNELS, None)) is not None:
            if names.CHANNEL in entry:
                control.pop(entry[names.CHANNEL], None)
            entry[names.CHANNELS], entry[names.STOP] = control, loop.stop
            if (sends := control.get(names.TASKS)) and (
                pairs := sharing.shared_among([send.arg for send in sends])
            ):
                entry[names.SHARED_BY_SENDS] = pairs

    def answers(self) -> list[Any]:
        """What its `interrupt()` calls have returned, or are about to."""
        invocation = self.invocation
        # An enclosing graph's answer stays visible after a node has taken it.
        waits = invocation.resumed and invocation.loop.step == invocation.first_step
        pending = self.scratchpad.get_null_resume(False) if waits else None
        return [*self.scratchpad.resume, *([] if pending is None else [pending])]

    def _note_resumption(self, entry: dict[str, Any]) -> None:
        if answers := self.answers():
            entry[names.ANSWERS] = answers
        if finished := self.invocation.shared.pop(names.FINISHED, None):
            entry[names.FINISHED] = finished

    @property
    def writers(self) -> Sequence[Any]:
        """What turns the node's return value into writes: its edges first, then its routers."""
        writers: Sequence[Any] = self.task.proc.steps[-1:] if self.is_call else self.task.writers
        return writers

    def writing(self, writer: Any, value: Any) -> bool:
        """Whether `writer` is one of the node's own. The first is given what the node returned."""
        writers = self.writers
        if writers and writer is writers[0]:
            self.output, self.sent = value, len(self.task.writes)
            return True
        return any(writer is own for own in writers)

    def written(self) -> None:
        self.routed_from = len(self.task.writes)

    def end(self, result: Any, error: BaseException | None) -> None:
        step = self.step
        if step is None or step is self.invocation.step:
            return
        try:
            step.slots.pop(GRAPH_NODE, None)  # or the two would keep each other, and the state, alive
            answers = self.scratchpad.resume
            exit = {names.ANSWERS: answers} if answers else {}
            if error is None:
                if self.output is NOTHING and self.writers:  # a stand-in for a cached result
                    exit[names.WRITES] = plain_writes(self.task.writes)
                self._finish(step, self.result(result), exit)
            elif isinstance(error, ParentCommand):
                self.sent, self.routed_from = 0, len(self.task.writes)
                self._finish(step, portable(error.args[0], Command.PARENT), {**exit, names.RAISED: True})
            elif isinstance(error, GraphBubbleUp):
                step.pause(asked(error), exit=exit)
            else:
                node = self.invocation.loop.nodes.get(self.task.name)
                handled = self.is_call or getattr(node, "error_handler_node", None)
                if handled and isinstance(error, Exception):
                    exit[spanformat.EXIT_EXCEPTION] = error
                step.fail(error, exit=exit)
        except Exception:
            faults.report("recording a node's end")

    def result(self, returned: Any) -> Any:
        """What the node's function gave. LangGraph itself returns that only if it is not streaming."""
        if self.output is NOTHING:
            self.sent = self.routed_from = len(self.task.writes)
            return returned
        if isinstance(self.output, Command) and self.output.graph not in (None, Command.PARENT):
            return portable(self.output, None)
        return self.output

    def write_count(self) -> int:
        return len(self.task.writes)

    def writes_since(self, count: int, *, claim: bool) -> list[list[Any]]:
        writes, start = list(self.task.writes), max(count, self._claimed)
        if claim:
            self._claimed = len(writes)
        return plain_writes(writes[start:])

    def repeat_writes(self, writes: Sequence[Sequence[Any]]) -> None:
        self.task.writes.extend(map(tuple, writes))

    def sent_writes(self) -> list[list[Any]]:
        return plain_writes(islice(self.task.writes, self.sent))

    def reused(self) -> None:
        """End a step whose writes came from LangGraph's cache or checkpoint."""
        assert self.step
        self.step.slots.pop(GRAPH_NODE, None)
        writes = plain_writes(self.task.writes)
        update = {name: value for name, value in writes if name in self.invocation.layout.state_names}
        self._finish(self.step, dict(self.task.writes).get(names.RETURN, update), {names.WRITES: writes})

    def _finish(self, step: LiveStep, output: Any, exit: dict[str, Any]) -> None:
        writes, state_names = self.task.writes, self.invocation.layout.state_names
        process = getattr(getattr(self.task.proc, "trace_policy", None), "process_outputs", None)
        shown = output if process is None else _under_policy(process, output)
        if shown is not output:
            exit = {names.WITHHELD: True}
        elif names.WRITES not in exit:
            if self.sent and (sent := self.sent_writes()):
                exit[names.SENT] = sent
            if self.routed_from < len(writes):
                exit[names.ROUTED] = plain_writes(islice(writes, self.routed_from, None))
        # Channels' names are the graph's own, so there is nothing to mask in them.
        written = [*filter(state_names.__contains__, dict(writes))]
        if exit:
            step.finish(shown, exit={**exit, spanformat.EXIT_WRITTEN: Encoded(written)})
        else:
            step.finish(shown, exit=Encoded({spanformat.EXIT_WRITTEN: written}))


def _under_policy(process: Callable[[Any], Any], value: Any) -> Any:
    try:
        return process(value)
    except Exception:  # LangGraph logs it
        return {}


def _as_entry(entry: dict[str, Any]) -> dict[str, Any] | Encoded:
    """Most often it only names the edges that led here, which needs no encoding."""
    if control := entry.get(names.CHANNELS):
        for held in control.values():
            if held is not None:
                return entry
    if _PLAIN_ENTRY.issuperset(entry):
        return Encoded(entry) if entry else entry
    return entry | {names.CHANNELS: Encoded(control)} if control else entry


def _compare_fields(given: Any, fields: list[str], loop: Any, entry: dict[str, Any]) -> list[str]:
    """Note how an input built by the state's class differs from the channels. Returns what it holds."""
    raw, unset = {}, []
    for name in fields:
        channel = loop.channels.get(name)
        if channel is None or not channel.is_available():
            unset.append(name)
        elif not _same(value := channel.get(), getattr(given, name, NOTHING)):
            raw[name] = value
    if raw:
        entry[names.RAW] = raw
    if unset:
        entry[names.UNSET] = unset
    return fields


def _same(value: Any, copy: Any) -> bool:
    """Pydantic copies containers even where it converts nothing."""
    if value is copy:
        return True
    if type(value) is not type(copy) or type(value) not in (list, dict) or len(value) != len(copy):
        return False
    if isinstance(value, dict):
        return all(map(operator.is_, value, copy)) and all(map(operator.is_, value.values(), copy.values()))
    return all(map(operator.is_, value, copy))
