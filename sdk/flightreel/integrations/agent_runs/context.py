"""The object that an application hands to its tools: a context, or dependencies."""

import copy
from collections.abc import Mapping
from typing import Any

from flightreel import values
from flightreel.core.spanformat import Json
from flightreel.values import Encoded
from flightreel.values.merge import ABSENT, merged

_WHOLE = "$value"


class Context:
    """Follows it field by field, because tools change it in place and a served tool does not run."""

    def __init__(self, value: Any) -> None:
        self.value = value
        self.at_turn: Encoded | None = None
        """As it was when the model was last asked. Tools race, so they are matched on this."""
        self._known: dict[str, Json] = {}
        self._changes = 0
        self._repeated: dict[str, int] = {}
        self._supplied: dict[str, tuple[Json, Json]] = {}

    def snapshot(self) -> Encoded | None:
        if self.value is None:
            return None
        json = values.encode(self.value)
        self._known = _fields(json)
        self._repeated.clear()
        if self._supplied:
            shown = {
                name: then for name, (now, then) in self._supplied.items() if self._known.get(name) == now
            }
            json = shown[_WHOLE] if _WHOLE in shown else self._known | shown
        self.at_turn = Encoded(json)
        return self.at_turn

    def stands_for(self, recorded: Json) -> None:
        """A live client in place of a recorded marker must not make every tool call look changed."""
        then, now = _fields(recorded), _fields(values.encode(self.value))
        self._supplied = {
            name: (now[name], json) for name, json in then.items() if now.get(name, json) != json
        }

    def changes(self) -> dict[str, Any] | None:
        """The fields that changed since the last call. Each change is reported once."""
        if self.value is None:
            return None
        before, self._known = self._known, _fields(values.encode(self.value))
        changed = {name: json for name, json in self._known.items() if before.get(name, ABSENT) != json}
        removed = [name for name in before if name not in self._known]
        if not (changed or removed):
            return None
        self._changes += 1
        return {"set": Encoded(changed), "removed": removed, "order": self._changes}

    def repeat(self, changes: dict[str, Json]) -> None:
        """Tools are served as they start, and were recorded as they ended: the later change wins."""
        due = {
            name
            for name in (*changes["set"], *changes["removed"])
            if self._repeated.get(name, 0) < changes["order"]
        }
        self._repeated.update(dict.fromkeys(due, changes["order"]))
        self.assign({name: json for name, json in changes["set"].items() if name in due})
        for name in due.intersection(changes["removed"]) if isinstance(self.value, dict) else ():
            self.value.pop(name, None)

    def assign(self, json: Json) -> None:
        """Write recorded or edited fields into the live object, keeping what the recording only marks."""
        live, shown = self.value, _fields(values.encode(self.value))
        for name, item in _fields(json).items():
            if shown.get(name, ABSENT) == item:
                continue
            if name == _WHOLE and isinstance(live, list) and isinstance(item, list):
                live[:] = values.decode(item)
            elif name.startswith("$"):
                continue
            elif isinstance(live, dict):
                live[name] = merged(values.decode(item), live.get(name, ABSENT))
            elif hasattr(live, name):
                object.__setattr__(live, name, merged(values.decode(item), getattr(live, name)))


def with_supplied(recorded: Any, supplied: Any) -> Any:
    """What `replay_context` returned: a whole context, or a mapping of the fields to fill in."""
    if not isinstance(supplied, Mapping):
        return recorded if supplied is None else supplied
    if not supplied:
        return recorded
    if recorded is None or isinstance(recorded, dict) or type(recorded) is values.Opaque:
        return {**(recorded if type(recorded) is dict else {}), **supplied}
    filled = copy.copy(recorded)
    for name, value in supplied.items():
        if hasattr(filled, name):
            object.__setattr__(filled, name, value)  # it may be frozen
    return filled


def _fields(json: Json) -> dict[str, Json]:
    return json if isinstance(json, dict) and "$class" not in json else {_WHOLE: json}
