"""Breakpoints and approval gates: the one place where a step waits for a person.

A replay and a live application with `debug=True` each set `this_process.debugger`. Integrations test
that first, so that a step costs nothing while nobody watches.
"""

from __future__ import annotations

import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from flightreel.core import spanformat
from flightreel.core.spanformat import Kind

if TYPE_CHECKING:
    from flightreel.debugging.drive import Waits
    from flightreel.recording import LiveStep
    from flightreel.schema.replays import Decision, Question, When

Result = TypeVar("Result")

UNFIT = (ValueError, TypeError, LookupError)
"""What converting a value that a person typed may raise."""


@dataclass(slots=True)
class StopPoint:
    """A moment at which a run could stop."""

    kind: Kind
    name: str
    when: When
    value: Any
    """The live state, prompt, arguments or result that a person may read and edit."""
    step: LiveStep
    """The innermost open step: the parent before a step starts, the step itself after it."""
    input: Any = None
    """After a step, its input, for conditions."""
    unfit: Exception | None = None
    """Set it to ask again about the same point, after an edit that does not fit."""
    stopped_by: Any = None
    """The debugger's note of what stopped the run here."""

    def is_at(self, name: str, kind: Kind | None) -> bool:
        """Whether a breakpoint on `name` means this point. With a kind, `name` may be its node's."""
        if kind is None:
            return name == self.name
        return kind is self.kind and name in (self.name, self._node_name())

    def question(self, detail: str = "") -> Question:
        from flightreel import values
        from flightreel.schema.replays import Question

        return Question(
            run_id=self.step.run_id,
            step_id=self.step.id,
            reason="breakpoint",
            name=self.name,
            kind=self.kind,
            when=self.when,
            value=values.encode(self.value),
            detail=detail,
        ).again(self.unfit)

    def _node_name(self) -> str | None:
        step: LiveStep | None = self.step
        while step and step.kind is not Kind.NODE:
            step = step.parent
        return step.name if step and self.kind is not Kind.NODE else None


class Debugger(Protocol):
    def stops_at(self, point: StopPoint) -> bool:
        """Answers at once, with no request."""

    def wait_at(self, point: StopPoint) -> Decision | None:
        """Blocks until there is a decision. None means go on as if nothing had happened."""


_waits = threading.local()


def ask_until_it_fits(
    ask: Callable[[Exception | None], Decision | None], apply: Callable[[Decision], Result]
) -> Waits[Result | None]:
    """A value that does not fit changes nothing: the person is asked again, and told why.

    `ask` blocks, and is given what `apply` last raised. None from it means that nobody decided.
    """
    problem: Exception | None = None
    while decision := (yield partial(ask, problem)):
        try:
            return apply(decision)
        except UNFIT as error:
            problem = error
    return None


def decide_at(
    debugger: Debugger, point: StopPoint, apply: Callable[[Decision], Result]
) -> Waits[Result | None]:
    """Wait at a point where the debugger stops, and apply what is decided."""

    def ask(problem: Exception | None) -> Decision | None:
        point.unfit = problem
        return debugger.wait_at(point)

    return ask_until_it_fits(ask, apply)


def reason(rejection: Decision) -> str:
    """What to append to the message of a rejection."""
    return f" Reason: {rejection.value}" if isinstance(rejection.value, str) and rejection.value else ""


def edit_attributes(decision: Decision) -> dict[str, Any]:
    """What to record on a step whose value a person changed."""
    return {spanformat.EDITED: True, spanformat.EDITED_BY: decision.decided_by or ""}


async def in_thread(wait: Callable[[], Result]) -> Result:
    """Await a long wait. It gets a thread of its own, since it could starve the loop's small pool."""
    import asyncio
    from concurrent.futures import Future

    future: Future[Result] = Future()
    future.set_running_or_notify_cancel()

    left = threading.Event()

    def work() -> None:
        _waits.left = left
        try:
            future.set_result(wait())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=work, name="flightreel-pause", daemon=True).start()
    try:
        return await asyncio.wrap_future(future)
    finally:
        left.set()


def abandoned() -> bool:
    """Within `in_thread`: whether the task that awaits this thread has been cancelled."""
    left: threading.Event | None = getattr(_waits, "left", None)
    return bool(left and left.is_set())
