"""A short cut for values that were just parsed from the wire, which no cache can have seen."""

from typing import Any

from flightreel import values
from flightreel.values import masking

_MAX_TEXT = 2**16
_MAX_LEVELS = 32
_MAX_WIDTH = 2**12
_EXACT = 2**53


def is_verbatim(value: Any) -> bool:
    """True if `value` is small, plain JSON that encoding would not change. One search covers all its text."""
    texts: list[str] = []
    level = [value]
    for _ in range(_MAX_LEVELS):
        below: list[Any] = []
        for item in level:
            kind = type(item)
            if kind is str:
                texts.append(item)
            elif kind is dict:
                if not all(map(values.is_ordinary_key, item)) or values.names_a_secret(item):
                    return False
                below += item.values()
            elif kind is list:
                if values.names_a_secret(item):
                    return False
                below += item
            elif not (item is None or (kind in (bool, int, float) and -_EXACT < item < _EXACT)):
                return False
        if not below:
            return _hides_nothing(texts)
        if len(level := below) > _MAX_WIDTH:
            break
    return False


def _hides_nothing(texts: list[str]) -> bool:
    masker = masking.active
    if masker.reads_all_text or sum(map(len, texts)) > _MAX_TEXT:
        return False
    text = "\n".join(texts)
    try:
        return values.MASK not in text and masker.text(text, text.encode()) == text
    except UnicodeEncodeError:
        return False
