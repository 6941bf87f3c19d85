"""Follows the project's frames with `sys.settrace`, and puts each line down to the step that runs it."""

from __future__ import annotations

import ctypes
import gc
import inspect
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from types import CodeType, FrameType, ModuleType, TracebackType
from typing import Any

from flightreel import values
from flightreel.core import code_origin, faults
from flightreel.core.context_variables import ContextVar
from flightreel.core.errors import stop_in
from flightreel.core.slots import Slot
from flightreel.lines import trace as limits
from flightreel.lines import writing
from flightreel.lines.code import File, Function
from flightreel.lines.snapshots import Camera, Watch
from flightreel.lines.trace import Call, Moment, Trace
from flightreel.lines.variables import Variables
from flightreel.recording import LiveStep, current_step, extras
from flightreel.recording.context import outside_run

_TRACE: Slot[Trace] = Slot()
_ENCODING = os.path.join(os.path.dirname(values.__file__), "")
_RETURNS = ("RETURN_VALUE", "RETURN_CONST")
_YIELDS = ("YIELD_VALUE", "RESUME")
_ITERATES = ("FOR_ITER", "SEND", "END_SEND", "END_FOR", "END_ASYNC_FOR", "GET_ANEXT", *_YIELDS)

_running: ContextVar[_Frame | None] = ContextVar("flightreel.frame", default=None)
"""A task inherits it, and so knows the line that started it."""


@contextmanager
def recording_lines(entry_module: str) -> Iterator[None]:
    tracer = Tracer(entry_module)
    earlier = sys.gettrace(), threading.gettrace()
    # A trace is many small objects that all stay, and searching them for garbage would double its cost.
    young, *older = gc.get_threshold()
    gc.set_threshold(young and max(young, 100_000), *older)
    extras.line_watcher = tracer
    threading.settrace(tracer.on_call)
    sys.settrace(tracer.on_call)
    try:
        yield
    finally:
        tracer.is_on = False
        sys.settrace(earlier[0])
        threading.settrace(earlier[1])
        extras.line_watcher = None
        gc.set_threshold(young, *older)


class Tracer:
    def __init__(self, entry_module: str) -> None:
        self.is_on = True
        self.camera = Camera(self._is_project_module)
        self.of_modules: dict[int, Watch] = {}
        """Module variables outlive any frame, so keeping their watches keeps nothing else alive."""
        self._entry_module = entry_module
        self._files: dict[str, File] = {}
        self._foreign: set[str] = set()
        self._functions: dict[int, Function] = {}
        self._lines_written = 0

    def join(self) -> None:
        """A pool's thread may be older than the replay."""
        if sys.gettrace() is None:
            sys.settrace(self.on_call)

    def began(self, step: LiveStep) -> None:
        if step.parent and (moment := self._moment_in(step.parent)):
            moment.facts.setdefault("steps", []).append(step.id)

    def position(self, step: LiveStep) -> int | None:
        moment = self._moment_in(step)
        return moment.index if moment else None

    def _moment_in(self, step: LiveStep) -> Moment | None:
        trace = step.slots.get(_TRACE)
        caller = _caller_in(trace) if trace else None
        return caller.nearest_moment() if caller else None

    def on_call(self, frame: FrameType, _event: str, _argument: Any) -> Any:
        code = frame.f_code
        if code.co_filename in self._foreign:
            return None
        if not self.is_on:
            sys.settrace(None)
            return None
        try:
            file = self._files.get(code.co_filename) or self._read(code.co_filename, frame.f_globals)
            return self._enter(frame, code, file)
        except RecursionError:
            return None
        except Exception:
            faults.report("recording lines")
            return None

    def _enter(self, frame: FrameType, code: CodeType, file: File | None) -> Any:
        step = current_step()
        # A module that a step imports, and the body of a class, are not the step's work.
        if file is None or step is None or not step.open or not code.co_flags & inspect.CO_OPTIMIZED:
            return None
        if outside_run.get() or (frame.f_back and frame.f_back.f_code.co_filename.startswith(_ENCODING)):
            return None
        trace = step.slots.get(_TRACE) or self._begin(step)
        state = getattr(frame.f_trace, "__self__", None)  # a generator or a coroutine that goes on
        if not (isinstance(state, _Frame) and state.trace is trace):
            if (function := self._functions.get(id(code))) is None:
                function = self._functions[id(code)] = Function(code, file)
            state = _Frame(self, step, trace, function)
            frame.f_trace_lines = not function.is_comprehension
        state.resume()
        return state.on_event

    def _begin(self, step: LiveStep) -> Trace:
        new = Trace(limits.MOST_LINES if self._lines_written < limits.MOST_LINES_IN_ALL else 0)
        if (trace := step.slots.setdefault(_TRACE, new)) is new:
            # Before its logs, which may quote what a variable's name gives away.
            step.slots.setdefault(extras.EXTRAS, []).insert(0, partial(self._written, trace))
        return trace

    def _read(self, path: str, namespace: dict[str, Any]) -> File | None:
        if not (path.endswith(".py") and self._is_project(namespace.get("__name__"), path)):
            self._foreign.add(path)
            return None
        file = self._files[path] = File(path, namespace)
        return file

    def _is_project_module(self, name: str) -> bool:
        module = sys.modules.get(name)
        return self._is_project(name, vars(module).get("__file__") if type(module) is ModuleType else None)

    def _is_project(self, module: Any, path: str | None) -> bool:
        if path and code_origin.is_project_file(path):
            return True
        return type(module) is str and code_origin.is_project(module, path, self._entry_module)

    def _written(self, trace: Trace) -> dict[str, Any]:
        self._lines_written += len(trace.moments)
        tracing = sys.gettrace()
        # Python drops a tracer that it has no stack left to call, and the application may drop it too.
        trace.broke_off = tracing is None and trace.outermost is not None
        sys.settrace(None)
        try:
            return writing.attributes_of(trace)
        finally:
            sys.settrace(tracing)


