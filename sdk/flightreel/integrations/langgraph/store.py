"""Records what nodes read from a LangGraph Store. A replay serves that, and keeps writes to itself."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from langgraph.store.base import (
    BaseStore,
    GetOp,
    Item,
    ListNamespacesOp,
    MatchCondition,
    PutOp,
    SearchItem,
    SearchOp,
)
from langgraph.store.memory import InMemoryStore

from flightreel import calls, values
from flightreel.core.context_variables import ContextVar
from flightreel.core.spanformat import Json, Kind, Origin
from flightreel.debugging.state import this_process
from flightreel.integrations.hooks import Hook
from flightreel.recording import current_step, start_step

_METHODS = ("get", "search", "list_namespaces", "put", "delete")
_NAMES = {GetOp: "store.get", SearchOp: "store.search", ListNamespacesOp: "store.list_namespaces"}

# A store's methods call one another, and only the outermost is the application's.
_inside: ContextVar[bool] = ContextVar("flightreel_store", default=False)


class Read(calls.Call):
    def __init__(self, op: Any) -> None:
        request = {name: value for name, value in op._asdict().items() if name != "refresh_ttl"}
        if isinstance(op, ListNamespacesOp):
            request["match_conditions"] = [list(condition) for condition in op.match_conditions or ()]
        super().__init__(Kind.TOOL, _NAMES[type(op)], request, read_only=True)
        self.op = op
        self.edited = False

    def to_request(self, edit: Json) -> Any:
        request = {**self.request, **values.decode(edit)}
        fields = {
            name: tuple(value) if name.startswith("namespace") else value for name, value in request.items()
        }
        if "match_conditions" in fields:
            fields["match_conditions"] = tuple(MatchCondition(*each) for each in fields["match_conditions"])
        self.op, self.edited = self.op._replace(**fields), True
        return request

    def to_output(self, result: Any) -> Any:
        if isinstance(result, list):
            return [self.to_output(item) for item in result]
        if not isinstance(result, Item):
            return result
        return {name: getattr(result, name) for name in result.dict()}

    def to_result(self, output: Json) -> Any:
        return self.current(self.from_answer(output))

    def from_answer(self, answer: Json) -> Any:
        found = values.decode(answer)
        if isinstance(self.op, GetOp):
            return found and Item(**found)
        return [SearchItem(**item) if isinstance(self.op, SearchOp) else tuple(item) for item in found]

    def current(self, result: Any) -> Any:
        """The result with this replay's own writes applied."""
        return _overlay().amend(self.op, result) if this_process.replay else result


def _overlay() -> Any:
    from flightreel.integrations.langgraph.overlay import OVERLAY, Overlay

    assert this_process.replay
    return this_process.replay.slots.setdefault(OVERLAY, Overlay())


class _Probe:
    """Stands in for a store, so that LangGraph itself checks a call's arguments and names its operation."""

    def __init__(self, store: BaseStore) -> None:
        self.ttl_config, self.supports_ttl = store.ttl_config, store.supports_ttl
        self.op: Any = None

    def batch(self, ops: list[Any]) -> list[None]:
        self.op = ops[0]
        return [None]


def _operation(store: BaseStore, method: str, args: Any, kwargs: Any) -> Any:
    """None if the call is not one that a store takes."""
    probe = _Probe(store)
    try:
        getattr(BaseStore, method).__wrapped__(probe, *args, **kwargs)
    except (TypeError, ValueError, NotImplementedError):
        return None
    return probe.op


def _concerns_us(store: BaseStore) -> bool:
    if _inside.get():
        return False
    if current_step():
        return True
    # Outside a step, a store in memory is being filled for this process alone.
    return this_process.guarded() and not isinstance(store, InMemoryStore)


@contextmanager
def _for_real() -> Iterator[None]:
    token = _inside.set(True)
    try:
        with calls.unrecorded():
            yield
    finally:
        _inside.reset(token)


@contextmanager
def _writing(op: PutOp) -> Iterator[None]:
    if current_step() is None:
        yield
        return
    session = this_process.replay
    step = start_step(
        Kind.OTHER,
        "store.delete" if op.value is None else "store.put",
        {"namespace": op.namespace, "key": op.key, "value": op.value},
        attributes=session.attributes(None, Origin.STUBBED) if session else None,
    )
    try:
        if session:
            _overlay().write(op)
        yield
    except BaseException as error:
        step.fail(error)
        raise
    step.finish(None)


