"""An event as people read and edit it: `{"OrderFound": {"price": 100}}`."""

from functools import lru_cache
from typing import Any

from workflows.events import Event, StopEvent

from flightreel.integrations.from_top.execution import input_type
from flightreel.values.annotations import hints

_RESULT = "result"
_OWN_PRIVATE = {"_data", "_result"}


def shown(event: Any) -> Any:
    if isinstance(event, list):
        return [shown(each) for each in event]
    if not isinstance(event, Event):
        return event
    private = event.__pydantic_private__
    fields = vars(event) | private["_data"]
    if private.get("_result") is not None:
        fields[_RESULT] = private["_result"]
    return {type(event).__name__: fields}


def is_shown_whole(event: Any) -> bool:
    return event is None or event.__pydantic_private__.keys() <= _OWN_PRIVATE


def build(cls: Any, fields: dict[str, Any], like: Any = None) -> Any:
    """Without running validators, which have had their say. `like` gives the private attributes."""
    declared = {name: value for name, value in fields.items() if name in cls.model_fields}
    if missing := [name for name, f in cls.model_fields.items() if f.is_required() and name not in fields]:
        raise ValueError(f"{cls.__name__} needs {', '.join(missing)}")
    event = cls.model_construct(**declared)
    rest = {name: value for name, value in fields.items() if name not in declared}
    private = event.__pydantic_private__
    private |= like.__pydantic_private__ if type(like) is cls else {}
    if isinstance(event, StopEvent):
        private["_result"] = rest.pop(_RESULT, None)
    private["_data"] = rest
    return event


@lru_cache(maxsize=256)
def fields_type(cls: Any) -> Any:
    known = hints(cls)
    return (
        input_type(cls.__name__, {name: known[name] for name in cls.model_fields})
        if cls.model_fields
        else dict
    )
