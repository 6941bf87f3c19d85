"""A state of a Pydantic model or a dataclass is built anew for each node. This undoes what that changes."""

import dataclasses
from typing import Any

from flightreel import values
from flightreel.integrations.langgraph import names
from flightreel.integrations.langgraph.task import TaskRun
from flightreel.schema.runs import StepDetail
from flightreel.values import set_order


def as_recorded(run: TaskRun, recorded: StepDetail) -> None:
    """A field that no channel holds gets what its factory gave then, and a copied set gets its order back."""
    state, held, channels = run.task.input, recorded.state.input, run.invocation.loop.channels
    for name, factory in _factories(type(state)).items():
        unset = name in recorded.entry.get(names.UNSET, ()) and isinstance(held, dict) and name in held
        still_unset = name not in channels or not channels[name].is_available()
        value: Any = getattr(state, name, None)
        if unset and still_unset and _may_vary(factory) and not values.lossy_paths(held[name]):
            _set(state, name, values.decode(held[name]))
        elif type(value) in (set, frozenset):
            _set(state, name, set_order.restored(type(value), value))


def _factories(cls: Any) -> dict[str, Any]:
    """Every field, with its `default_factory` if it has one."""
    if dataclasses.is_dataclass(cls):
        return {field.name: field.default_factory for field in dataclasses.fields(cls)}
    return {name: field.default_factory for name, field in getattr(cls, "model_fields", {}).items()}


def _may_vary(factory: Any) -> bool:
    """One that only spells out a value is today's code, and may be the fix."""
    code = getattr(factory, "__code__", None)
    is_literal = code is not None and not (code.co_names or code.co_freevars or code.co_argcount)
    return callable(factory) and not is_literal and factory not in (list, dict, set)


def _set(state: Any, name: str, value: Any) -> None:
    """Past validation, and past a frozen class."""
    object.__setattr__(state, name, value)
