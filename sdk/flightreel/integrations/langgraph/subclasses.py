"""Wraps a method in a class and in every class that derives from it, now or later."""

import functools
from collections.abc import Callable, Iterable
from typing import Any

Wrap = Callable[[str, Any], Any]
"""Given a method's name and its function, makes the replacement."""

_MARK = "_flightreel_wrapped"


def wrap_methods(base: type[Any], names: Iterable[str], wrap: Wrap) -> None:
    def patch(cls: type) -> None:
        for name in names:
            original = getattr(cls, name, None)
            skip = getattr(original, _MARK, None) is original or getattr(
                original, "__isabstractmethod__", False
            )
            if original is not None and not skip:
                wrapper = functools.wraps(original)(wrap(name, original))
                setattr(wrapper, _MARK, wrapper)
                setattr(cls, name, wrapper)

    earlier = vars(base).get("__init_subclass__")

    def init_subclass(cls: Any, /, **kwargs: Any) -> None:
        (earlier.__get__(None, cls) if earlier else super(base, cls).__init_subclass__)(**kwargs)
        patch(cls)

    classes = [base]
    for cls in classes:
        patch(cls)
        classes.extend(cls.__subclasses__())
    base.__init_subclass__ = classmethod(init_subclass)  # type: ignore[assignment]
