"""What an integration says about one run of a graph, or of one of its nodes."""

from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

from flightreel.core.spanformat import Kind
from flightreel.integrations.from_top.picture import Picture


class FrameworkStep:
    """Its input is its `arguments` and its `state`, in one object.

    A *result* is what the framework returns, and an *output* is what is recorded of it. The constructor
    only keeps references. The methods may raise: recording goes on without them.
    """

    integration: ClassVar[str]
    types: Mapping[str, Any] = {}
    """What a person's edit is checked against, by key of the input. Other keys take anything."""
    output_type: Any = Any
    servable = True
    """False if its output and state cannot stand in for it. It then runs again, with its calls served."""
    options: Mapping[str, Any] = {}
    """Of a graph: the other arguments that a replay starts it with. They are not shown, matched or edited."""

    owner: object = None
    """What keeps the state between runs. A replay gives it the recorded state when it first meets it."""

    def __init__(self, kind: Kind, name: str, arguments: dict[str, Any]) -> None:
        """A graph is named by its picture."""
        self.kind, self.name, self.arguments = kind, name, arguments

    def picture(self) -> Picture:
        """Of a graph."""
        raise NotImplementedError

    def attributes(self) -> dict[str, Any]:
        return {}

    def entry(self) -> dict[str, Any]:
        """What the integration will read from the recording, such as a history. It is not matched."""
        return {}

    def ending(self) -> dict[str, Any]:
        """The same, as the step ends in any way."""
        return {}

    def state(self) -> dict[str, Any]:
        """What the step reads and changes besides its arguments, as it now is."""
        return {}

    def set_state(self, state: dict[str, Any]) -> None:
        """Put some keys of `state` back into the framework: recorded ones, or a person's."""

    def to_output(self, result: Any) -> Any:
        return result

    def to_result(self, output: Any, result: Any) -> Any:
        """The result for a served output or a person's. `result` is the one that it replaces, or None."""
        return output

    def exit(self, result: Any) -> dict[str, Any]:
        """What `to_result` will need besides the output and the state. It is not compared."""
        return {}

    def repeat(self, exit: dict[str, Any]) -> None:
        """Is given that before `to_result`, if the step is served."""

    def waits_for(self, result: Any) -> Any:
        """What a person is asked, if the framework has returned in order to ask. The step is then paused."""
        return None

    def failure(self, result: Any) -> Exception | None:
        """The error that a result stands for, where the framework returns it instead of raising."""
        return None

    # Streams

    speaks_in_turn = False
    """True if what it keeps joins a conversation that nodes beside it share, so that order matters."""

    def is_last(self, item: Any) -> bool:
        """True for the item after which a reader may stop. The step ends before that is handed on."""
        return False

    def may_stop_at(self, item: Any) -> bool:
        """Asked when the reader has left after this item. True if the step has then ended well."""
        return False

    def keeps(self, item: Any) -> bool:
        """Whether `join` needs this item."""
        return True

    def join(self, items: list[Any]) -> Any:
        """The result that a stream's items add up to."""
        return items

    def split(self, result: Any) -> Iterable[Any]:
        """A served or edited result, as a stream's items."""
        return list(result)