def _caller_in(trace: Trace) -> _Frame | None:
    running = _running.get()
    return running if running and running.trace is trace else trace.outermost


class _Frame:
    """One frame of the project's. It does not refer to the frame, which must end when it would have."""

    __slots__ = (
        "_call", "_called", "_caller", "_entered_from", "_error", "_gap", "_lent", "_line", "_moment",
        "_offset", "_origin", "_outer", "_step", "_thread", "_tracer", "_variables", "function",
        "is_running", "trace",
    )  # fmt: skip

    def __init__(self, tracer: Tracer, step: LiveStep, trace: Trace, function: Function) -> None:
        self._tracer, self._step, self.trace, self.function = tracer, step, trace, function
        self._caller = caller = _caller_in(trace)
        self._entered_from = caller.nearest_moment() if caller else None
        self._thread = threading.get_ident()
        self._outer: _Frame | None = None
        self._call: Call | None = None
        self._variables: Variables | None = None
        self._moment: Moment | None = None
        """The statement that is running, unless it is left out."""
        self._gap: Moment | None = None
        self._line = self._offset = -1
        self._called = self.is_running = False
        """`_called`: another frame has run since the last look, and may have changed anything."""
        self._error: Any = None
        """Raised by a line that is left out. It is kept if it ends the function."""
        self._origin: int | None = None
        if caller is None:
            trace.outermost = self

    def nearest_moment(self) -> Moment | None:
        return self._moment or self._gap or self._entered_from

    def resume(self) -> None:
        self._outer = outer = _running.get()
        if outer:
            outer._called = True
            if self.function.is_generator and outer.trace is self.trace:
                self._entered_from = outer.nearest_moment()
        self._called = self.is_running = True
        _running.set(self)

    def on_event(self, frame: FrameType, event: str, argument: Any) -> Any:
        try:
            if event == "return":
                self._on_return(frame, argument)
            elif not self._step.open:
                frame.f_trace_lines = False
            elif event == "line":
                self._on_line(frame)
            elif event == "exception":
                self._on_exception(frame, argument[1], argument[2])
        except (RecursionError, ctypes.ArgumentError):  # the second is how ctypes reports the first
            pass
        except Exception:
            faults.report("recording lines")
        return self.on_event

    def _on_line(self, frame: FrameType) -> None:
        file, offset, line = self.function.file, frame.f_lasti, frame.f_lineno
        line = file.statement_at.get(line, line)
        same = line == self._line and not (offset <= self._offset and line in file.loops)
        self._offset, self._error = offset, None
        if same:
            return
        self._line, trace = line, self.trace
        if len(trace.moments) < trace.room or trace.has_room_for((self.function, line)):
            self._keep(frame)
            return
        trace.left_out += 1
        if self._moment:
            self._settle(frame)
            self._moment = None
            self._gap = trace.add(self._moment_call(), line)
            self._gap.facts["left_out"] = 0
        if around := self.nearest_moment():
            count = "left_out" if "left_out" in around.facts else "left_out_inside"
            around.facts[count] = around.facts.get(count, 0) + 1

    def _moment_call(self) -> Call:
        assert self._call
        return self._call

    def _keep(self, frame: FrameType) -> Moment:
        if self._call is None:
            self._open(frame)
        else:
            self._settle(frame)
        self._gap = None
        moment = self._moment = self.trace.add(self._moment_call(), self._line)
        if self._entered_from:
            moment.facts["caller"], self._entered_from = self._entered_from.index, None
        return moment

    def _open(self, frame: FrameType) -> None:
        caller, tracer = self._caller, self._tracer
        beside = None
        if caller and (caller._thread != self._thread or not caller.is_running):
            beside = "task" if caller._thread == self._thread else "thread"
        lent = tracer.of_modules
        if caller and caller._variables and not beside:
            lent = lent | {id(watch.value): watch for watch in caller._variables.watches.values()}
        variables = self._variables = Variables(self.function, tracer.camera, lent)
        call = self._call = Call(self.function, beside)
        call.arguments = variables.changes(frame, None)
        call.globals = set(variables.globals or ())
        for name in call.globals & variables.watches.keys():
            if len(tracer.of_modules) > 100:
                tracer.of_modules = {}
            tracer.of_modules[id(variables.watches[name].value)] = variables.watches[name]
        self._caller, self._called = None, False

    def _settle(self, frame: FrameType) -> None:
        """Put what has changed down to the statement that has just run."""
        # A line that has raised keeps the variables of that instant, such as a comprehension's item.
        if (moment := self._moment or self._gap) and self._variables and "raised" not in moment.facts:
            named = None if self._called or self._gap else self.function.uses.get(moment.line)
            self._called = False
            if changed := self._variables.changes(frame, named):
                moment.changed |= changed

    def _on_exception(self, frame: FrameType, error: BaseException, passed: TracebackType | None) -> None:
        kind = type(error)
        ends_iteration = issubclass(kind, StopIteration | StopAsyncIteration)
        if ends_iteration and self.function.operations.get(frame.f_lasti, "SEND") in _ITERATES:
            return
        if kind is GeneratorExit or stop_in(error):
            return
        if self.function.is_comprehension:  # it shows only when it raises, to tell at which item
            self._line = self.function.file.statement_at.get(frame.f_lineno, frame.f_lineno)
        trace, self._origin = self.trace, self._origin_in(passed and passed.tb_next)
        if self._moment or len(trace.moments) < trace.room or trace.has_room_for((self.function, id(kind))):
            self._raised(frame, error)
        else:
            self._error = error

    def _raised(self, frame: FrameType, error: BaseException) -> None:
        moment = self._moment or self._keep(frame)
        self._settle(frame)
        assert self._variables
        self._origin = moment.index if self._origin is None else self._origin
        moment.facts.update(raised=self._variables.snapshot(error), origin=self._origin)

    def _origin_in(self, passed: TracebackType | None) -> int | None:
        """Where an exception began, if it has come through another frame of this step."""
        while passed:
            inner = getattr(passed.tb_frame.f_trace, "__self__", None)
            if isinstance(inner, _Frame) and inner.trace is self.trace:
                return inner._origin
            passed = passed.tb_next
        return None

    def _on_return(self, frame: FrameType, value: Any) -> None:
        self.is_running = False
        _running.set(self._outer)
        self._outer = None
        operation = self.function.operations.get(frame.f_lasti)
        suspends = operation in _YIELDS
        if self._step.open and self._variables:
            if self._error is not None:
                self._raised(frame, self._error)
            self._settle(frame)
            if moment := self._moment or self._gap:
                if operation in _RETURNS:
                    moment.facts["returned"] = self._variables.snapshot(value)
                elif not suspends:
                    moment.facts["escaped"] = True
                elif self.function.is_generator:
                    moment.facts["yielded"] = self._variables.snapshot(value)
        self._error = None
        if not suspends:
            self._variables = self._caller = None
            if self.trace.outermost is self:
                self.trace.outermost = None
