"""Expands a run's payloads, off the calling thread, and sets its large values apart."""

import orjson

from flightreel.recording.frames import LARGE, MARK
from flightreel.values.splitting import PART, Members, Splitter, grouped

_IN_PLACE = 2 * 2**20
"""Bytes of payloads in which any OpenTelemetry viewer can read all but the largest values.

A longer run sets smaller ones apart too, since each of its steps would repeat them.
"""
_VALUES_PER_PAYLOAD = 4
_MOST_FILLED_IN = 16 * 2**20
"""Bytes in one payload. Past them it sets smaller values apart, since it may hold each many times."""


class Texts:
    """The texts that a run's frames have defined."""

    def __init__(self) -> None:
        self._splitter = Splitter(LARGE)
        self.large = self._splitter.new
        """Large values that have not been sent yet, with their hashes."""
        self._values: dict[bytes, bytes] = {}
        self._items: dict[bytes, list[bytes]] = {}
        self._parts: dict[Members, bytes] = {}
        self._room = _IN_PLACE
        self._filled_in = 0

    def define(self, number: bytes, text: bytes, *, whole_value: bool) -> None:
        if whole_value:
            self._values[number] = text
        else:
            self._items[number] = [self._filled(text.split(MARK)) if MARK in text else text]

    def forget(self) -> None:
        self._values.clear()
        self._items.clear()
        self._parts.clear()

    def expand(self, payload: bytes) -> bytes:
        splitter, self._filled_in = self._splitter, 0
        if MARK not in payload:
            text = splitter.text(payload)
        else:
            text = self._filled(payload.split(MARK))
            if len(text) > self._room and splitter.limit > PART:
                splitter.limit = PART
                return self.expand(payload)
            if len(text) > splitter.limit * _VALUES_PER_PAYLOAD:
                text = splitter.text(text)
        self._room -= len(text)
        if self._room < 0:
            splitter.limit = PART
        return text

    def _filled(self, parts: list[bytes]) -> bytes:
        """Every other part is the number of a text."""
        parts[1::2] = [
            b",".join(self._items[number]) if number in self._items else self._value(number)
            for number in parts[1::2]
        ]
        return b"".join(parts)

    def _value(self, number: bytes) -> bytes:
        text, splitter = self._values[number], self._splitter
        if MARK in text:
            parts = text.split(MARK)
            is_list = (parts[0], parts[-1]) == (b"[", b"]") and set(parts[2:-1:2]) <= {b","}
            if is_list and sum(map(len, items := self._members(parts[1::2]))) > splitter.limit:
                text = splitter.items(self._members(parts[1::2], finely=True), self._parts)
                self._values[number] = text
                return text
            text = b"[%b]" % b",".join(items) if is_list else self._filled(parts)
        if len(text) > splitter.limit:
            text = self._values[number] = splitter.text(text)
        self._filled_in += len(text)
        if self._filled_in > _MOST_FILLED_IN:
            splitter.limit = PART
        return text

    def _members(self, numbers: list[bytes], *, finely: bool = False) -> list[bytes]:
        """With `finely`, no text of several items is much longer than a part."""
        members = []
        for number in numbers:
            if (items := self._items.get(number)) is None:
                members.append(self._value(number))
                continue
            if finely and len(items) == 1 and len(items[0]) > PART:
                each = map(self._splitter.value, orjson.loads(b"[%b]" % items[0]))
                items[:] = [b",".join(part) for part in grouped(each) if part]
            members += items
        return members
