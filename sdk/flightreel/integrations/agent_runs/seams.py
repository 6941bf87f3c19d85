"""Wraps a framework's functions: all of them, or none."""

import functools
import inspect
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

recorded: set[str] = set()
"""The integrations whose seams are in place."""


class Seam(NamedTuple):
    owner: Any
    name: str
    wrapper: Callable[..., Any]
    """Takes the original function, then its arguments."""
    takes: str = ""
    """The parameters that the wrapper relies on."""


def install(seams: Iterable[Seam]) -> None:
    """Raises, having changed nothing, if this version lacks a function or a parameter."""
    seams = list(seams)
    for owner, name, _, takes in seams:
        if missing := set(takes.split()) - inspect.signature(getattr(owner, name)).parameters.keys():
            raise TypeError(f"{name} has no parameter {', '.join(sorted(missing))}")
    for owner, name, wrapper, _ in seams:
        wrap(owner, name, wrapper)


def wrap(owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
    """With a plain function, since frameworks compare methods by identity to see if they are overridden."""
    found = inspect.getattr_static(owner, name)
    original = found.__func__ if isinstance(found, classmethod) else found

    def plain(*args: Any, **kwargs: Any) -> Any:
        return wrapper(original, *args, **kwargs)

    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        return await wrapper(original, *args, **kwargs)

    made: Any = functools.wraps(original)(coroutine if inspect.iscoroutinefunction(original) else plain)
    setattr(owner, name, classmethod(made) if isinstance(found, classmethod) else made)
