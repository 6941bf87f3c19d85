"""Session services. What they store is no step of a run, and a replay has private ones in their place."""

import copy
from collections.abc import Callable
from typing import Any

from google.adk.events import Event
from google.adk.sessions import BaseSessionService, InMemorySessionService, Session

from flightreel import calls, values
from flightreel.core import spanformat
from flightreel.core.slots import Slot, Slots
from flightreel.core.spanformat import Json, Kind
from flightreel.debugging.state import this_process
from flightreel.integrations.adk import INTEGRATION
from flightreel.integrations.hooks import Hook, Needs
from flightreel.recording import current_step

SESSION, EVENTS = "session", "events"  # on a run's entry
STATE = "state"
KEY = ("app_name", "user_id", "session_id")

FETCHED: Slot[list[tuple[Any, Any]]] = Slot()
"""On a run's step: the request that was made to record it and its answer, so that it is made only once."""
_PRIVATE: Slot[dict[int, "Private"]] = Slot()
_between_replays = Slots()


class Private(InMemorySessionService):  # type: ignore[misc]
    def __init__(self, real: Any) -> None:
        super().__init__()
        self.real = real  # or another service could get its id
        self.met: set[tuple[str, ...]] = set()

    def put(self, session: Any) -> None:
        app, user = session.app_name, session.user_id
        stored = session.model_copy(update={"events": list(session.events), STATE: {}})
        self.met.add((app, user, session.id))
        self.sessions.setdefault(app, {}).setdefault(user, {})[session.id] = stored
        shared = {
            "app": self.app_state.setdefault(app, {}),
            "user": self.user_state.setdefault(app, {}).setdefault(user, {}),
        }
        for scope in shared.values():
            scope.clear()
        for key, value in session.state.items():
            scope_name, colon, name = key.partition(":")
            if colon and scope_name in shared:
                shared[scope_name][name] = copy.copy(value)
            else:
                stored.state[key] = copy.copy(value)


def private(service: Any) -> Private | None:
    """What stands in for the service, in a process that replays."""
    if isinstance(service, Private) or not this_process.guarded():
        return None
    slots = this_process.replay.slots if this_process.replay else _between_replays
    return slots.setdefault(_PRIVATE, {}).setdefault(id(service), Private(service))


def history(session: Any) -> list[dict[str, Any]]:
    return [event.model_dump(exclude_none=True, exclude_defaults=True) for event in session.events]


def _recorded(key: dict[str, str]) -> tuple[bool, Any]:
    """Whether a recorded run used this session, and the session as the first of them found it."""
    replay = this_process.replay
    if not (replay and replay.recording):
        return False, None
    runs = [step for step in replay.recording.steps if step.kind is Kind.GRAPH]
    for run in replay.recording.details(runs):
        if run.attributes.get(spanformat.INTEGRATION) == INTEGRATION and run.entry.get(
            SESSION
        ) == values.encode(key):
            events: Json = run.entry.get(EVENTS)
            if events is None:
                return True, None
            replay.note_lost(run.name, "session", values.lossy_paths(events))
            return True, Session(
                app_name=key["app_name"],
                user_id=key["user_id"],
                id=key["session_id"],
                state=values.decode(run.state.input[STATE]),
                events=[Event.model_validate(event) for event in values.decode(events)],
            )
    return False, None


async def _get(original: Callable[..., Any], service: Any, *args: Any, **kwargs: Any) -> Any:
    if (run := current_step()) and (fetched := run.slots.get(FETCHED)):
        asked, session = fetched.pop()
        if asked == (service, {"config": None, **kwargs}):
            return session
    stand_in = private(service)
    if stand_in is None or args:
        return await _unrecorded(original, service, *args, **kwargs)
    key = {name: kwargs[name] for name in KEY}
    if tuple(key.values()) not in stand_in.met:
        was_used, session = _recorded(key)
        if session := (session if was_used else await original(service, **kwargs)):
            stand_in.put(session)
        stand_in.met.add(tuple(key.values()))
    return await stand_in.get_session(**kwargs)


def _writing(name: str) -> Hook:
    async def write(original: Callable[..., Any], service: Any, *args: Any, **kwargs: Any) -> Any:
        stand_in = private(service)
        if stand_in is None:
            return await _unrecorded(original, service, *args, **kwargs)
        given = kwargs.get(SESSION) or next(iter(args), None)
        if isinstance(given, Session) and (given.app_name, given.user_id, given.id) not in stand_in.met:
            stand_in.put(given)
        result = await getattr(stand_in, name)(*args, **kwargs)
        if isinstance(result, Session):
            stand_in.met.add((result.app_name, result.user_id, result.id))
        elif name == "delete_session":
            stand_in.met.add(tuple(kwargs[part] for part in KEY))
        return result

    return Hook(BaseSessionService, name, write, subclasses=True)


async def _unrecorded(original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    if current_step() is None or this_process.guarded():
        return await original(*args, **kwargs)
    with calls.unrecorded():
        return await original(*args, **kwargs)


HOOKS = [
    Hook(BaseSessionService, "get_session", _get, " ".join(KEY), subclasses=True),
    *map(_writing, ("create_session", "append_event", "append_events", "delete_session")),
    Needs(InMemorySessionService, "sessions app_state user_state"),
]
