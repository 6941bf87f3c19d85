"""The one way to hook a library: check everything that is needed, then wrap all of it."""

import functools
import inspect
import sys
from collections.abc import Callable, Iterable
from contextlib import aclosing, suppress
from typing import Any, NamedTuple
from weakref import WeakSet

from flightreel.core import faults
from flightreel.core.signatures import annotations_of, signature_of

_WRAPS = "_flightreel_wraps"
_met: WeakSet[type] = WeakSet()
_BY = "_flightreel_wrapper"


class Hook(NamedTuple):
    """Puts `wrapper` around the function `name` of a class or a module."""

    owner: Any
    name: str
    wrapper: Callable[..., Any]
    """Takes the original function, then its arguments, `self` included."""
    takes: str = ""
    """The parameters that the wrapper relies on, separated by spaces."""
    subclasses: bool = False
    """Wrap it in each subclass that has it, now or later. The base need not, unless `takes` is set."""

    def check(self) -> None:
        if self.subclasses and not self.takes:
            return
        function = _required(self.owner, self.name)
        for parameter in self.takes.split():
            if parameter not in signature_of(function).parameters:
                raise MissingHook(f"{self.owner.__name__}.{self.name} has no parameter {parameter}")


class Replace(NamedTuple):
    """Puts `value` in the place of what cannot be wrapped: a property, or a class written in C."""

    owner: Any
    name: str
    value: Any

    def check(self) -> None:
        _required(self.owner, self.name)


class Needs(NamedTuple):
    """Attributes that an integration reads without wrapping them, separated by spaces."""

    owner: Any
    names: str

    def check(self) -> None:
        for name in self.names.split():
            if not any(name in _declared(cls) for cls in getattr(self.owner, "__mro__", ())):
                _required(self.owner, name)


class MissingHook(Exception):
    """This version of a library lacks something that its integration needs."""


def install(hooks: Iterable[Hook | Replace | Needs]) -> None:
    """Raises `MissingHook`, having changed nothing, if this version lacks a name or a parameter."""
    hooks = list(hooks)
    for hook in hooks:
        hook.check()
    for hook in hooks:
        if isinstance(hook, Hook):
            _wrap_overrides(hook) if hook.subclasses else wrap(hook.owner, hook.name, hook.wrapper)
        elif isinstance(hook, Replace):
            if (original := getattr(hook.owner, hook.name)) is not None:
                with suppress(AttributeError, TypeError):
                    hook.value.__doc__ = original.__doc__
                    if isinstance(hook.value, property):  # which has a name from Python 3.13 on
                        hook.value.__name__ = original.__name__  # type: ignore[attr-defined,unused-ignore]
            setattr(hook.owner, hook.name, hook.value)


