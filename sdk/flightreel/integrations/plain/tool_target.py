"""Runs a `@flightreel.graph` function for `as_tool`."""

import asyncio
import inspect
from functools import partial
from typing import Any

from flightreel.core.spanformat import Kind
from flightreel.integrations import registry
from flightreel.integrations.graph_tool import Caller
from flightreel.integrations.plain.function import Function


class PlainTarget:
    def __init__(self, graph: Any, function: Function) -> None:
        self.graph, self._function = graph, function
        self.name = function.name
        self.description = inspect.getdoc(function.fn)
        self.input_type = function.input_type
        self.is_async = function.is_async

    def run(self, given: Any, caller: Caller) -> Any:
        call, host = partial(self._call, given), _resumable_host()
        return host.run_resumably(call, caller) if host else call()

    async def arun(self, given: Any, caller: Caller) -> Any:
        if not self.is_async:
            return await asyncio.to_thread(self.run, given, caller)
        call, host = partial(self._call, given), _resumable_host()
        return await (host.arun_resumably(call, caller) if host else call())

    def _call(self, given: dict[str, Any]) -> Any:
        if receiver := self._function.receiver:
            given = {receiver: self.graph.__self__, **given}
        args, kwargs = self._function.unbind(given)
        return self._function.wrapper(*args, **kwargs)


def target(graph: object) -> PlainTarget | None:
    function = Function.of(graph)
    if function and function.kind is Kind.GRAPH and not function.is_generator:
        return PlainTarget(graph, function)
    return None


def _resumable_host() -> Any:
    hosts = (registry.resolve(each.resumable_tools) for each in registry.loaded() if each.resumable_tools)
    return next(hosts, None)
