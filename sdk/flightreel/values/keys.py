"""Tells keys that can be written as they are from those that need a tag, or that name a secret."""

from typing import Any

from flightreel.values import masking, secret_fields
from flightreel.values.markers import TYPE
from flightreel.values.secret_fields import TELLING
from flightreel.values.secret_names import secrecy

NAMES = (str, bytes)
ROWS = (list, tuple)
_CACHE_SIZE = 10_000

ordinary_keys: set[str] = set()
"""Those that `is_ordinary_key` has passed."""


def is_ordinary_key(key: object) -> bool:
    """Whether `{key: value}` encodes as `{key: encode(value)}`: the key needs no tag and hides nothing."""
    if type(key) is not str:
        return False
    if key in ordinary_keys:
        return True
    masker = masking.active
    if masker.field_hooks or not is_plain_key(key) or secrecy(key, masker.names):
        return False
    if len(ordinary_keys) > _CACHE_SIZE:
        ordinary_keys.clear()
    if len(key) < 200:
        ordinary_keys.add(key)
    return True


def names_a_secret(container: Any) -> bool:
    """Whether one member of a dict or list says that another is a secret, so that they encode together."""
    chosen = masking.active.names
    if type(container) is dict:
        return not TELLING.isdisjoint(container) and bool(secret_fields.given_away(container, chosen))
    if container and type(container[0]) in ROWS:
        return bool(secret_fields.header_of(container, chosen))
    return (
        bool(container) and type(container[0]) in NAMES and any(secret_fields.named_items(container, chosen))
    )


def is_plain_key(key: str) -> bool:
    try:
        return key != TYPE and masking.active.text(key, key.encode(), hooks=False) == key
    except UnicodeEncodeError:
        return False