def _quiet(op: Any) -> Any:
    """A read that refreshes an item's time to live is a write."""
    return op._replace(refresh_ttl=False) if this_process.guarded() and hasattr(op, "refresh_ttl") else op


def _real_read(read: Read, batch: Callable[[Any], Any], asked: Callable[..., Any] | None) -> Any:
    """The store's own answer: a list of one from `batch`, if the application's call cannot be used."""
    if asked is None or read.edited:
        return batch([_quiet(read.op)]), True
    return (asked() if _quiet(read.op) is read.op else asked(refresh_ttl=False)), False


def _perform(store: BaseStore, op: Any, asked: Callable[..., Any] | None) -> Any:
    if isinstance(op, PutOp):
        with _writing(op), _for_real():
            return None if this_process.guarded() or asked is None else asked()
    read = Read(op)

    def invoke(_: Any) -> Any:
        with _for_real():
            result, listed = _real_read(read, store.batch, asked)
        return read.current(result[0] if listed else result)

    return calls.run(read, invoke)


async def _aperform(store: BaseStore, op: Any, asked: Callable[..., Any] | None) -> Any:
    if isinstance(op, PutOp):
        with _writing(op), _for_real():
            return None if this_process.guarded() or asked is None else await asked()
    read = Read(op)

    async def invoke(_: Any) -> Any:
        with _for_real():
            pending, listed = _real_read(read, store.abatch, asked)
            result = await pending
        return read.current(result[0] if listed else result)

    return await calls.arun(read, invoke)


def _reads_first(ops: list[Any]) -> list[int]:
    return sorted(range(len(ops)), key=lambda index: isinstance(ops[index], PutOp))


def _record_batch(store: BaseStore, ops: list[Any], results: Any) -> None:
    for op, result in zip(ops, results, strict=False):
        if isinstance(op, PutOp):
            _perform(store, op, None)
        elif type(op) in _NAMES:
            active = calls.ActiveCall(Read(op), current_step())  # type: ignore[arg-type]
            active.start()
            active.finish(result)


def _method(name: str, original: Any, store: BaseStore, /, *args: Any, **kwargs: Any) -> Any:
    op = _operation(store, name, args, kwargs) if _concerns_us(store) else None
    if op is None:
        return original(store, *args, **kwargs)
    return _perform(store, op, lambda **more: original(store, *args, **{**kwargs, **more}))


def _batch(original: Any, store: BaseStore, ops: Any, *args: Any, **kwargs: Any) -> Any:
    if not _concerns_us(store):
        return original(store, ops, *args, **kwargs)
    ops = list(ops)
    if this_process.guarded():
        done = {index: _perform(store, ops[index], None) for index in _reads_first(ops)}
        return [done[index] for index in range(len(ops))]
    with _for_real():
        results = original(store, ops, *args, **kwargs)
    _record_batch(store, ops, results)
    return results


async def _amethod(name: str, original: Any, store: BaseStore, /, *args: Any, **kwargs: Any) -> Any:
    op = _operation(store, name, args, kwargs) if _concerns_us(store) else None
    if op is None:
        return await original(store, *args, **kwargs)
    return await _aperform(store, op, lambda **more: original(store, *args, **{**kwargs, **more}))


async def _abatch(original: Any, store: BaseStore, ops: Any, *args: Any, **kwargs: Any) -> Any:
    # Some stores gather their calls in a task of their own, and those were seen already.
    if not _concerns_us(store) or asyncio.current_task() is getattr(store, "_task", False):
        return await original(store, ops, *args, **kwargs)
    ops = list(ops)
    if this_process.guarded():
        done = {index: await _aperform(store, ops[index], None) for index in _reads_first(ops)}
        return [done[index] for index in range(len(ops))]
    with _for_real():
        results = await original(store, ops, *args, **kwargs)
    _record_batch(store, ops, results)
    return results


HOOKS = [
    *(Hook(BaseStore, name, partial(_method, name), "self", subclasses=True) for name in _METHODS),
    *(Hook(BaseStore, f"a{name}", partial(_amethod, name), "self", subclasses=True) for name in _METHODS),
    Hook(BaseStore, "batch", _batch, "ops", subclasses=True),
    Hook(BaseStore, "abatch", _abatch, "ops", subclasses=True),
]
