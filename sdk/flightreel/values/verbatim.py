"""A short cut for plain JSON that no cache can have seen, such as what was just parsed from the wire."""

from typing import Any

from flightreel.values import masking, secret_memory
from flightreel.values.encoder import encode
from flightreel.values.keys import is_ordinary_key, names_a_secret, ordinary_keys
from flightreel.values.markers import MASK
from flightreel.values.plans import Encoded
from flightreel.values.secret_fields import TELLING
from flightreel.values.secret_memory import SMALLEST_NUMBER

_MAX_TEXT = 2**16
_MAX_TEXTS = 2**21
_MAX_LEVELS = 32
_MAX_WIDTH = 2**15
_MAX_APART = 24
_SHORT_TEXT = 100
_EXACT = 2**53
_APART = "\n" * 6
"""Further than a rule looks back for a word that makes a number harmless."""


def encoded(value: Any) -> Encoded:
    return Encoded(value if is_verbatim(value) else encode(value))


def if_verbatim(value: Any) -> Any:
    """Any other value is left to the recorder, which spools each large part of it only once."""
    return Encoded(value) if is_verbatim(value) else value


def is_verbatim(value: Any) -> bool:
    """True if `value` is plain JSON of moderate size that encoding would not change."""
    texts: list[str] = []
    keys: list[Any] = []
    level, memory = [value], secret_memory.current()
    for _ in range(_MAX_LEVELS):
        below: list[Any] = []
        for item in level:
            kind = type(item)
            if kind is str:
                texts.append(item)
            elif kind is dict:
                if not TELLING.isdisjoint(item) and names_a_secret(item):
                    return False
                keys += item
                below += item.values()
            elif kind is list:
                if len(below) > _MAX_WIDTH or (item and type(item[0]) is not dict and names_a_secret(item)):
                    return False
                below += item
            elif item is None or kind is bool or (kind is int and 0 <= item < SMALLEST_NUMBER):
                continue
            elif not (kind in (int, float) and -_EXACT < item < _EXACT) or (
                kind is int and memory and memory.has_number(item)
            ):
                return False
        if not below:
            return _are_ordinary(keys) and hide_nothing(texts, memory)
        if len(level := below) > _MAX_WIDTH:
            break
    return False


def _are_ordinary(keys: list[Any]) -> bool:
    known = set(map(type, keys)) <= {str} and ordinary_keys.issuperset(keys)
    return known or all(map(is_ordinary_key, keys))


def hide_nothing(texts: list[str], memory: secret_memory.SecretMemory | None) -> bool:
    """True if the texts are of moderate size, and masking would change none of them."""
    masker = masking.active
    masker.notice_environment()
    size = sum(map(len, texts))
    if masker.reads_all_text or (
        size > _MAX_TEXT and (size > _MAX_TEXTS or max(map(len, texts)) > _MAX_TEXT)
    ):
        return False
    distinct = set(texts)
    if memory and (memory.unsettled or (memory.version and any(memory.mask(t) != t for t in distinct))):
        return False
    if not (unknown := distinct - masker.harmless):
        return True
    hashes = masker.harmless_hashes
    new = [text for text in unknown if hash(text) not in hashes]
    if len(new) > _MAX_APART:  # apart, they are remembered, but of many short ones one search is quicker
        short = [text for text in new if len(text) <= _SHORT_TEXT]
        new = [_APART.join(short), *(text for text in new if len(text) > _SHORT_TEXT)]
    try:
        for text in new:
            if masker.text(text, text.encode()) != text or MASK in text:
                return False
    except UnicodeEncodeError:
        return False
    return True
