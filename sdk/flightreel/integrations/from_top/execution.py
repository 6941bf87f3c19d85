"""Records a framework's step as if it were a decorated function, whose rules it then shares."""

from typing import Any, TypedDict

from flightreel import values
from flightreel.core import faults, spanformat
from flightreel.core.lazy import cached_property
from flightreel.core.slots import Slot
from flightreel.core.spanformat import Json, Kind
from flightreel.debugging.drive import Waits
from flightreel.integrations.agent_runs import options
from flightreel.integrations.from_top.step import FrameworkStep
from flightreel.integrations.plain.execution import CODE, FROM_TOP, Execution
from flightreel.integrations.plain.function import Arguments, Function
from flightreel.recording import LiveStep

OPTIONS = "options"  # on entry
STATE = "state"  # on exit: the step's state as it left it
KEPT = "kept"  # on exit: what the integration needs to serve it; absent if it cannot be served

DESCRIBED: Slot[FrameworkStep] = Slot()


def runs_itself() -> None:
    """The body of an execution for which nothing stands in."""


class AsFunction(Function):
    """It takes its arguments by name, and has no signature to read."""

    is_async = is_generator = False
    receiver = None

    def __init__(self, described: FrameworkStep) -> None:
        self.described, self.fn, self.unrecorded = described, runs_itself, set()
        self.kind, self.name = described.kind, described.name

    @cached_property
    def output_type(self) -> Any:
        return self.described.output_type

    def bind(self, args: tuple[Any, ...], kwargs: Arguments) -> Arguments:
        return dict(kwargs)

    def unbind(self, arguments: Arguments) -> tuple[tuple[Any, ...], Arguments]:
        return (), arguments

    def state(self) -> Arguments:
        with faults.guard("reading a framework's state"):
            return self.described.state()
        return {}

    def shown(self, arguments: Arguments) -> Arguments:
        return arguments | self.state()

    def takes(self, name: str) -> bool:
        return name in self.described.arguments or name in self.state()

    def checked(self, edit: Json, recorded: Json) -> Arguments:
        names = self.shown(self.described.arguments)
        if not isinstance(edit, dict) or not edit.keys() <= names.keys():
            raise values.InvalidValue("", f"expected an object with {', '.join(names) or 'no keys'}")
        types = dict.fromkeys(names, Any) | dict(self.described.types)
        edited: Arguments = values.decode_as(edit, input_type(self.name, types), recorded=recorded)
        return edited


def input_type(name: str, types: dict[str, Any]) -> Any:
    make: Any = TypedDict
    return make(name, types, total=False)


class StepExecution(Execution):
    function: AsFunction

    def __init__(self, described: FrameworkStep, parent: LiveStep | None, *rest: Any) -> None:
        self.described = described
        self.kept: dict[str, Any] = {}
        self._drawn: dict[str, Any] = {}
        if described.kind is Kind.GRAPH:
            described.name, module, shape = described.picture()
            self._drawn = {spanformat.GRAPH: shape, spanformat.GRAPH_MODULE: module}
        super().__init__(AsFunction(described), (), described.arguments, parent, *rest)

    def describe(self, attributes: dict[str, Any], entry: dict[str, Any]) -> None:
        described = self.described
        attributes |= {spanformat.INTEGRATION: described.integration, FROM_TOP: True, **self._drawn}
        attributes |= described.attributes()
        entry |= described.entry()
        if self.parent is None and (given := options.recorded(described.options)):
            entry[OPTIONS] = given
        if self.parent and not self.inline:
            entry[CODE] = ""

    def start(self, marks: dict[str, Any] | None = None) -> None:
        super().start(marks)
        self.step.slots[DESCRIBED] = self.described

    def wait_for_turn(self) -> Waits[None]:
        """Before it hands on its result."""
        yield from ()

    def pause(self, asked: Any) -> None:
        self.step.pause(asked, exit=self._exit(None))

    def _is_servable(self) -> bool:
        with faults.guard("describing a framework's step"):
            return bool(self.parent and self.described.servable)
        return False

    def _exit(self, result: Any) -> dict[str, Any]:
        ending: dict[str, Any] = {}
        with faults.guard("describing a framework's step"):
            ending = self.described.ending()
        if not self._is_servable():
            return ending
        return ending | super()._exit(result) | {STATE: self.function.state(), KEPT: self.kept}
