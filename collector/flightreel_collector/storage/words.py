"""From payloads to the words that both databases index, so that both give the same answers.

SQLite can only remove the words that it is given again. A change to `words_of` therefore needs a
migration that rebuilds the index.
"""

import re
import unicodedata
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
LETTER = f"[^\\W_{UNSPACED}]"
_SPACED_WORD = re.compile(f"{LETTER}+")
_UNSPACED_RUN = re.compile(f"[{UNSPACED}]+")
_KEEP_LETTERS = bytes(byte if byte > 127 or chr(byte).isalnum() else 32 for byte in range(256))
_LONG = 1024
_BASE64 = re.compile(r"(?:data:[\w/+.;=-]{0,80},)?[A-Za-z0-9+/_=-]{1024}")


def new_strings(texts: Iterable[str], seen: set[str]) -> list[str]:
    """The keys, strings and numbers in `texts` that `seen` lacks and now gains. JSON is decoded."""
    found: list[str] = []
    pending: list[Any] = []
    for text in texts:
        if (parsed := decoded(text)) is not None:
            pending.append(parsed)
        else:
            pending.append(text)
    room = MAX_INDEXED
    for value in pending:
        kind = type(value)
        if kind is dict:
            if not seen.issuperset(value):
                pending += value
            pending += value.values()
        elif kind is list:
            pending += value
        elif value is not None and (text := value if kind is str else str(value)) not in seen:
            if (parsed := decoded(text)) is not None:
                pending.append(parsed)
            elif len(text) > _LONG and _BASE64.match(text):
                continue
            elif len(text) > room:
                found.append(text[:room])
                room = 0
                continue
            else:
                found.append(text)
                room -= len(text)
            seen.add(text)
    return found


def decoded(text: str) -> Any:
    """The object, array or string that `text` holds as JSON, or else None."""
    if text.startswith(("{", "[", '"')):
        try:
            return orjson.loads(text)
        except orjson.JSONDecodeError:
            pass
    return None


def folded(text: str) -> str:
    return text.lower() if text.isascii() else unicodedata.normalize("NFKC", text).casefold()


def words_of(text: str) -> set[str]:
    """Distinct lower-case words of letters and digits."""
    words = set(folded(text).encode().translate(_KEEP_LETTERS).decode().split())
    if not text.isascii():
        mixed = [word for word in words if not word.isascii()]
        words.difference_update(mixed)
        rest = " ".join(mixed)
        words.update(_SPACED_WORD.findall(rest))
        for run in _UNSPACED_RUN.findall(rest):
            words.update(run, map(add, run, run[1:]))
    if words and max(map(len, words)) > MAX_WORD:
        return {word[:MAX_WORD] for word in words}
    return words


@lru_cache(maxsize=4096)
def facet(name: str, value: str) -> str:
    """A word that stands for an exact fact about a step, such as its tool, and that nobody types."""
    digest = blake2b(f"{name}={value}".encode(errors="replace"), digest_size=8)
    return f"0zq{digest.hexdigest()}"
