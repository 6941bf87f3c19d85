"""The hooks by which the fence follows a replay from step to step, and sends its file writes to scratch."""

import asyncio
import glob
import inspect
import os
import sys
import tempfile
from collections.abc import Iterator
from typing import Any

from flightreel.calls import Call, names, rules
from flightreel.core.errors import ReplayStopped
from flightreel.core.signatures import signature_of
from flightreel.core.slots import Slot
from flightreel.core.spanformat import Kind
from flightreel.debugging.state import this_process
from flightreel.fence import closing, file_hooks, gate
from flightreel.fence.disk import disk
from flightreel.fence.kernel.board import Passage
from flightreel.integrations.hooks import Hook
from flightreel.recording import LiveStep, current_step
from flightreel.recording.context import unrecorded
from flightreel.replay.mode import Mode
from flightreel.replay.session import Session

_ENTRIES: Slot[list[tuple[Passage | None, dict[str, int] | None]]] = Slot()
"""For each time that a step is entered: what it opened, and in an approved tool, where open files ended."""
_USES_THREADS: Slot[bool] = Slot()
"""Set on a model call that goes through a client such as gRPC's."""


def _enter_step(enter: Any, step: LiveStep) -> Any:
    entered = enter(step)
    if this_process.replay:
        opening = ends = None
        if step.call and step.call.mode is not Mode.NODE:
            opening = _opening(step)
            if opening is Passage.EVERYTHING and step.kind is Kind.TOOL and not _in_approved_call(step):
                ends = disk().ends()
        step.slots.setdefault(_ENTRIES, []).append((opening, ends))
        gate.enter(opening)
    return entered


def _opening(step: LiveStep) -> Passage | None:
    """What a live call lends to threads outside any step.

    An HTTP client needs none of them, and a queue's sender would meanwhile repeat what the node gave it.
    """
    if gate.is_approved():
        return Passage.EVERYTHING
    is_http = step.kind in (Kind.MODEL, Kind.HTTP) and not step.slots.get(_USES_THREADS)
    return None if is_http and not gate.in_native_loop() else Passage.NETWORK


def _leave_step(leave: Any, step: LiveStep, *error: Any) -> Any:
    entries = step.slots.get(_ENTRIES)
    if not entries:
        return leave(step, *error)
    opening, ends = entries.pop()
    try:
        if ends is not None:
            disk().pass_on(ends)
            if step.call and not step.call.call.streamed:
                gate.wait_for_native_threads()
    finally:
        leave(step, *error)
        gate.leave(opening)
    if session := this_process.replay:
        closing.notice_refusal(session)
    return None


def _in_approved_call(step: LiveStep) -> bool:
    while step.parent:
        step = step.parent
        if any(ends is not None for _, ends in step.slots.get(_ENTRIES) or ()):
            return True
    return False


def _enter_unrecorded(enter: Any, block: unrecorded) -> None:
    enter(block)
    gate.enter(Passage.EVERYTHING)
    step = current_step()
    if step and step.kind is Kind.MODEL and step.call and step.call.mode is not Mode.NODE:
        step.slots[_USES_THREADS] = True  # a stream goes on after this block
        if (entries := step.slots.get(_ENTRIES)) and entries[-1][0] is None:
            entries[-1] = Passage.NETWORK, None
            gate.add_opening(Passage.NETWORK)


def _leave_unrecorded(leave: Any, block: unrecorded, *error: Any) -> None:
    leave(block, *error)
    gate.leave(Passage.EVERYTHING)


def _raise_if_stopped(check: Any, session: Session) -> None:
    closing.notice_refusal(session)
    check(session)


def _check_outside_steps(check: Any, call: Call) -> None:
    """In a worker that was forked at import, a held call must end the replay, not the worker."""
    board = gate.gate.parents_board
    if board and names.naming(call, board.terms()["allowed"]):
        return
    try:
        check(call)
    except ReplayStopped as stop:
        if board is None:
            raise
        board.refuse(call.name)
        raise PermissionError(str(stop)) from None


def _run_callback(run: Any, handle: Any) -> Any:
    """The tasks of a loop share a thread, and the kernel must not take one for another."""
    if not (gate.gate.board and this_process.replay):
        return run(handle)
    with gate.thread_may(handle._context.copy().run(gate.passage)):
        return run(handle)


def step_hooks() -> Iterator[Hook]:
    yield from (Hook(LiveStep, "__enter__", _enter_step), Hook(LiveStep, "__exit__", _leave_step))
    yield Hook(unrecorded, "__enter__", _enter_unrecorded)
    yield Hook(unrecorded, "__exit__", _leave_unrecorded)
    yield Hook(Session, "raise_if_stopped", _raise_if_stopped)
    yield Hook(rules, "check_outside_steps", _check_outside_steps)
    yield Hook(asyncio.Handle, "_run", _run_callback)


def file_hooks_everywhere() -> list[Hook]:
    """Also where a module that is already loaded keeps one of the functions under a name of its own."""
    disk()
    wrappers = {
        id(function): wrapper
        for owner, name, wrapper in file_hooks.wrappers()
        for function in (getattr(owner, name), inspect.unwrap(getattr(owner, name)))
    }
    # Python's import system uses these, and must see the real files.
    skipped = (os.name, "_io", "importlib._bootstrap_external", "_frozen_importlib_external")
    modules = {id(module): module for name, module in list(sys.modules.items()) if name not in skipped}
    hooks = [
        Hook(module, name, wrappers[id(value)])
        for module in modules.values()
        if type(module) is type(sys)
        for name, value in list(vars(module).items())
        if id(value) in wrappers
    ]
    # The standard library also keeps some in the classes behind `Path.glob`, and as a default argument.
    for _, globber in inspect.getmembers(glob, inspect.isclass):
        for name, value in vars(globber).items():
            if isinstance(value, staticmethod) and id(value.__func__) in wrappers:
                hooks.append(Hook(globber, name, wrappers[id(value.__func__)]))
    closer = tempfile._TemporaryFileCloser  # type: ignore[attr-defined]
    for name, method in inspect.getmembers(closer, inspect.isfunction):
        if "unlink" in signature_of(method).parameters:
            hooks.append(Hook(closer, name, _with_todays_unlink))
    return hooks


def _with_todays_unlink(close: Any, /, *args: Any, **kwargs: Any) -> Any:
    return close(*args, **{"unlink": os.unlink, **kwargs})
