"""Hooks the methods of a client, sync or async, whose arguments are the request."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

from flightreel import calls
from flightreel.core.signatures import signature_of
from flightreel.core.spanformat import Kind
from flightreel.debugging.state import this_process
from flightreel.integrations.data.call import recorded_data
from flightreel.integrations.data.sql.callers import Caller, caller
from flightreel.integrations.data.sql.driver import Steps
from flightreel.integrations.data.stores.call import (
    StoreCall,
    depend_on_writes,
    drive,
    make,
    write_in_process,
)
from flightreel.integrations.data.stores.setup import set_up
from flightreel.integrations.hooks import Hook
from flightreel.recording.context import outside_run

in_process_tests: list[Callable[[Any], bool]] = []
"""Each says whether an object is a client whose store lives in this process's memory."""


class MethodCall(StoreCall):
    family = system = ""
    reads: frozenset[str] = frozenset()
    setting_up: frozenset[str] = frozenset()
    unrecorded_arguments: frozenset[str] = frozenset()
    """They say how the call travels, not what it asks."""
    carried_by_http = False
    """A recording from before data calls has its requests, which can be served."""

    def __init__(self, method: Any, client: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        names, self.is_async, self.verb = _signature(method)
        self.method, self.client = method, client
        self._args, self._kwargs = args, kwargs
        self.arguments = dict(zip(names, args, strict=False)) | kwargs
        self._more = args[len(names) :]
        place = self.place()
        self.uneditable = (*place, "*")
        request = place | {
            name: value for name, value in self.arguments.items() if name not in self.unrecorded_arguments
        }
        if self._more:
            request["*"] = list(self._more)
        name = f"{self.family} {self.verb}"
        super().__init__(name, request, system=self.system, read_only=self.verb in self.reads)
        self.sets_up = self.verb in self.setting_up

    def place(self) -> dict[str, Any]:
        """What the client adds to the arguments, such as its collection's name."""
        return {}

    def is_in_process(self) -> bool:
        return False

    def send(self, request: dict[str, Any]) -> Steps[Any]:
        if not self.edited:
            return (yield self.method(self.client, *self._args, **self._kwargs))
        given = {name: value for name, value in self.arguments.items() if name in self.unrecorded_arguments}
        given |= {name: value for name, value in request.items() if name not in self.uneditable}
        leading = [given.pop(name) for name in _signature(self.method)[0]] if self._more else []
        return (yield self.method(self.client, *leading, *self._more, **given))

    def proceed(self) -> Any:
        """The result, or an awaitable of it."""
        if self.is_in_process():
            if not self.read_only or self.sets_up:
                return drive(write_in_process(self), self.is_async)
            depend_on_writes(self)
        if self.sets_up:
            return drive(set_up(self, self.is_async), self.is_async)
        return make(self, self.is_async)


def is_wanted(*, sets_up: bool = False, of_anyone: bool = False) -> bool:
    """False for a call that goes straight through. A checkpointer's own calls are not the application's."""
    if calls.is_intercepted(Kind.DATA):
        return this_process.guarded() or sets_up or of_anyone or caller() is Caller.APPLICATION
    return sets_up and not outside_run.get()


def hooks_on(owner: Any, names: str, kind: type[MethodCall], *, subclasses: bool = False) -> Iterator[Hook]:
    """Of the methods `names`, those that this release has."""

    def wrapper(method: Any, client: Any, /, *args: Any, **kwargs: Any) -> Any:
        if is_wanted(sets_up=method.__name__ in kind.setting_up, of_anyone=kind.encloses):
            session = this_process.replay
            older = kind.carried_by_http and session and not recorded_data(session)
            if not older and (call := calls.describe(kind, method, client, args, kwargs)):
                return call.proceed()
        return method(client, *args, **kwargs)

    return (
        Hook(owner, name, wrapper, subclasses=subclasses)
        for name in names.split()
        if subclasses or hasattr(owner, name)
    )


@lru_cache(maxsize=2048)
def _signature(method: Any) -> tuple[tuple[str, ...], bool, str]:
    """The names of its positional parameters, whether it is awaited, and its own name."""
    positional = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
    parameters = signature_of(method).parameters.values()
    names = tuple(each.name for each in parameters if each.kind in positional)[1:]
    is_async = inspect.iscoroutinefunction(method) or inspect.iscoroutinefunction(inspect.unwrap(method))
    return names, is_async, method.__name__