def wrap(owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
    """With a plain function of the same kind, which binds, copies and pickles as the original does."""
    found = inspect.getattr_static(owner, name)
    binding = type(found) if isinstance(found, classmethod | staticmethod) else None
    original = found.__func__ if binding else found
    built_in = (inspect.isbuiltin(original) or isinstance(original, _BuiltIn)) and inspect.ismodule(owner)
    if inspect.ismodule(owner) and getattr(original, _BY, None) is wrapper:
        return  # under another of its names
    made: Any = (
        like_built_in(original, wrapper)
        if built_in
        else functools.update_wrapper(_of_same_kind(original, wrapper), original)
    )
    setattr(made, _WRAPS, original)
    setattr(made, _BY, wrapper)
    if built_in:
        made.place = f"{owner.__name__}:{name}"
    for each in (owner, *_public_aliases(owner, name, original)):
        setattr(each, name, binding(made) if binding else made)
    # pickle finds a function by these two names, which may still lead to the original.
    if not built_in and (
        not hasattr(original, "__module__") or inspect.ismethod(original) or _found_by_name(made) is original
    ):
        made.__module__ = owner.__name__ if inspect.ismodule(owner) else _home_of(owner)
        made.__qualname__ = name if inspect.ismodule(owner) else f"{owner.__qualname__}.{name}"


def like_built_in(original: Any, wrapper: Callable[..., Any]) -> Any:
    return functools.update_wrapper(_BuiltIn(original, wrapper), original, updated=())


def _home_of(cls: type) -> str:
    """A class of ours may go by the module of the one that it stands in for."""
    if _found_by_name(cls) is not cls:
        for name, module in sys.modules.copy().items():
            if name.startswith("flightreel.") and vars(module).get(cls.__qualname__) is cls:
                return name
    return cls.__module__


def is_public(module: str) -> bool:
    return "._" not in module and "internal" not in module


def _public_aliases(owner: Any, name: str, original: Any) -> list[Any]:
    """The package's other modules that offer the function, as `sqlite3.dbapi2` does beside `sqlite3`."""
    if not (inspect.ismodule(owner) and is_public(f"{owner.__name__}.{name}")):
        return []
    package = owner.__name__.partition(".")[0]
    return [
        module
        for other, module in sys.modules.copy().items()
        if package in other  # the quick test first, since each hook looks through every module
        and other.partition(".")[0] == package
        and is_public(other)
        and getattr(module, "__dict__", {}).get(name) is original
    ]


def _found_by_name(function: Any) -> Any:
    found = sys.modules.get(function.__module__)
    for part in function.__qualname__.split("."):
        found = inspect.getattr_static(found, part, None)
    return getattr(found, "__func__", found) if isinstance(found, classmethod | staticmethod) else found


class _BuiltIn:
    """Like a built-in function, it does not become a method in a class, and is in `os.supports_fd`."""

    place: str
    """Where it was put, which is how pickle finds it again."""

    def __init__(self, original: Any, wrapper: Callable[..., Any]) -> None:
        self._original, self._wrapper = original, wrapper

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._wrapper(self._original, *args, **kwargs)

    def __eq__(self, other: object) -> bool:
        return bool(inspect.unwrap(self) == (inspect.unwrap(other) if isinstance(other, _BuiltIn) else other))

    def __hash__(self) -> int:
        return hash(self._original)

    def __repr__(self) -> str:
        return repr(self._original)

    def __reduce__(self) -> Any:
        from pkgutil import resolve_name

        holder = getattr(self._original, "__self__", None)
        if holder is None or inspect.ismodule(holder):
            return resolve_name, (self.place,)
        return self._original.__reduce__()  # a method, such as `random.random`, takes its object along

    def __copy__(self) -> Any:
        return self

    def __deepcopy__(self, _memo: Any) -> Any:
        return self


def wrap_when_met(cls: type, **wrappers: Callable[..., Any]) -> None:
    """For a protocol, which any class may follow. Wraps its methods once, wherever it inherits them from."""
    if cls in _met:
        return
    with faults.guard("wrapping a class of the application's"):
        for each in set(cls.__mro__).difference(_met):
            for name, wrapper in wrappers.items():
                if (method := vars(each).get(name)) and not getattr(method, "__isabstractmethod__", False):
                    wrap(each, name, wrapper)
                    _met.add(each)
    _met.add(cls)


def _required(owner: Any, name: str) -> Any:
    try:
        return getattr(owner, name)
    except AttributeError:
        raise MissingHook(f"{owner.__name__}.{name} is missing") from None


def _declared(cls: type) -> set[str]:
    """The fields of a data class or a model, and what a constructor sets, are not attributes of the class."""
    constructor = getattr(inspect.unwrap(vars(cls).get("__init__", cls)), "__code__", None)
    return {*annotations_of(cls), *(constructor.co_names if constructor else ())}


def _of_same_kind(original: Any, wrapper: Callable[..., Any]) -> Callable[..., Any]:
    def function(*args: Any, **kwargs: Any) -> Any:
        return wrapper(original, *args, **kwargs)

    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        return await wrapper(original, *args, **kwargs)

    def generator(*args: Any, **kwargs: Any) -> Any:
        return (yield from wrapper(original, *args, **kwargs))

    async def async_generator(*args: Any, **kwargs: Any) -> Any:
        async with aclosing(wrapper(original, *args, **kwargs)) as items:
            async for item in items:
                yield item

    if inspect.iscoroutinefunction(original):
        return coroutine
    if inspect.isasyncgenfunction(original):
        return async_generator
    return generator if inspect.isgeneratorfunction(original) else function


def _wrap_overrides(hook: Hook) -> None:
    base = hook.owner

    def patch(cls: type) -> None:
        method: Any = getattr(cls, hook.name, None)
        # A decorator copies the mark to its own function, but then wraps something else.
        ours = getattr(method, _WRAPS, hook) is getattr(method, "__wrapped__", None)
        if method and not ours and not getattr(method, "__isabstractmethod__", False):
            wrap(cls, hook.name, hook.wrapper)

    earlier = vars(base).get("__init_subclass__")

    def init_subclass(cls: Any, /, **kwargs: Any) -> None:
        (earlier.__get__(None, cls) if earlier else super(base, cls).__init_subclass__)(**kwargs)
        patch(cls)

    classes = [base]
    for cls in classes:
        patch(cls)
        classes.extend(type.__subclasses__(cls))
    base.__init_subclass__ = classmethod(init_subclass)
