"""The other arguments of a run, such as its limits, its model or its output type."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from flightreel import values
from flightreel.core.spanformat import Json
from flightreel.values.names import find_class

if TYPE_CHECKING:
    from flightreel.replay.session import Session

SUPPLIED = "run_options"
"""The key under which `replay_context` supplies the arguments of the run that were not recorded."""
_CLASS = "class_named"


def recorded(arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {name: _recordable(value) for name, value in arguments.items() if value is not None}


def _recordable(value: Any) -> Any:
    if isinstance(value, type):
        return {_CLASS: values.type_name(value)}
    if type(value) in (list, tuple):
        return [_recordable(item) for item in value]
    if isinstance(value, str | int | float | dict) or type(value).__name__.endswith(("Settings", "Limits")):
        return value
    # A model or a toolset may be a dataclass, and its copy would have no connection.
    return object()


def for_replay(
    json: dict[str, Json], supplied: Mapping[str, Any], name: str, session: "Session"
) -> dict[str, Any]:
    from flightreel.schema.replays import Caveat

    whole, lacking = restored(json, supplied)
    if lacking:
        detail = (
            f"The run was started with {', '.join(lacking)}, which a recording cannot hold, so it was "
            f"replayed without. Have replay_context supply them under {SUPPLIED!r}."
        )
        session.note(Caveat(kind="lossy", name=name, detail=detail))
    return whole | dict(supplied)


def restored(json: dict[str, Json], supplied: Mapping[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """Those that the recording holds whole, and the names of the others. `a.b` is a field of `a`."""
    whole, lacking = {}, []
    for name, item in json.items():
        if name.partition(".")[0] in supplied:
            continue
        try:
            if values.lossy_paths(item):
                raise LookupError(name)
            whole[name] = _live(item)
        except LookupError:
            lacking.append(name)
    return whole, lacking


def _live(json: Json) -> Any:
    if isinstance(json, list):
        return [_live(item) for item in json]
    if isinstance(json, dict) and _CLASS in json:
        if found := find_class(json[_CLASS]):
            return found
        raise LookupError(json[_CLASS])
    return values.decode(json)
