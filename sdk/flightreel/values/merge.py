"""Brings recorded or edited values together with the live objects that they stand for."""

from contextlib import suppress
from typing import Any

from flightreel import values
from flightreel.values import own_classes
from flightreel.values.diff import same

ABSENT: Any = object()


def merged(new: Any, live: Any) -> Any:
    """`new`, which was just decoded, but with the live parts where it is no different or was not recorded."""
    if live is ABSENT:
        return new
    shown = values.encode(new)
    lost = values.stand_ins(new) if values.lossy_paths(shown) else None
    # Two secrets look the same, so one that a person typed counts as a change.
    if (lost and lost[0][0] == "" and not _is_partly_masked(new)) or (
        lost != [] and same(shown, values.encode(live))
    ):
        return live
    if isinstance(new, dict) and isinstance(live, dict):
        new.update({key: merged(item, live.get(key, ABSENT)) for key, item in new.items()})
    elif type(new) in (list, tuple) and type(live) is type(new):
        return type(new)(merged(item, live[at] if at < len(live) else ABSENT) for at, item in enumerate(new))
    elif type(live) is type(new):
        before = _fields(live)
        for name, item in _fields(new).items():
            with suppress(AttributeError):
                object.__setattr__(new, name, merged(item, before.get(name, ABSENT)))
    return new


def overwrite(live: Any, new: Any) -> None:
    """Makes `live` hold what `new` holds, so that whoever else has it sees the change."""
    if live is new or type(live) is not type(new):
        return
    if isinstance(live, dict | set):
        live.clear()
        live.update(new)
    elif isinstance(live, list | bytearray):
        live[:] = new
    elif type(live).__name__ == "deque":
        live.clear()
        live.extend(new)
    elif type(live).__name__ == "ndarray" and live.shape == new.shape:
        live[...] = new
    else:
        for name, item in _fields(new).items():
            with suppress(AttributeError):
                object.__setattr__(live, name, item)
        for name in ("__pydantic_fields_set__", "__pydantic_extra__"):
            if hasattr(new, name):
                object.__setattr__(live, name, getattr(new, name))


def _is_partly_masked(value: Any) -> bool:
    return isinstance(value, str) and value != values.MASK


def _fields(value: Any) -> dict[str, Any]:
    record = values.record_fields(value)
    if record is None and own_classes.may_be_data(type(value)):
        return dict(vars(value))
    extra = getattr(value, "__pydantic_extra__", None) or () if record else ()
    fields = {name: item for name, item in record[1].items() if name not in extra} if record else {}
    if "$private" in fields:
        fields["__pydantic_private__"] = value.__pydantic_private__
    return {name: item for name, item in fields.items() if not name.startswith("$")}
