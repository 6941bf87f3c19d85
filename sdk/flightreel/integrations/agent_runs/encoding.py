"""A conversation is mostly small, plain JSON that each turn repeats. This masks each piece of it once."""

from operator import is_
from typing import Any

import orjson

from flightreel import values
from flightreel.values import Encoded
from flightreel.values.verbatim import is_verbatim

_MAX_BYTES = 2**15
"""Beyond this, the recorder's own cache is better: it also spools each piece only once."""


class Requests:
    """Encodes the requests of one run, whose list of messages grows from turn to turn."""

    def __init__(self, growing: str) -> None:
        self._growing = growing
        self._fields: dict[str, tuple[Any, bytes]] = {}
        self._messages: list[Any] = []
        self._text = b""
        self._large = False

    def encoded(self, request: dict[str, Any]) -> Any:
        if self._large:
            return request
        texts = {
            key: self._grown(item) if key == self._growing else self._field(key, item)
            for key, item in request.items()
        }
        self._large = sum(map(len, texts.values())) > _MAX_BYTES
        return (
            request if self._large else Encoded({key: orjson.Fragment(text) for key, text in texts.items()})
        )

    def _field(self, key: str, value: Any) -> bytes:
        known = self._fields.get(key)
        if known is None or known[0] is not value:
            known = self._fields[key] = value, _dumps(value)
        return known[1]

    def _grown(self, messages: list[Any]) -> bytes:
        known = len(self._messages)
        if known > len(messages) or not all(map(is_, messages, self._messages)):
            known, self._text = 0, b""
        if new := messages[known:]:
            text = _dumps(new)
            if not text.startswith(b"["):  # too long, and cut
                self._messages = []
                self._text = b""
                return values.dumps(messages)
            self._text = b"%b,%b" % (self._text, text[1:-1]) if known else text[1:-1]
        self._messages = list(messages)
        return b"[%b]" % self._text


def _dumps(value: Any) -> bytes:
    return orjson.dumps(value) if is_verbatim(value) else values.dumps(value)
