"""Sets the large parts of JSON text apart, so that what several payloads hold is kept once.

A part is named by its hash. A long list or object is cut between its members, at places that their
content decides, so a version with a few new or changed members shares its other parts with the last.
"""

import hashlib
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress

import orjson

from flightreel.core.spanformat import Json
from flightreel.values.markers import CUT, JOINED, REF, TYPE, VALUE

PART = 16 * 1024
"""The usual length of a part of a list or an object, in bytes."""

_MAX_VALUE = 56 * 2**20
"""What fits in a request to the collector, beside the rest of a batch."""
_SAMPLE = 512
_LIST, _OBJECT = b"[%b]", b"{%b}"

Members = tuple[bytes, ...]


class Splitter:
    """Each method gives what stands for its argument: JSON text, or from `outline`, JSON."""

    def __init__(self, limit: float) -> None:
        self.limit = limit
        """No text that is longer stays in place."""
        self.new: list[tuple[str, bytes]] = []
        """What has been set apart and not yet taken from here, by hash. Each precedes what refers to it."""
        self._hashes: set[str] = set()
        self._outlines: dict[int, tuple[Json, Json]] = {}

    def text(self, text: bytes) -> bytes:
        if len(text) <= self.limit:
            return text
        try:
            return self._split(orjson.loads(text), text)
        except (orjson.JSONDecodeError, TypeError, RecursionError):  # nested deeper than orjson goes
            return self._apart(text)

    def value(self, json: Json) -> bytes:
        text = orjson.dumps(json)
        return text if len(text) <= self.limit else self._split(json, text)

    def outline(self, json: Json) -> Json:
        """For values that share objects, each of which is read once. The limit must fit a reference."""
        if not isinstance(json, dict | list | str) or (isinstance(json, str) and len(json) < PART):
            return json
        if id(json) not in self._outlines:
            outline = json
            if isinstance(json, dict):
                outline = {key: self.outline(item) for key, item in json.items()}
            elif isinstance(json, list):
                outline = list(map(self.outline, json))
            with suppress(TypeError):  # typed by a person: a huge integer, say
                if len(text := orjson.dumps(outline)) > self.limit:
                    outline = orjson.loads(self._split(outline, text))
            self._outlines[id(json)] = json, outline  # held, so that its id is not reused
        return self._outlines[id(json)][1]

    def items(self, items: list[bytes], known: dict[Members, bytes]) -> bytes:
        """A list, from texts of one or more items each. `known` saves hashing the same part again."""
        return self._container(_LIST, items, known)

    def _split(self, json: Json, text: bytes) -> bytes:
        if isinstance(json, list):
            return self._container(_LIST, list(map(self.value, json)), {})
        if isinstance(json, dict):
            members = [b"%b:%b" % (orjson.dumps(key), self.value(item)) for key, item in json.items()]
            return self._container(_OBJECT, members, {})
        return self._apart(text)

    def _container(self, form: bytes, members: list[bytes], known: dict[Members, bytes]) -> bytes:
        if sum(map(len, members)) + len(members) <= self.limit:
            return form % b",".join(members)
        *whole, last = grouped(members)
        if not whole:
            return self._apart(form % b",".join(last))
        for part in whole:
            if part not in known:
                known[part] = self._apart(form % b",".join(part))
        parts = [*map(known.__getitem__, whole), form % b",".join(last)]
        return self._apart(orjson.dumps({TYPE: JOINED, VALUE: list(map(orjson.Fragment, parts))}))

    def _apart(self, text: bytes) -> bytes:
        if len(text) > _MAX_VALUE:
            return orjson.dumps({TYPE: CUT, "size": len(text)})
        digest = hashlib.sha256(text).hexdigest()
        if digest not in self._hashes:
            self._hashes.add(digest)
            self.new.append((digest, text))
        return orjson.dumps({TYPE: REF, VALUE: digest})


def grouped(members: Iterable[bytes]) -> Iterator[Members]:
    """The members of each part. The last, which may be empty, is the one that further members would join."""
    part: list[bytes] = []
    size = 0
    for member in members:
        part.append(member)
        size += len(member)
        # The longer a member, the likelier it is to end its part.
        ends = zlib.crc32(member[:_SAMPLE], zlib.crc32(member[-_SAMPLE:])) % PART < len(member)
        if size >= 4 * PART or (ends and size >= PART // 4):
            yield tuple(part)
            part, size = [], 0
    yield tuple(part)
