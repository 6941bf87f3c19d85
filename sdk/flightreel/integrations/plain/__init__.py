"""Recording and replay for code without a framework: `graph`, `node` and `tool`."""

from collections.abc import Callable
from typing import Any, TypeVar, overload

from flightreel.core.spanformat import Kind
from flightreel.integrations.plain import tools, wrappers
from flightreel.integrations.plain.function import Function

Decorated = TypeVar("Decorated")


@overload
def graph(fn: Decorated, /) -> Decorated: ...
@overload
def graph(*, name: str | None = None) -> Callable[[Decorated], Decorated]: ...
def graph(fn: Any = None, /, *, name: str | None = None) -> Any:
    """Marks a function that calls nodes. Each outermost call is a run."""
    return _decorate(fn, "graph", lambda fn: wrappers.wrap(Function(fn, Kind.GRAPH, name)))


@overload
def node(fn: Decorated, /) -> Decorated: ...
@overload
def node(*, name: str | None = None) -> Callable[[Decorated], Decorated]: ...
def node(fn: Any = None, /, *, name: str | None = None) -> Any:
    """Marks a step of a graph, from which a replay can start."""
    return _decorate(fn, "node", lambda fn: wrappers.wrap(Function(fn, Kind.NODE, name)))


@overload
def tool(fn: Decorated, /) -> Decorated: ...
@overload
def tool(*, name: str | None = None, read_only: bool = False) -> Callable[[Decorated], Decorated]: ...
def tool(fn: Any = None, /, *, name: str | None = None, read_only: bool = False) -> Any:
    """Marks a function that reads or changes the world. A replay serves its recorded result.

    A call that was not recorded runs live if it is `read_only`, and is otherwise held.
    """
    return _decorate(fn, "tool", lambda fn: tools.wrap(fn, name, read_only))


def _decorate(fn: Any, decorator: str, wrap: Callable[[Any], Any]) -> Any:
    if fn is None:
        return lambda fn: _decorate(fn, decorator, wrap)
    if isinstance(fn, staticmethod | classmethod):
        return type(fn)(wrap(fn.__func__))
    if isinstance(fn, type) or not (callable(fn) or (decorator == "tool" and tools.is_framework_tool(fn))):
        hint = f" Write @flightreel.{decorator}(name={fn!r})." if isinstance(fn, str) else ""
        raise TypeError(f"@flightreel.{decorator} decorates a function or a method, not {fn!r}.{hint}")
    return wrap(fn)
