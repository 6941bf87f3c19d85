"""The application's own classes that are data though nothing declares them so."""

import datetime as dt
import decimal
import dis
import inspect
import sys
import uuid
from collections.abc import Callable, Iterator
from functools import lru_cache
from types import FunctionType, ModuleType
from typing import Any

from flightreel.core import code_origin
from flightreel.values import records
from flightreel.values.markers import VALUE
from flightreel.values.sources import nested

_SCALARS: tuple[Any, ...] = (
    *(str, int, float, bytes, decimal.Decimal, uuid.UUID),
    *(dt.datetime, dt.date, dt.time, dt.timedelta),
)
_OF_LIVE_OBJECTS = "__getattr__ __del__ __call__ __enter__ __aenter__ __next__ __anext__ close"
_PURE = (
    "builtins abc bisect collections copy dataclasses datetime decimal enum fractions functools heapq "
    "itertools json math operator re statistics string textwrap typing uuid _functools _operator"
)


def per_class(judge: Callable[[Any], bool]) -> Callable[[Any], bool]:
    """Remembers its answers, but not so many that classes made per request pile up."""
    return lru_cache(maxsize=1000)(judge)


def is_own(cls: type) -> bool:
    file = getattr(sys.modules.get(cls.__module__), "__dict__", {}).get("__file__")
    return not code_origin.is_library(file) if file else cls.__module__ == "__main__"


@per_class
def may_be_data(cls: Any) -> bool:
    """An ordinary class whose methods, if it has any, only compute. A client's reach outside."""
    bases = [base for base in cls.__mro__ if base.__module__ not in ("builtins", "typing", "abc")]
    if not (bases and all(map(is_own, bases)) and cls.__dictoffset__):
        return False
    if cls.__new__ is not object.__new__ or cls.__getattribute__ is not object.__getattribute__:
        return False
    if any(
        name in vars(base) and vars(base)[name]
        for base in bases
        for name in ("__slots__", *_OF_LIVE_OBJECTS.split())
    ):
        return False
    return all(_only_computes(method) for _, method in _methods(cls))


@per_class
def has_behaviour(cls: type) -> bool:
    return any(not name.startswith("_") for name, _ in _methods(cls))


def _methods(cls: type) -> Iterator[tuple[str, FunctionType]]:
    for base in filter(is_own, cls.__mro__):
        for name, member in vars(base).items():
            if type(member) is property:
                name, member = f"_{name}", member.fget
            elif type(member) in (staticmethod, classmethod):
                member = member.__func__
            if type(member) is FunctionType:
                yield name, member


def _only_computes(method: FunctionType) -> bool:
    if inspect.iscoroutinefunction(method) or inspect.isasyncgenfunction(method):
        return False
    for code in nested(method.__code__):
        for step in dis.get_instructions(code):
            if step.opname == "IMPORT_NAME" or (step.opname == "LOAD_GLOBAL" and step.argval == "open"):
                return False
            if step.opname == "LOAD_GLOBAL" and not _is_pure(method.__globals__.get(step.argval)):
                return False
    return True


def _is_pure(named: Any) -> bool:
    kind = type(named)
    if kind is ModuleType:
        module = named.__name__
    elif issubclass(kind, type):
        module = "builtins" if is_own(named) else named.__module__
    else:
        module = named.__module__ if kind in (FunctionType, type(len)) else kind.__module__
    return code_origin.package_of(module) in _PURE.split()


def scalar_base(cls: type) -> Any:
    """Of the application's subclass of a scalar, such as `class Sku(str)`. Else None."""
    base = next((base for base in _SCALARS if issubclass(cls, base)), None)
    return base if base and all(is_own(each) for each in cls.__mro__[: cls.__mro__.index(base)]) else None


def as_base(value: Any, base: Any) -> Any:
    if base is uuid.UUID:
        return base(int=value.int)
    if base.__module__ == "datetime":
        return base(*_arguments(value, base))
    return base(value) if base is decimal.Decimal else base.__getnewargs__(value)[0]


def scalar(cls: type, base: Any, fields: records.Fields) -> Any:
    """Without running the class's own constructor."""
    plain = fields[VALUE]
    if type(plain) is not base and (base, type(plain)) != (float, int):
        raise TypeError(f"expected {base.__name__}")
    if base is uuid.UUID:
        value: Any = object.__new__(cls)
        base.__init__(value, int=plain.int)
    else:
        value = base.__new__(cls, *(_arguments(plain, base) if base.__module__ == "datetime" else [plain]))
    records.set_attributes(value, fields)
    return value


def _arguments(moment: Any, base: Any) -> Any:
    return (base.__reduce_ex__(moment, 4) if base in (dt.datetime, dt.time) else base.__reduce__(moment))[1]
