"""A decorated function, and its arguments as one dict by name."""

import inspect
import re
from collections.abc import Callable
from inspect import Parameter
from types import GenericAlias, MethodType
from typing import Any, NotRequired, TypedDict, get_args
from weakref import WeakSet

from flightreel import values
from flightreel.core.lazy import cached_property
from flightreel.core.signatures import signature_of
from flightreel.core.spanformat import Json, Kind
from flightreel.values.annotations import hints
from flightreel.values.names import find_class

INTEGRATION = "plain"
Arguments = dict[str, Any]

# What a framework hands to a function that is also its node or tool belongs to the moment, not to the input.
_INJECTED = re.compile(
    r"\b(?:RunnableConfig|StreamWriter|BaseStore|(?:Async)?CallbackManagerFor\w+)\b"
    r"|\bToolRuntime\b|(?:^|langgraph\.runtime\.)Runtime\b"
)

alive: "WeakSet[Function]" = WeakSet()


class Function:
    wrapper: Callable[..., Any]

    def __init__(self, fn: Callable[..., Any], kind: Kind, name: str | None) -> None:
        self.fn = fn
        self.kind = kind
        body = fn if inspect.isroutine(fn) or hasattr(fn, "func") else type(fn).__call__
        self.is_async = inspect.iscoroutinefunction(body) or inspect.isasyncgenfunction(body)
        self.is_generator = inspect.isgeneratorfunction(body) or inspect.isasyncgenfunction(body)
        try:
            self.signature = signature_of(fn)
        except ValueError:  # written in C
            self.signature = signature_of(lambda *args, **kwargs: None)
        parameters = self.signature.parameters
        first = next(iter(parameters), None)
        self.receiver = first if first in ("self", "cls") else None
        self.unrecorded = {
            name
            for name, each in parameters.items()
            if name == self.receiver or _INJECTED.search(str(each.annotation))
        }
        self.qualname: str = getattr(fn, "__qualname__", type(fn).__qualname__)
        # Many classes call their entry point `run`.
        self.name = name or ".".join(
            self.qualname.split(".")[-2 if kind is Kind.GRAPH and self.receiver else -1 :]
        )
        self._simple = all(each.kind is Parameter.POSITIONAL_OR_KEYWORD for each in parameters.values())
        self._names = tuple(parameters)
        alive.add(self)

    @staticmethod
    def of(candidate: object) -> "Function | None":
        """The Function behind a decorated function or a bound method of one."""
        function = candidate.__func__ if type(candidate) is MethodType else candidate
        found = inspect.getattr_static(function, "flightreel_function", None)
        return found if isinstance(found, Function) else None

    @property
    def owner(self) -> type | None:
        """The class whose method it is."""
        return (
            find_class(f"{values.module_name(self.fn)}:{self.qualname.rpartition('.')[0]}")
            if self.receiver
            else None
        )

    def bind(self, args: tuple[Any, ...], kwargs: Arguments) -> Arguments | None:
        """The arguments that were passed, by name. None if the signature does not take them."""
        if self._simple and not kwargs and len(args) <= len(self._names):
            return dict(zip(self._names, args, strict=False))
        try:
            return dict(self.signature.bind_partial(*args, **kwargs).arguments)
        except TypeError:
            return None

    def unbind(self, arguments: Arguments) -> tuple[tuple[Any, ...], Arguments]:
        bound = self.signature.bind_partial()
        bound.arguments.update(arguments)
        for name, parameter in self.signature.parameters.items():
            # Whatever precedes `*args`, or a positional-only argument, cannot be left out.
            if parameter.kind is Parameter.POSITIONAL_ONLY or (
                parameter.kind is Parameter.POSITIONAL_OR_KEYWORD and self._has_rest(arguments)
            ):
                bound.arguments.setdefault(name, parameter.default)
        return bound.args, bound.kwargs

    def _has_rest(self, arguments: Arguments) -> bool:
        parameters = self.signature.parameters.items()
        return any(each.kind is Parameter.VAR_POSITIONAL and arguments.get(name) for name, each in parameters)

    def shown(self, arguments: Arguments) -> Arguments:
        """A step's input."""
        if not self.unrecorded:
            return arguments
        return {name: value for name, value in arguments.items() if name not in self.unrecorded}

    def takes(self, name: str) -> bool:
        return name in self.signature.parameters and name not in self.unrecorded

    def missing(self, arguments: Arguments) -> list[str]:
        return [
            name
            for name, each in self.signature.parameters.items()
            if name not in arguments and _is_required(each)
        ]

    @cached_property
    def input_type(self) -> Any:
        """A TypedDict of the parameters."""
        known, fields = self._hints, {}
        for name, parameter in self.signature.parameters.items():
            hint = known.get(name, Any)
            if parameter.kind is Parameter.VAR_POSITIONAL:
                hint = GenericAlias(tuple, (hint, ...))
            elif parameter.kind is Parameter.VAR_KEYWORD:
                hint = GenericAlias(dict, (str, hint))
            if self.takes(name):
                fields[name] = hint if _is_required(parameter) else NotRequired[hint]
        make: Any = TypedDict
        return make(self.name, fields)

    @cached_property
    def output_type(self) -> Any:
        """Of a generator, the list of its items."""
        hint = self._hints.get("return", Any)
        return GenericAlias(list, next(iter(get_args(hint)), Any)) if self.is_generator else hint

    @property
    def _hints(self) -> dict[str, Any]:
        return hints(inspect.unwrap(self.fn))

    def checked(self, edit: Json, recorded: Json) -> Arguments:
        """The arguments that an edit names. Raises `InvalidValue`."""
        arguments: Arguments = values.decode_as(edit, self.input_type, recorded=recorded)
        if not isinstance(arguments, dict):
            raise values.InvalidValue("", f"expected an object with the arguments of {self.name}")
        return {name: value for name, value in arguments.items() if self.takes(name)}


def _is_required(parameter: Parameter) -> bool:
    variadic = parameter.kind in (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
    return parameter.default is Parameter.empty and not variadic
