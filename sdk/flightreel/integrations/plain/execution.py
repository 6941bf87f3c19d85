"""One call of a graph or node function, recorded as a step."""

import sys
import threading
from collections.abc import Callable
from typing import Any

from flightreel import values
from flightreel.core import faults, spanformat
from flightreel.core.slots import Slot
from flightreel.core.spanformat import Kind
from flightreel.debugging.drive import Waits
from flightreel.integrations.plain import shape
from flightreel.integrations.plain.function import INTEGRATION, Arguments, Function
from flightreel.integrations.registry import end_by_signal
from flightreel.recording import LiveStep, start_step
from flightreel.values.fingerprint import code_hash
from flightreel.values.markers import CUT, TYPE

SELF = "self"  # on entry and exit: a method's instance
CLASS = "class"  # on entry: the class of that instance
CODE = "code"  # on entry, only of a step that ran in another thread or task than its parent: its code's hash
ARGUMENTS = "arguments"  # on exit: those that the step may have changed in place
RETURNS = "returns"  # on exit: the argument that the step returned
RETURNED = "returned"  # on exit: a generator's return value

FROM_TOP = "flightreel.from_top"
"""The attribute of a framework's step that is replayed as a decorated function is."""

LANE: Slot[object] = Slot()
"""On the step of a decorated function: the task or thread that runs it."""

MAX_ITEMS = 100_000
_IMMUTABLE = (str, int, float, bool, bytes, type(None))


def lane() -> object:
    """The task, or else the thread, that is running."""
    asyncio = sys.modules.get("asyncio")
    return (asyncio and asyncio._get_running_loop() and asyncio.current_task()) or threading.get_ident()


def state_of(instance: object) -> Any:
    """What is recorded of a method's instance: itself if it is data, else its attributes."""
    return instance if values.record_fields(instance) else getattr(instance, "__dict__", {})


class Execution:
    watched = False
    """Whether `before` and `after` must be called. If so, `before` starts the step."""
    step: LiveStep

    def __init__(
        self, function: Function, args: tuple[Any, ...], kwargs: Arguments, parent: LiveStep | None
    ) -> None:
        self.function = function
        self.body: Callable[..., Any] = function.fn
        self.args, self.kwargs = args, kwargs
        self.parent = parent
        bound = function.bind(args, kwargs)
        self.arguments: Arguments = {"args": args, "kwargs": kwargs} if bound is None else bound
        self.instance = self.arguments.get(SELF) if function.receiver == SELF else None
        self.lane = lane()
        self.inline = parent is not None and parent.slots.get(LANE) == self.lane
        self.items: list[Any] | None = [] if function.is_generator else None
        self.signalled = False

    def before(self) -> Waits[None]:
        yield from ()

    def stops_after(self) -> bool:
        return False

    def after(self, result: Any) -> Waits[Any]:
        yield from ()
        return result

    def start(self, marks: dict[str, Any] | None = None) -> None:
        function = self.function
        attributes = (
            {spanformat.INTEGRATION: INTEGRATION, **marks} if marks else {spanformat.INTEGRATION: INTEGRATION}
        )
        entry: dict[str, Any] = {}
        try:
            self.describe(attributes, entry)
        except Exception:
            faults.report("describing a decorated function")
        shown = function.shown(self.arguments)
        self.step = start_step(
            function.kind, function.name, shown, entry=entry, attributes=attributes, parent=self.parent
        )
        self.step.slots[LANE] = self.lane

    def describe(self, attributes: dict[str, Any], entry: dict[str, Any]) -> None:
        function = self.function
        if function.kind is Kind.GRAPH:
            attributes.update(shape.attributes(function))
        if receiver := function.receiver:
            bound_to = self.arguments.get(receiver)
            entry[CLASS] = values.type_name(bound_to if isinstance(bound_to, type) else type(bound_to))
        if self.instance is not None:
            entry[SELF] = state_of(self.instance)
        if self.parent and not self.inline:
            entry[CODE] = code_hash(function.fn)

    def saw(self, item: Any) -> None:
        """Encoded now: the caller may change it, or the generator reuse it."""
        if self.items is not None and len(self.items) <= MAX_ITEMS:
            self.items.append(values.encode(item) if len(self.items) < MAX_ITEMS else {TYPE: CUT})

    def output(self, result: Any) -> Any:
        return result if self.items is None else values.Encoded(self.items)

    def finish(self, result: Any) -> None:
        exit = self._exit(result)
        if self.items is not None and result is not None:
            exit[RETURNED] = result
        self.step.finish(self.output(result), exit=exit)

    def fail(self, error: BaseException) -> None:
        self.signalled = end_by_signal(error, self.step)
        if not self.signalled:
            exit = self._exit(None)
            if isinstance(error, Exception) and self.parent:
                exit[spanformat.EXIT_EXCEPTION] = error
            self.step.fail(error, output=self.output(None), exit=exit)

    def _exit(self, result: Any) -> dict[str, Any]:
        """What a replay needs to repeat the step's changes to its arguments and its instance."""
        exit: dict[str, Any] = {}
        if self.parent is None:
            return exit
        for name, value in self.arguments.items():
            if type(value) not in _IMMUTABLE:  # `isinstance` would wake a lazy proxy
                if value is result:
                    exit[RETURNS] = name
                if name not in self.function.unrecorded:
                    exit.setdefault(ARGUMENTS, {})[name] = value
        if self.instance is not None:
            exit[SELF] = state_of(self.instance)
        return exit
