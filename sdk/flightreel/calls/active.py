"""A call in progress, and its step."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, Any

from flightreel import values
from flightreel.calls import causes, method_hashes, names, wire
from flightreel.calls.call import Call
from flightreel.core import faults, spanformat
from flightreel.core.spanformat import Kind
from flightreel.recording import LiveStep, start_step
from flightreel.replay.mode import Mode
from flightreel.values import Encoded, masking
from flightreel.values.fingerprint import code_hash
from flightreel.wire import drafts

if TYPE_CHECKING:
    from flightreel.calls.pausable import PausableCall

ENTRY_CODE = "code"
ANY_CODE = "*"
"""In an exported test's recording: the call is served whatever its code is today."""
ENTRY_METHODS = "methods"
ENTRY_STATE = "injected"

_OPERATIONS = {Kind.MODEL: "chat", Kind.TOOL: "execute_tool"}


class ActiveCall:
    replaced = False
    """Its result is not what its requests gave, as after an edit."""

    def __init__(self, call: Call, parent: LiveStep) -> None:
        self.call = call
        self.parent = parent
        self.step: LiveStep
        self.mode = Mode.NODE
        self.pausable: PausableCall | None = None
        self.ended = False
        self.signalled = False
        """It ended by a framework's control flow, not by an error."""
        self.requests: list[wire.Request] = []
        """Of a call with a wire: those that it has made."""
        self.serving: wire.Serving | None = None
        """Set while they are served."""
        self._began = 0.0
        self._facts: dict[str, Any] = {}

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
        if call.runs_graph:
            attributes[spanformat.RUNS_GRAPH] = True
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
        self.step.call = self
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
        # A draft that was withheld would take the call's tokens with it.
        may_draft = self.pausable is None and not masking.active.withheld
        if not self._ending():
            return
        output, failure, exit = self.step.run.with_secrets(self._described, result, spent, may_draft)
        if failure:
            self.step.fail(failure, output=output, exit=exit, attributes=self._facts)
        else:
            self.step.finish(output, exit=exit, attributes=self._facts)

    def _described(self, result: Any, spent: bool, may_draft: bool) -> tuple[Any, Exception | None, Any]:
        call, requests = self.call, self.requests
        output = failure = exit = None
        try:
            if may_draft and (draft := call.draft(result)):
                return None, None, Encoded({drafts.KEY: draft})
            output, failure = call.to_record(call.to_output(result)), call.failure(result)
            self._facts.update(call.facts(result))
            exit = call.exit()
            if requests:
                output = _encoded_first(output)
            if may_draft and len(requests) == 1 and (found := wire.drafted(requests[0], exit, call.streamed)):
                self.requests = []
                self._facts.update(found[1])
                return output, failure, found[0]
        except Exception:
            faults.report("recording a call's result")
        return output, failure, self._with_wire(exit, spent) if requests or not spent else exit

    def fail(self, error: BaseException, partial: Any = None, *, spent: bool = True) -> None:
        """End the step with an error, and with the result so far if there is one."""
        if not self._ending():
            return
        output = exit = None
        knowing = self.step.run.with_secrets  # a body may end outside its step
        with faults.guard("recording a call's failure"):
            if self.call.end_by_signal(error, self.step):
                self.signalled = True
                return
            if partial is not None:
                output, exit = knowing(self.call.to_output, partial), knowing(self.call.exit)
                output = knowing(_encoded_first, output) if self.requests else output
            exit = {**(exit or {}), **causes.recorded(error)}
        exit = knowing(self._with_wire, exit, spent)
        self.step.fail(error, output=output, exit=exit, attributes=self._facts)

    def _with_wire(self, exit: dict[str, Any] | None, spent: bool) -> dict[str, Any] | None:
        """What the provider itself said of its tokens is preferred to what a framework made of it."""
        if requests := self.requests:
            self.requests = []
            with faults.guard("recording a model's requests"):
                self._facts.update(wire.facts_of(requests))
                if not self.replaced:
                    exit = {**(exit or {}), **wire.exit_of(requests, self.call.streamed)}
        if not spent:
            self._facts = {name: fact for name, fact in self._facts.items() if ".usage." not in name}
        return exit

    def _ending(self) -> bool:
        first, self.ended = not self.ended, True
        self.step.call = None  # or the two would keep each other, and the request, alive
        self.pausable = None
        return first


def _encoded_first(output: Any) -> Encoded:
    """What a framework has parsed may give away a secret that is only text in the response."""
    return output if type(output) is Encoded else Encoded(values.encode(output))
