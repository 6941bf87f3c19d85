"""One method of a store's client as a call, and the way that it takes."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from typing import Any

import orjson

from flightreel import calls, values
from flightreel.core import faults, spanformat
from flightreel.core.slots import Slot
from flightreel.core.spanformat import Json, Kind
from flightreel.debugging.state import this_process
from flightreel.integrations.data.call import DataCall, Rows
from flightreel.integrations.data.sql.driver import Steps, arun, run
from flightreel.recording import LiveStep, current_step
from flightreel.values.markers import MASKED
from flightreel.values.stable import stable

_WRITTEN: Slot[str] = Slot()
"""A digest of what a node has written to stores that live in this process."""


class StoreCall(DataCall):
    """Its output has `rows` if the result is a list, and otherwise `result`."""

    uneditable: tuple[str, ...] = ()
    """The keys of the request that say where it goes. An edit cannot change them."""
    sets_up = False
    """Applications make it as they start, and its result holds none of their data."""
    encloses = False
    """What it does inside is the application's, and not merely the way to the store."""
    ran = False

    def __init__(self, name: str, request: dict[str, Any], *, system: str, read_only: bool) -> None:
        super().__init__(name, request, system=system, read_only=read_only)
        self._asked = request

    def send(self, request: dict[str, Any]) -> Steps[Any]:
        """Do the real thing."""
        raise NotImplementedError

    def stand_in(self) -> Steps[Any]:
        """Of a call that sets up: a result that lets an import go on, when no recording has one."""
        raise NotImplementedError

    @property
    def edited(self) -> bool:
        return self.request is not self._asked

    def brief(self) -> str:
        return f"{orjson.dumps(values.untagged(values.encode(self.request))).decode()[:200]}:"

    def to_output(self, result: Any) -> Any:
        return values.Encoded(self.fields(result))

    def fields(self, result: Any) -> dict[str, Any]:
        rows = Rows()
        rows.always = self.sets_up or self.is_receipt(result)
        if type(result) is list:
            rows.add(result)
            return rows.fields()
        rows.add([result])
        return {spanformat.ROWS_MISSING: rows.missing} if rows.missing else {"result": rows.only()}

    def is_receipt(self, result: Any) -> bool:
        """Whether the result only tells how a write went, so that `record_rows` does not apply."""
        return not self.read_only

    def can_serve(self, output: Json) -> bool:
        # Two arguments that could not be recorded look alike, whatever they hold.
        lost = any(kind != MASKED for _, kind in values.lossy_paths(values.encode(self.request)))
        return not lost and super().can_serve(output)

    def to_request(self, edit: Json) -> Any:
        if not isinstance(edit, dict):
            raise ValueError("the edit must be an object")
        request = super().to_request(edit)
        for key in self.uneditable:
            if request.get(key) != self._asked.get(key):
                raise ValueError(f"{key} cannot be edited")
        return request

    def to_result(self, output: Json) -> Any:
        return values.decode(output["rows"] if "rows" in output else output["result"])

    def from_answer(self, answer: Json) -> Any:
        """An output as it is recorded; or anything else, as the result itself."""
        is_output = isinstance(answer, dict) and ("rows" in answer or "result" in answer)
        return self.to_result(answer if is_output else {"result": answer})


def drive(steps: Steps[Any], is_async: bool) -> Any:
    return arun(steps) if is_async else run(steps)


def sent(call: StoreCall, request: dict[str, Any]) -> Steps[Any]:
    call.ran = True
    if call.encloses:
        return (yield from call.send(request))
    with calls.unrecorded():
        return (yield from call.send(request))


def make(call: StoreCall, is_async: bool) -> Any:
    """Record the call; in a replay, serve, run or hold it."""
    if is_async:
        return calls.arun(call, lambda request: arun(sent(call, request)))
    return calls.run(call, lambda request: run(sent(call, request)))


def is_importing() -> bool:
    """Whether an application that is held for replays is making a call outside any step."""
    return this_process.guarded() and current_step() is None


def unseen(method: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """A wrapper for a client's housekeeping, which is no call and must pass the fence."""
    with calls.unrecorded():
        return method(*args, **kwargs)


async def aunseen(method: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    with calls.unrecorded():
        return await method(*args, **kwargs)


def write_in_process(call: StoreCall) -> Steps[Any]:
    """A write that stays in this process always runs, since a changed search must find what it adds."""
    if node := _node():
        with faults.guard("noting a write to a store in memory"):
            written = [node.slots.get(_WRITTEN), call.name, stable(values.encode(call.request), keep=())]
            node.slots[_WRITTEN] = hashlib.blake2b(orjson.dumps(written), digest_size=8).hexdigest()
    if call.encloses or this_process.guarded():
        return (yield from call.send(call.request))
    return (yield from sent(call, call.request))


def depend_on_writes(call: StoreCall) -> None:
    """A read of such a store is served only if its node has written the same to it as it did then."""
    if (node := _node()) and (written := node.slots.get(_WRITTEN)):
        call.state = {**(call.state or {}), "written": written}


def _node() -> LiveStep | None:
    step = current_step()
    while step and step.kind not in (Kind.NODE, Kind.GRAPH):
        step = step.parent
    return step
