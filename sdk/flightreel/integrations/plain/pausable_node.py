"""A node that a person may stop, edit or answer: in a replay, or live with `debug=True`."""

from __future__ import annotations

from collections.abc import AsyncGenerator, Callable, Generator
from functools import partial
from typing import TYPE_CHECKING, Any

from flightreel import values
from flightreel.calls import Rejected
from flightreel.core import spanformat
from flightreel.core.spanformat import Json, Kind, Origin
from flightreel.debugging import breakpoints
from flightreel.debugging.drive import Waits
from flightreel.debugging.state import this_process
from flightreel.integrations.plain.execution import Execution
from flightreel.integrations.plain.function import Arguments, Function
from flightreel.recording import LiveStep
from flightreel.values.diff import same
from flightreel.values.merge import ABSENT, merged, overwrite

if TYPE_CHECKING:
    from flightreel.schema.replays import Decision, When


class PausableNode(Execution):
    watched = True

    def __init__(
        self, function: Function, args: tuple[Any, ...], kwargs: Arguments, parent: LiveStep | None
    ) -> None:
        super().__init__(function, args, kwargs, parent)
        self.marks: dict[str, Any] = {}
        self.can_stop = parent is not None
        self._stops_after: bool | None = None
        self._copies: dict[str, tuple[Any, Json]] = {}
        """By replaced argument: the caller's object, and the copy as the step received it."""

    def before(self) -> Waits[None]:
        watcher = this_process.debugger
        if self.can_stop and self.parent and watcher:
            point = self._spot("before", self.function.shown(self.arguments), self.parent)
            if watcher.stops_at(point):
                yield from self._ask(watcher, point, self._decide)
        self.start(self.marks)

    def stops_after(self) -> bool:
        """Asked once, since a breakpoint counts its hits."""
        if self._stops_after is None:
            watcher = this_process.debugger
            self._stops_after = bool(
                self.can_stop and watcher and watcher.stops_at(self._spot("after", None, self.step))
            )
        return self._stops_after

    def after(self, result: Any) -> Waits[Any]:
        def decide(decision: Decision) -> None:
            nonlocal result
            if decision.action == "reject":
                raise Rejected(f"The result of {self.function.name} was rejected.")
            shown = values.encode(result)
            if decision.value is not None and not same(decision.value, shown):
                result = merged(
                    values.decode_as(decision.value, self.function.output_type, recorded=shown), result
                )
                self.step.annotate(breakpoints.edit_attributes(decision))

        for original, copy in self._hand_back():
            result = original if result is copy else result
        if self.stops_after() and (watcher := this_process.debugger):
            yield from self._ask(watcher, self._spot("after", result, self.step), decide)
        return result

    def finish(self, result: Any) -> None:
        self._hand_back()
        super().finish(result)

    def fail(self, error: BaseException) -> None:
        self._hand_back()
        super().fail(error)

    def edit(self, edit: Json) -> bool:
        """Whether the edit changed anything. Raises `InvalidValue`."""
        shown = values.encode(self.function.shown(self.arguments))
        return self.replace(self.function.checked(edit, shown))

    def replace(self, arguments: Arguments) -> bool:
        changed = False
        for name, value in arguments.items():
            live = self.arguments.get(name, ABSENT)
            if (value := merged(value, live)) is not live:
                self._copies[name] = self._copies.get(name, (live,))[0], values.encode(value)
                self.arguments[name], changed = value, True
        if changed:
            self.args, self.kwargs = self.function.unbind(self.arguments)
        return changed

    def answer(self, answer: Json) -> None:
        """Have the step give this without running. Raises `InvalidValue`."""
        self.stand_in(values.decode_as(answer, self.function.output_type))
        self.marks[spanformat.ORIGIN] = Origin.STUBBED.value

    def stand_in(self, output: Any, ending: Callable[[], Any] | None = None) -> None:
        """Swap in a function of the same flavour. A generator yields `output`, then calls `ending`."""

        def plain(*_: Any, **__: Any) -> Any:
            return ending() if ending else output

        async def coroutine(*_: Any, **__: Any) -> Any:
            return plain()

        def generator(*_: Any, **__: Any) -> Generator[Any, Any, Any]:
            for item in output or ():  # noqa: UP028 - a list's iterator takes no `send`
                yield item
            return ending() if ending else None

        async def async_generator(*_: Any, **__: Any) -> AsyncGenerator[Any, Any]:
            for item in generator():
                yield item

        if self.function.is_generator:
            self.body = async_generator if self.function.is_async else generator
        else:
            self.body = coroutine if self.function.is_async else plain

    def _hand_back(self) -> list[tuple[Any, Any]]:
        """A step that changes a replaced argument in place means to change its caller's."""
        handed = []
        for name, (original, received) in self._copies.items():
            copy = self.arguments[name]
            if type(copy) is type(original) and not same(values.encode(copy), received):
                overwrite(original, copy)
                self.arguments[name] = original
                handed.append((original, copy))
        self._copies.clear()
        return handed

    def _decide(self, decision: Decision) -> None:
        def reject() -> None:
            raise Rejected(f"{self.function.name} was rejected and did not run.")

        if decision.action == "answer":
            self.answer(decision.value)
        elif decision.action == "reject":
            self.stand_in(None, reject)
        elif decision.value is None or not self.edit(decision.value):
            return
        self.marks.update(breakpoints.edit_attributes(decision))

    def _spot(self, when: When, value: Any, step: LiveStep) -> breakpoints.StopPoint:
        return breakpoints.StopPoint(
            Kind.NODE, self.function.name, when, value, step, self.function.shown(self.arguments)
        )

    def _ask(
        self, watcher: breakpoints.Debugger, point: breakpoints.StopPoint, decide: Callable[[Decision], None]
    ) -> Waits[None]:
        """A value that does not fit changes nothing: the person is asked again, and told why."""
        while decision := (yield partial(watcher.wait_at, point)):
            try:
                return decide(decision)
            except values.InvalidValue as invalid:
                point.unfit = invalid
        return None
