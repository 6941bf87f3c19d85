"""A call in progress, and its step."""

from __future__ import annotations

import time
from enum import Enum, auto
from typing import TYPE_CHECKING, Any

from flightreel.calls import method_hashes, names
from flightreel.calls.call import Call
from flightreel.core import faults, spanformat
from flightreel.core.spanformat import Kind
from flightreel.recording import LiveStep, start_step
from flightreel.values.fingerprint import code_hash

if TYPE_CHECKING:
    from flightreel.calls.pausable import PausableCall

ENTRY_CODE = "code"
ANY_CODE = "*"
"""In an exported test's recording: the call is served whatever its code is today."""
ENTRY_METHODS = "methods"
ENTRY_STATE = "injected"

_OPERATIONS = {Kind.MODEL: "chat", Kind.TOOL: "execute_tool"}


class Mode(Enum):
    """What a running call means for the calls that it makes itself."""

    NODE = auto()  # they are under the replay rules
    READ = auto()  # they are served if they can be, and otherwise live
    LIVE = auto()  # they are live


class ActiveCall:
    def __init__(self, call: Call, parent: LiveStep) -> None:
        self.call = call
        self.parent = parent
        self.step: LiveStep
        self.mode = Mode.NODE
        self.pausable: PausableCall | None = None
        self.landed = False
        self.signalled = False
        """It ended by a framework's control flow, not by an error."""
        self._began = 0.0
        self._facts: dict[str, Any] = {}

    @staticmethod
    def of(step: LiveStep) -> ActiveCall | None:
        return step.local.get("active")

    @staticmethod
    def mode_within(step: LiveStep | None) -> Mode:
        """The mode of the nearest call that is running around `step`."""
        while step:
            if active := ActiveCall.of(step):
                return active.mode
            step = step.parent
        return Mode.NODE

    def entry(self) -> dict[str, Any]:
        """What a replay compares besides the request."""
        call = self.call
        entry = dict(call.entry or ())
        if call.code is not None:
            with faults.guard("hashing a tool's code"):
                entry[ENTRY_CODE] = code_hash(call.code)
                if methods := method_hashes.methods_used(call.code):
                    entry[ENTRY_METHODS] = methods
        if call.state is not None:
            entry[ENTRY_STATE] = call.state
        return entry

    def start(self, marks: dict[str, Any] | None = None) -> None:
        call = self.call
        attributes = {**call.attributes, **marks} if marks else call.attributes
        if call.kind in _OPERATIONS:
            attributes.setdefault("gen_ai.operation.name", _OPERATIONS[call.kind])
        if call.kind is Kind.TOOL:
            attributes["gen_ai.tool.name"] = call.name
        if call.kind is not Kind.MODEL:
            attributes[spanformat.READ_ONLY] = names.is_read_only(call)
        entry = self.entry() or None
        self.step = start_step(
            call.kind,
            call.name,
            call.to_record(call.request),
            entry=entry,
            attributes=attributes,
            parent=self.parent,
        )
        self.step.local["active"] = self
        self._began = time.perf_counter()

    def saw_chunk(self) -> None:
        if not self._facts:
            self._facts[spanformat.FIRST_CHUNK_MS] = round((time.perf_counter() - self._began) * 1000, 3)

    def body_read(self, result: Any, error: BaseException | None = None) -> None:
        """For `Call.follow`: the result's body has been read, or has broken off."""
        ending = self.pausable or self
        if error:
            ending.fail(error, result)
        else:
            ending.finish(result)

    def finish(self, result: Any, *, spent: bool = True) -> None:
        """End the step. A result that no model produced just now has spent no tokens."""
        if not self._landing():
            return
        output = failure = exit = None
        with faults.guard("recording a call's result"):
            output, failure = self.call.to_record(self.call.to_output(result)), self.call.failure(result)
            self._facts.update(self.call.facts(result))
            exit = self.call.exit()
        if not spent:
            self._facts = {name: fact for name, fact in self._facts.items() if ".usage." not in name}
        if failure:
            self.step.fail(failure, output=output, exit=exit, attributes=self._facts)
        else:
            self.step.finish(output, exit=exit, attributes=self._facts)

    def fail(self, error: BaseException, partial: Any = None) -> None:
        """End the step with an error, and with the result so far if there is one."""
        if not self._landing():
            return
        output = exit = None
        with faults.guard("recording a call's failure"):
            if self.call.end_by_signal(error, self.step):
                self.signalled = True
                return
            if partial is not None:
                output = self.call.to_output(partial)
            if isinstance(error, Exception):
                exit = {spanformat.EXIT_EXCEPTION: error}
        self.step.fail(error, output=output, exit=exit, attributes=self._facts)

    def _landing(self) -> bool:
        first, self.landed = not self.landed, True
        self.step.local.pop("active", None)  # or the two would keep each other, and the request, alive
        self.pausable = None
        return first
