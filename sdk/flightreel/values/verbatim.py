"""A short cut for values that were just parsed from the wire, which no cache can have seen."""

from typing import Any

from flightreel import values
from flightreel.values import masking, secret_memory
from flightreel.values.keys import are_ordinary_keys

_MAX_TEXT = 2**16
_MAX_LEVELS = 32
_MAX_WIDTH = 2**12
_MAX_APART = 24
_EXACT = 2**53


def is_verbatim(value: Any) -> bool:
    """True if `value` is small, plain JSON that encoding would not change."""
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
                if values.names_a_secret(item):
                    return False
                keys += item
                below += item.values()
            elif kind is list:
                if values.names_a_secret(item):
                    return False
                below += item
            elif not (item is None or (kind in (bool, int, float) and -_EXACT < item < _EXACT)) or (
                kind is int and memory and memory.has_number(item)
            ):
                return False
        if not below:
            return are_ordinary_keys(keys) and _hides_nothing(texts)
        if len(level := below) > _MAX_WIDTH:
            break
    return False


def _hides_nothing(texts: list[str]) -> bool:
    masker = masking.active
    masker.notice_environment()
    if masker.reads_all_text or sum(map(len, texts)) > _MAX_TEXT:
        return False
    memory = secret_memory.current()
    if memory and (memory.unsettled or (memory.version and any(memory.mask(text) != text for text in texts))):
        return False
    new = [text for text in set(texts) - masker.harmless if hash(text) not in masker.harmless_hashes]
    try:
        # Apart, they are remembered. Of many, one search is quicker.
        for text in new if len(new) <= _MAX_APART else ["\n".join(texts)]:
            if values.MASK in text or masker.text(text, text.encode()) != text:
                return False
    except UnicodeEncodeError:
        return False
    return True
