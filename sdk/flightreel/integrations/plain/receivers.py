"""Finds or rebuilds the instance on which a replay calls a method."""

from contextlib import suppress
from typing import Any

from flightreel import values
from flightreel.core import heap
from flightreel.core.errors import Refused
from flightreel.integrations.plain.execution import CLASS, SELF, state_of
from flightreel.integrations.plain.function import Function
from flightreel.replay.session import Session
from flightreel.schema.replays import Caveat
from flightreel.schema.runs import StepDetail
from flightreel.values.diff import diff
from flightreel.values.merge import merged
from flightreel.values.names import find_class


def receiver(function: Function, recorded: StepDetail | None, live: Any, session: Session) -> Any:
    """An instance with the recorded attributes. A live one supplies those that could not be recorded."""
    entry = recorded.entry if recorded else {}
    cls = (find_class(entry[CLASS]) if CLASS in entry else None) or function.owner
    if cls is None:
        raise Refused(f"The class of {function.qualname} was not found.")
    if function.receiver != SELF:
        return cls
    if live is None:
        live = _only_instance(cls)
    json = entry.get(SELF)
    if live is None and (not json or values.lossy_paths(json)):
        with suppress(TypeError):  # its constructor wants arguments
            live = cls()
    if json is None and live is None:
        raise Refused(
            f"{function.qualname} needs an instance of {cls.__name__}. Name one in APP, as module:instance."
            f'{function.qualname.rpartition(".")[2]}, or return it from replay_context under "self".'
        )
    if not json and live is not None:
        return live
    state = values.decode(json)
    if live is not None:
        _note_differences(json, live, function, session)
        state = merged(state, state_of(live))
    if isinstance(state, cls):
        return state
    # The live instance itself where there is one: its callbacks and bound methods refer to it.
    instance = object.__new__(cls) if live is None else live
    vars(instance).update(state)
    return instance


def _only_instance(cls: type) -> Any:
    found = heap.instances_of(cls)
    return found[0] if len(found) == 1 else None


def _note_differences(json: Any, live: Any, function: Function, session: Session) -> None:
    changes = diff(json, values.encode(state_of(live)))
    if paths := [f"self.{change.path}" for change in changes if change.kind == "changed"]:
        detail = f"These are as recorded, and differ on today's instance: {', '.join(paths[:5])}."
        session.note(Caveat(kind="code_changed", name=function.name, detail=detail))
