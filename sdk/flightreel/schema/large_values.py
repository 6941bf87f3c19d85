"""Puts a run's large values back into its payloads. Each is fetched, parsed and held once.

So the steps of a run share lists and objects, and nothing may change a payload in place. The application
never sees them: decoding builds its own.
"""

import re
import threading
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

import orjson
import pydantic_core

from flightreel.core.spanformat import Json
from flightreel.schema.runs import StepDetail
from flightreel.values.markers import CUT, JOINED, REF, TYPE, VALUE

FindValues = Callable[[Sequence[str]], Mapping[str, str]]
"""The JSON texts of some large values of one run, by hash. It leaves out those that it lacks."""

MOST_AT_ONCE = 1000
_REFERS = '"$type":"ref"'
_REFERENCE = re.compile(r'"\$type": ?"ref", ?"\$value": ?"([^"]{0,200})"')
TO_REPLAY, TO_SERVE = 2**36, 2**29
"""Bytes of one payload with every reference written out. A replay writes none out, and a server may."""
_MAX_DEPTH = 240
"""Deeper JSON cannot be served, with the levels that an answer adds around it."""


class _Value(NamedTuple):
    json: Json
    size: int
    """Of its text, with every reference written out."""
    depth: int = 1


class LargeValues:
    def __init__(self, find: FindValues, most_bytes: int = TO_SERVE) -> None:
        self._find, self._most_bytes = find, most_bytes
        self._values: dict[str, _Value] = {}
        self._texts: dict[str, str] = {}
        """Fetched, and not yet parsed."""
        self._lock = threading.RLock()

    def in_steps(self, steps: Iterable[StepDetail], up_to: int = TO_REPLAY) -> list[StepDetail]:
        """Copies of those that refer to large values, and the others as they are."""
        found = list(steps)
        given = [payloads_of(step) for step in found]
        for at, whole in enumerate(self.in_each(given, up_to)):
            if whole is not given[at]:
                found[at] = with_payloads(found[at], whole)
        return found

    def in_each(self, groups: Sequence[list[Json]], up_to: int = TO_REPLAY) -> list[list[Json]]:
        """Each group of payloads with its large values in place: itself, if it has none.

        A payload that would then be longer than `up_to` keeps its references.
        """
        references = list(map(references_in, groups))
        if not any(references):
            return list(groups)
        with self._lock:
            self._texts = gathered(chain.from_iterable(references), self._find, self._values)
            try:
                return [
                    [self._whole(each, up_to) for each in group] if hashes else group
                    for group, hashes in zip(groups, references, strict=True)
                ]
            finally:
                self._texts = {}

    def _whole(self, payload: Json, up_to: int) -> Json:
        try:
            whole = self._resolved(payload)
            return whole.json if whole.size <= up_to else payload
        except RecursionError:
            return _cut("large values that are nested too deeply").json

    def _resolved(self, json: Json) -> _Value:
        """Its size counts only the large values."""
        if isinstance(json, dict):
            if json.get(TYPE) == REF:
                return self._value(str(json.get(VALUE)))
            if json.get(TYPE) == JOINED and isinstance(json.get(VALUE), list):
                return _joined(self._resolved(json[VALUE]))
        elif not isinstance(json, list):
            return _Value(json, 0, 0)
        copy, size, depth = json.copy(), 0, 0
        for key, item in json.items() if isinstance(json, dict) else enumerate(json):
            if isinstance(item, dict | list):
                inner = self._resolved(item)
                if size + inner.size > self._most_bytes:  # references can multiply
                    inner = _cut("more large values than one step may hold")
                elif inner.depth >= _MAX_DEPTH:
                    inner = _cut("large values that are nested too deeply")
                copy[key], size, depth = inner.json, size + inner.size, max(depth, inner.depth)
        return _Value(copy, size, depth + 1)

    def _value(self, value_hash: str) -> _Value:
        if known := self._values.get(value_hash):
            return known
        # Once taken, it is missing for a reference inside itself.
        if (text := self._texts.pop(value_hash, None)) is None:
            return _cut("a large value that has not arrived")
        try:
            json = orjson.loads(text)
        except orjson.JSONDecodeError:
            json = {TYPE: CUT, VALUE: text}  # mostly, a pipeline on the way shortened it
        value = self._resolved(json) if _REFERS in text else _Value(json, 0, _depth(json))
        if value.depth >= _MAX_DEPTH:
            value = _cut(text)
        value = self._values[value_hash] = value._replace(size=value.size + len(text))
        return value


def payloads_of(step: StepDetail) -> list[Json]:
    return [step.state.input, step.state.output, step.entry, step.exit]


def with_payloads(step: StepDetail, payloads: Sequence[Json]) -> StepDetail:
    given, output, entry, exit = payloads
    state = step.state.model_copy(update={"input": given, "output": output})
    return step.model_copy(update={"state": state, "entry": as_object(entry), "exit": as_object(exit)})


def as_object(json: Json) -> dict[str, Json]:
    return json if isinstance(json, dict) else {}


def references_in(json: Json) -> list[str]:
    try:
        text = orjson.dumps(json)
    except TypeError:  # typed by a person: a huge integer, say
        text = pydantic_core.to_json(json)
    return hashes_in(text.decode()) if _REFERS.encode() in text else []


def hashes_in(text: str) -> list[str]:
    """Of the large values that a JSON text refers to."""
    return _REFERENCE.findall(text)


def gathered(hashes: Iterable[str], find: FindValues, known: Container[str] = ()) -> dict[str, str]:
    """The texts of these values and of all that they refer to, apart from the `known` ones."""
    texts: dict[str, str] = {}
    asked: set[str] = set()
    while wanted := [each for each in dict.fromkeys(hashes) if each not in known and each not in asked]:
        asked.update(wanted)
        found: dict[str, str] = {}
        for start in range(0, len(wanted), MOST_AT_ONCE):
            found |= find(wanted[start : start + MOST_AT_ONCE])
        texts |= found
        hashes = [inner for text in found.values() for inner in hashes_in(text)]
    return texts


def among(texts: Mapping[str, str]) -> FindValues:
    return lambda hashes: {each: texts[each] for each in hashes if each in texts}


def _joined(parts: _Value) -> _Value:
    """A part that is missing would leave a gap that nobody sees, so it costs the whole."""
    if all(isinstance(part, list) for part in parts.json):
        return _Value(list(chain.from_iterable(parts.json)), parts.size, parts.depth - 1)
    if lost := [part for part in parts.json if not isinstance(part, dict) or part.get(TYPE) == CUT]:
        marker = next((part for part in lost if isinstance(part, dict)), None)
        return _Value(marker, 0) if marker else _cut("parts that do not fit together")
    return _Value(
        {key: item for part in parts.json for key, item in part.items()}, parts.size, parts.depth - 1
    )


def _cut(why: str) -> _Value:
    return _Value({TYPE: CUT, VALUE: why}, 0)


def _depth(json: Json) -> int:
    level, depth = [json], 0
    while level := [each for each in level if type(each) in (dict, list)]:
        level = [item for each in level for item in (each.values() if type(each) is dict else each)]
        depth += 1
    return depth
