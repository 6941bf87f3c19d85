"""`@flightreel.tool`: any function as a call, which a replay serves, runs or holds."""

import inspect
from collections.abc import AsyncGenerator, Callable, Generator
from types import MethodType
from typing import Any

from flightreel import calls, values
from flightreel.core import code_origin
from flightreel.core.spanformat import Json, Kind
from flightreel.integrations.plain.function import Arguments, Function
from flightreel.integrations.plain.wrappers import Unmanaged, adopt, forwarding
from flightreel.integrations.registry import end_by_signal
from flightreel.recording import LiveStep, current_step
from flightreel.values.merge import ABSENT, merged


class FunctionCall(calls.Call):
    def __init__(self, function: Function, args: tuple[Any, ...], kwargs: Arguments, read_only: bool) -> None:
        bound = function.bind(args, kwargs)
        self._arguments: Arguments = {"args": args, "kwargs": kwargs} if bound is None else bound
        code, step = function.fn, current_step()
        # Bound, so that the hash covers the methods it calls; but a framework's tool knows the bare function.
        if self._arguments.get("self") is not None and not (step and step.kind is Kind.TOOL):
            code = MethodType(code, self._arguments["self"])
        self._given = function.shown(self._arguments)
        super().__init__(Kind.TOOL, function.name, self._given, read_only=read_only, code=code)
        self._function, self._passed = function, (args, kwargs)

    def invoke(self, request: Arguments) -> Any:
        args, kwargs = (
            self._passed if request is self._given else self._function.unbind(self._arguments | request)
        )
        return self._function.fn(*args, **kwargs)

    def to_request(self, edit: Json) -> Arguments:
        edited = self._function.checked(edit, values.encode(self.request))
        return {
            **self.request,
            **{name: merged(value, self.request.get(name, ABSENT)) for name, value in edited.items()},
        }

    def from_answer(self, answer: Json) -> Any:
        return values.decode_as(answer, self._function.output_type)

    def end_by_signal(self, error: BaseException, step: LiveStep) -> bool:
        return end_by_signal(error, step)


def is_framework_tool(candidate: object) -> bool:
    return any(code_origin.is_framework(cls.__module__) for cls in type(candidate).__mro__)


def wrap(fn: Any, name: str | None, read_only: bool) -> Any:
    if is_framework_tool(fn):
        return _marked(fn, name, read_only)
    function = Function(fn, Kind.TOOL, name)

    def plain(*args: Any, **kwargs: Any) -> Any:
        if not calls.is_intercepted(Kind.TOOL):
            return fn(*args, **kwargs)
        call = FunctionCall(function, args, kwargs, read_only)
        return calls.run(call, call.invoke)

    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        if not calls.is_intercepted(Kind.TOOL):
            return await fn(*args, **kwargs)
        call = FunctionCall(function, args, kwargs, read_only)
        return await calls.arun(call, call.invoke)

    def generator(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        if not calls.is_intercepted(Kind.TOOL):
            return (yield from fn(*args, **kwargs))
        call = FunctionCall(function, args, kwargs, read_only)
        return (yield from calls.stream(call, call.invoke))

    def open_stream(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        if not calls.is_intercepted(Kind.TOOL):
            return fn(*args, **kwargs)  # type: ignore[no-any-return]
        call = FunctionCall(function, args, kwargs, read_only)
        return calls.astream(call, lambda request: Unmanaged(call.invoke(request)))

    wrapper: Callable[..., Any]
    if function.is_generator:
        wrapper = forwarding(open_stream) if function.is_async else generator
    else:
        wrapper = coroutine if function.is_async else plain
    adopt(function, wrapper).flightreel_read_only = read_only  # type: ignore[attr-defined]
    return wrapper


def _marked(tool: Any, name: str | None, read_only: bool) -> Any:
    """Its framework's integration already records it, and the framework needs the object as it is."""
    if name is not None:
        raise TypeError(f"Give the name {name!r} to the framework's own decorator, which names this tool.")
    for attribute in ("func", "coroutine", "function", "on_invoke_tool"):
        if inspect.isfunction(code := getattr(tool, attribute, None)):
            code.flightreel_read_only = read_only  # type: ignore[attr-defined]
    object.__setattr__(tool, "flightreel_read_only", read_only)
    return tool
