"""A node that a person may stop, edit or answer: in a replay, or live with `debug=True`."""

from __future__ import annotations

from collections.abc import AsyncGenerator, Callable, Generator
from typing import Any

from flightreel import values
from flightreel.core.spanformat import Json
from flightreel.debugging.drive import Waits
from flightreel.integrations.node_control import NodeControl
from flightreel.integrations.plain.execution import Execution
from flightreel.integrations.plain.function import Arguments, Function
from flightreel.recording import LiveStep
from flightreel.values.diff import same
from flightreel.values.merge import ABSENT, merged, overwrite


class PausableNode(Execution, NodeControl):
    watched = True

    def __init__(
        self, function: Function, args: tuple[Any, ...], kwargs: Arguments, parent: LiveStep | None
    ) -> None:
        Execution.__init__(self, function, args, kwargs, parent)
        NodeControl.__init__(self, function.name)
        self._copies: dict[str, tuple[Any, Json]] = {}
        """By replaced argument: the caller's object, and the copy as the step received it."""

    def can_stop(self) -> bool:
        return self.parent is not None and super().can_stop()

    def before(self) -> Waits[None]:
        if self.parent:
            yield from self.stop_before(self.parent)
        self.start(self.marks)

    def stops_after(self) -> bool:
        return self.will_stop_after(self.step)

    def after(self, result: Any) -> Waits[Any]:
        for original, copy in self._hand_back():
            result = original if result is copy else result
        return self.stop_after(self.step, result)

    def finish(self, result: Any) -> None:
        self._hand_back()
        super().finish(result)

    def fail(self, error: BaseException) -> None:
        self._hand_back()
        super().fail(error)

    def shown_input(self) -> Any:
        return self.function.shown(self.arguments)

    def apply_edit(self, edit: Json) -> bool:
        return self.replace(self.function.checked(edit, values.encode(self.shown_input())))

    def edit_output(self, edit: Json, output: Any) -> Any:
        shown = values.encode(output)
        return merged(values.decode_as(edit, self.function.output_type, recorded=shown), output)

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

    def answer_with(self, answer: Json) -> None:
        self.stand_in(values.decode_as(answer, self.function.output_type))

    def fail_with(self, error: Exception) -> None:
        def ending() -> None:
            raise error

        self.stand_in(None, ending)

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
