"""What an integration provides, in its `replay` module, so that its graphs can be replayed."""

from collections.abc import Iterable, Iterator
from typing import Any, Protocol

from flightreel.integrations import registry
from flightreel.replay.session import Session
from flightreel.schema.runs import GraphInfo


class Graph(Protocol):
    @property
    def source(self) -> object:
        """The application's own object."""

    def describe(self, *, schemas: bool = False) -> GraphInfo:
        """Its name, module and shape. The service is filled in by the caller."""

    def replay(self, session: Session) -> Any:
        """Run as the root of the replay, and return the final state as a live value.

        Raises `Refused` before anything runs if the replay cannot be faithful. It is called outside
        any event loop: an async graph runs through `session.resources.run`.
        """


class Framework(Protocol):
    def adapt(self, candidate: object) -> Graph | None:
        """The graph that `candidate` is, if it is one of this framework's."""

    def graphs(self) -> Iterable[Graph]:
        """Every graph alive in this process, also one that only a closure holds."""


def loaded() -> Iterator[Framework]:
    """Looking for graphs imports no framework."""
    return (registry.resolve(each.replayer) for each in registry.loaded() if each.replayer)


def adapt(candidate: object) -> Graph | None:
    return next(filter(None, (framework.adapt(candidate) for framework in loaded())), None)


def graphs() -> list[Graph]:
    return [graph for framework in loaded() for graph in framework.graphs()]
