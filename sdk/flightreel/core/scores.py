"""What a score may be. The SDK and the collector check it alike."""

import math
from typing import TypeAlias

Value: TypeAlias = bool | float | str

LONGEST_NAME = 100
LONGEST_LABEL = 200
LONGEST_COMMENT = 10_000
MOST = 100
"""For one run."""

_LARGEST = 1e15


def checked_name(name: object) -> str:
    text = name.strip() if isinstance(name, str) else ""
    # Those characters have a meaning in the filter `score=helpful<0.5`.
    if not 0 < len(text) <= LONGEST_NAME or not text.isprintable() or set(text) & set("<>=!|"):
        raise ValueError(f"A score's name is 1 to {LONGEST_NAME} characters of text, without < > = ! or |")
    return text


def checked_value(value: object) -> Value:
    if isinstance(value, bool):
        return value
    if isinstance(value, int | float):
        if abs(value) > _LARGEST or math.isnan(value):
            raise ValueError(f"A score's number lies between {-_LARGEST:g} and {_LARGEST:g}")
        return float(value)
    if isinstance(value, str) and 0 < len(value.strip()) <= LONGEST_LABEL:
        return value.strip()
    raise ValueError(f"A score is a number, true, false, or a label of 1 to {LONGEST_LABEL} characters")


def parsed(text: str) -> Value:
    """A value as a person types it."""
    text = text.strip()
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    try:
        return float(text) if math.isfinite(float(text)) else text
    except ValueError:
        return text


def written(value: Value) -> str:
    """The reverse of `parsed`."""
    if isinstance(value, bool):
        return str(value).lower()
    return value if isinstance(value, str) else f"{value:.6g}"
