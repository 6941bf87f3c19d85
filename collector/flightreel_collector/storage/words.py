"""From payloads to the words that both databases index, so that both give the same answers.

SQLite can only remove the words that it is given again. A change to `words_of` therefore needs a
migration that rebuilds the index.
"""

import re
import unicodedata
from collections import deque
from collections.abc import Iterable
from functools import lru_cache
from hashlib import blake2b
from operator import add
from typing import Any

import orjson

SEPARATOR = "\0"
"""Stands between strings, so that no phrase matches across two."""
MAX_WORD = 64
MAX_INDEXED = 4_000_000
"""Characters of one span that are new to its run."""

# Thai and Lao, Myanmar, Khmer, kana, Han, Hangul and emoji: indexed by characters and pairs of them.
UNSPACED = (
    "\u0e01-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3041-\u30fa\u30fc-\u30ff"
    "\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U000323af"
    "\u2600-\u27bf\U0001f300-\U0001faff"
)
# Devanagari to Sinhala, less their full stops. Their vowel signs are part of a word, though not of `\w`.
INDIC = "\u0900-\u0963\u0966-\u0dff"
LETTER = f"(?:[^\\W_{UNSPACED}]|[{INDIC}])"
# Hebrew and Arabic vowel marks, which are seldom typed, and the dot that folding leaves of `İ`.
_OPTIONAL_MARKS = re.compile("[\u0307\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7\u0640\u064b-\u065f\u0670]")
_SPACED_WORD = re.compile(f"{LETTER}+")
_UNSPACED_RUN = re.compile(f"([{UNSPACED}]+)")
_KEEP_LETTERS = bytes(byte if byte > 127 or chr(byte).isalnum() else 32 for byte in range(256))
_JSON_STARTS = ("{", "[", '"')
_SHORT, _LONG = 40, 1024
# On one line, or on lines of 76 as in a mail.
_BASE64 = re.compile(r"(?<![\w+/=-])(?:[\w+/=-]{1024,}|(?:[\w+/]{76}\r?\n){14,}+)", re.ASCII)


class NewStrings:
    """Finds the keys, strings and numbers that a run's payloads have not held before."""

    def __init__(self) -> None:
        self._seen: set[str] = set()
        self._histories: deque[list[Any]] = deque(maxlen=4)
        self._stems: deque[str] = deque(maxlen=4)
        """Long payloads, up to the end of the last item of their last array."""

    def within(self, texts: Iterable[str]) -> list[str]:
        """JSON is decoded, also where a string holds more of it."""
        seen, found, room = self._seen, [], MAX_INDEXED
        pending: list[Any] = []
        for text in texts:
            # A whole payload is parsed at once: it is too large to keep in `seen`.
            size = len(text)
            parsed = self._unseen_json(text) if size > _LONG else decoded(text) if size > _SHORT else None
            pending.append(text if parsed is None else parsed)
        for value in pending:
            kind = type(value)
            if kind is dict:
                if not seen.issuperset(value):
                    pending += value
                pending += value.values()
            elif kind is list:
                pending += self._unseen_end(value) if len(value) > 2 else value
            elif value is not None and (text := value if kind is str else str(value)) not in seen:
                if text[:1] in _JSON_STARTS and (parsed := decoded(text)) is not None:
                    pending.append(parsed)
                elif len(text) > _LONG and len(rest := _without_base64(text)) < len(text):
                    pending.append(rest)
                    continue
                elif (size := len(text)) > room:
                    found.append(text[:room])
                    room = 0
                    continue
                else:
                    found.append(text)
                    room -= size
                seen.add(text)
        if not room:
            # What was cut must be found again in the next span that holds it.
            seen.clear()
            self._histories.clear()
            self._stems.clear()
        return found

    def _unseen_json(self, text: str) -> Any:
        """Where a payload goes on from an earlier one's last array, only the rest is parsed."""
        for stem in self._stems:
            if text.startswith(stem) and (parsed := _rest_of_array(text[len(stem) :])) is not None:
                self._stems.remove(stem)
                break
        else:
            parsed = decoded(text)
        if parsed is not None and (end := text.rfind("]")) > 2 * _LONG:
            self._stems.appendleft(text[:end])
        return parsed

    def _unseen_end(self, items: list[Any]) -> list[Any]:
        """A history mostly grows at its end, and comparing the rest is far quicker than walking it."""
        for position, known in enumerate(self._histories):
            try:
                continues = items[: len(known)] == known
            except RecursionError:
                break
            if continues:
                del self._histories[position]
                self._histories.appendleft(items)
                return items[len(known) :]
        self._histories.appendleft(items)
        return items


def _rest_of_array(rest: str) -> Any:
    """What follows an array's item, with the array and the objects that hold it opened again.

    A rest that starts inside a string has an odd number of quotes, and so does not parse.
    """
    if rest.startswith((",", "]")):
        for opening in ('{"":[null', "[null", '{"":{"":[null'):
            if (parsed := decoded(opening + rest)) is not None:
                return parsed
    return None


def _without_base64(text: str) -> str:
    """Nobody searches for it, and it would take more room in the index than in the run."""
    half = _LONG // 2
    # Prose has spaces throughout, which is far quicker to see.
    if all(text.find(" ", start, start + half) >= 0 for start in range(0, len(text) - half + 1, half)):
        return text
    return _BASE64.sub(" ", text)


def decoded(text: str) -> Any:
    """The object, array or string that `text` holds as JSON, or else None."""
    if text.startswith(_JSON_STARTS):
        try:
            return orjson.loads(text)
        except orjson.JSONDecodeError:
            pass
    return None


def folded(text: str) -> str:
    if text.isascii():
        return text.lower()
    return _OPTIONAL_MARKS.sub("", unicodedata.normalize("NFKC", text).casefold())


def words_of(text: str) -> set[str]:
    """Distinct lower-case words of letters and digits."""
    words = set(folded(text).encode().translate(_KEEP_LETTERS).decode().split())
    if not text.isascii():
        mixed = [word for word in words if not word.isascii()]
        words.difference_update(mixed)
        parts = _UNSPACED_RUN.split(" ".join(mixed))
        words.update(_SPACED_WORD.findall(" ".join(parts[::2])))
        for characters in map(list, parts[1::2]):
            words.update(characters, map(add, characters, characters[1:]))
    if words and max(map(len, words)) > MAX_WORD:
        return {word[:MAX_WORD] for word in words}
    return words


@lru_cache(maxsize=4096)
def facet(name: str, value: str) -> str:
    """A word that stands for an exact fact about a step, such as its tool, and that nobody types."""
    digest = blake2b(f"{name}={value}".encode(errors="replace"), digest_size=8)
    return f"0zq{digest.hexdigest()}"
