"""Expands a run's payloads, off the calling thread, and sets its large values apart."""

import hashlib
from typing import Any

import orjson

from flightreel.recording.frames import LARGE, MARK

_VALUES_PER_PAYLOAD = 32
_MAX_VALUE = 56 * 2**20
"""In bytes: what fits in a request to the collector, beside the rest of a batch."""


class Texts:
    """The texts that a run's frames have defined."""

    def __init__(self, *, keep_inline: bool = False) -> None:
        self.large: list[tuple[str, bytes]] = []
        """Large values that have not been sent yet, with their hashes."""
        self._limit = float("inf") if keep_inline else LARGE
        self._texts: dict[bytes, bytes] = {}
        self._hashes: set[str] = set()

    def define(self, number: bytes, text: bytes, *, whole_value: bool) -> None:
        pieces: list[bytes] = []
        self._collect(text, pieces)
        if whole_value and sum(map(len, pieces)) > self._limit:
            text = self._without_long_strings(text) if MARK not in text else b"".join(pieces)
            if len(text) > self._limit:
                text = orjson.dumps(self._set_apart(text))
        self._texts[number] = text

    def forget(self) -> None:
        self._texts.clear()

    def expand(self, payload: bytes) -> bytes:
        if len(payload) > self._limit and MARK not in payload:
            payload = self._without_long_strings(payload)
        pieces: list[bytes] = []
        self._collect(payload, pieces)
        text = b"".join(pieces)
        return orjson.dumps(self._set_apart(text)) if len(text) > self._limit * _VALUES_PER_PAYLOAD else text

    def _collect(self, text: bytes, pieces: list[bytes]) -> None:
        if MARK not in text:
            pieces.append(text)
            return
        parts = text.split(MARK)
        pieces.append(parts[0])
        for at in range(1, len(parts), 2):
            self._collect(self._texts[parts[at]], pieces)
            pieces.append(parts[at + 1])

    def _without_long_strings(self, text: bytes) -> bytes:
        """An image is one value, whichever message or request carries it."""
        try:
            return orjson.dumps(self._replace(orjson.loads(text)))
        except (orjson.JSONDecodeError, TypeError, RecursionError):  # nested deeper than orjson goes
            return text

    def _replace(self, value: Any) -> Any:
        if isinstance(value, str):
            return self._set_apart(orjson.dumps(value)) if len(value) > LARGE else value
        if isinstance(value, list):
            return [self._replace(item) for item in value]
        if isinstance(value, dict):
            return {key: self._replace(item) for key, item in value.items()}
        return value

    def _set_apart(self, text: bytes) -> dict[str, Any]:
        if len(text) > _MAX_VALUE:
            return {"$type": "cut", "size": len(text)}
        digest = hashlib.sha256(text).hexdigest()
        if digest not in self._hashes:
            self._hashes.add(digest)
            self.large.append((digest, text))
        return {"$type": "ref", "$value": digest}
