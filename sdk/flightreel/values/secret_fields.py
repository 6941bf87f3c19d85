"""Masks a member of a dict or a list that its name, or a neighbour, gives away."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from flightreel.core.spanformat import Json
from flightreel.values import logprobs
from flightreel.values.markers import LOSSY, MASKED, TYPE, VALUE, tag_of
from flightreel.values.secret_memory import remember
from flightreel.values.secret_names import TYPED_SECRET, Secrecy, fits, is_recovery_phrase, secrecy
from flightreel.values.secret_phrases import in_commands, is_card_number

_VALUES = ("value", "Value", "text", "input", "keys")
_ROWS = ("rows", "data", "values")
TELLING = frozenset({*_VALUES, *_ROWS, *logprobs.FIELDS, "code", "number"})
"""Only a dict with one of these keys has a member that another gives away."""

_NAMERS = ("name", "key", "Name", "Key")
_TARGETS = frozenset(
    {
        "selector",
        "element",
        "label",
        "field",
        "field_name",
        "locator",
        "target",
        "placeholder",
        "xpath",
        "css",
    }
    | {"element_id", "input_type", "autocomplete"}
)
_COLUMNS = ("columns", "headers", "header", "fields")
_OAUTH = frozenset({"grant_type", "redirect_uri", "code_verifier", "client_id"})
_CARD = frozenset({"cvc", "cvv", "exp_month", "expiry"})
_SELECTOR = re.compile(r"#|input\b|//")
_NEIGHBOURS = frozenset({*_NAMERS, *_TARGETS, *_COLUMNS, *_OAUTH, *_CARD, "state"})
_TYPED_SECRET = re.compile(TYPED_SECRET, re.IGNORECASE)
_ASSIGNED_ID = re.compile(
    r"(?i:(?:^|_)(?:id|order|tracking|invoice|imei|serial|sku|ref(?:erence)?)(?:_?n\w+|s)?$)|Id$"
)
_OPERATORS = frozenset({"$eq", "$ne", "$in", "$nin", "$all", "$each", "$not", "$literal"})
"""MongoDB's and Chroma's, which stand between a field's name and its value."""
_LONGEST_NAME = 60
_MOST_ARGUMENTS = 64


def given_away(fields: Mapping[Any, Any], chosen: tuple[str, ...]) -> list[tuple[str, Secrecy | list[Any]]]:
    """The keys whose neighbours say that they hold a secret. Rows come with their columns' names."""
    kind = fields.get("type")
    is_password = type(kind) is str and kind == "password"
    found: list[tuple[str, Secrecy | list[Any]]] = [
        (name, Secrecy.SPELLED)
        for name in logprobs.FIELDS
        if (tokens := fields.get(name)) is not None
        and (tokens if type(tokens) is list else type(tokens) not in (bool, int))
    ]
    if not is_password and _NEIGHBOURS.isdisjoint(fields):
        return found
    targets = [text for key in _TARGETS.intersection(fields) if type(text := fields[key]) is str]
    if "action" in fields and type(name := fields.get("name")) is str:
        targets.append(name)
    if is_password or any(len(text) < 200 and _TYPED_SECRET.search(text) for text in targets):
        # A form's field has a short label. A document that is labelled `password` has prose.
        typed = [key for key in _VALUES if type(fields.get(key)) is str]
        found += [(key, Secrecy.CERTAIN) for key in typed if fields[key].count(" ") < 4]
    elif "value" in fields or "Value" in fields:
        for name in (*map(fields.get, _NAMERS), *targets):
            if type(name) is str and len(name) < _LONGEST_NAME and (level := secrecy(name, chosen)):
                found.append(("value" if "value" in fields else "Value", level))
    if "code" in fields and ("state" in fields or not _OAUTH.isdisjoint(fields)):
        found.append(("code", Secrecy.GENERATED if _OAUTH.isdisjoint(fields) else Secrecy.LIKELY))
    number = None if _CARD.isdisjoint(fields) else fields.get("number")
    if type(number) is int and 0 < number < 10**16 and is_card_number(str(number)):
        found.append(("number", Secrecy.CERTAIN))
    for key in _COLUMNS:
        if names := secret_columns(fields.get(key), chosen):
            found += [(rows, names) for rows in _ROWS if rows in fields]
    return found


def secret_columns(columns: Any, chosen: tuple[str, ...]) -> list[Any]:
    """The secrecy of each column, or nothing if none is secret."""
    if type(columns) not in (list, tuple) or len(columns) > 2000:
        return []
    names = [column.get("name") if type(column) is dict else column for column in columns]
    levels = [
        secrecy(name, chosen) if type(name) is str and len(name) < _LONGEST_NAME else None for name in names
    ]
    return levels if any(levels) else []


def mask_rows(rows: Json, levels: Sequence[Secrecy | None]) -> Json:
    if tag_of(rows) == "tuple":
        return {**rows, VALUE: mask_rows(rows[VALUE], levels)}
    return [_mask_row(row, levels) for row in rows] if isinstance(rows, list) else rows


def _mask_row(row: Json, levels: Sequence[Secrecy | None]) -> Json:
    if tag_of(row) == "tuple":
        return {**row, VALUE: _mask_row(row[VALUE], levels)}
    if not isinstance(row, list) or len(row) != len(levels):
        return row
    return [
        mask_field(cell, level, opens=False) if level else cell
        for cell, level in zip(row, levels, strict=True)
    ]


def header_of(items: Sequence[Any], chosen: tuple[str, ...]) -> list[Any]:
    """Of a sheet whose first row names its columns. A list of pairs, such as headers, is none."""
    first = items[0]
    if len(items) < 2 or not 1 < len(first) <= _MOST_ARGUMENTS or set(map(type, first)) != {str}:
        return []
    levels = secret_columns(first, chosen)
    return [] if len(levels) == 2 and levels[0] else levels


def named_items(items: Sequence[Any], chosen: tuple[str, ...]) -> Iterator[tuple[int, str, Secrecy]]:
    """The places that the items before give away: in a header's pair, or in a command's arguments."""
    has_options = False
    for at, item in enumerate(items[: min(len(items) - 1, _MOST_ARGUMENTS)], 1):
        if type(item) in (str, bytes) and len(item) < _LONGEST_NAME:
            name = item if type(item) is str else item.decode("latin-1")
            has_options = has_options or name.startswith("-")
            is_option = name.startswith("--") and type(items[at]) is str and items[at][:1] != "-"
            if at == len(items) - 1 <= 2 and _SELECTOR.match(name) and _TYPED_SECRET.search(name):
                if type(items[at]) is str and not _SELECTOR.match(items[at]):
                    yield at, "", Secrecy.CERTAIN
            elif (is_option or len(items) == 2) and (level := secrecy(name, chosen)):
                # `("password", "email")` is two names.
                yield at, name, Secrecy.LIKELY if level is Secrecy.CERTAIN and not is_option else level
    if has_options or (type(items[-1]) is str and items[-1].startswith("-p")):
        words = [item[:500] if type(item) is str else "" for item in items[:_MOST_ARGUMENTS]]
        line = "\0".join(word.replace("\0", "") for word in words)
        for begin, end in in_commands(line.replace("\0", " ")):
            remember(line[begin:end])
            yield line.count("\0", 0, begin), "", Secrecy.CERTAIN


def is_assigned_id(name: str) -> bool:
    """One in ten of such numbers would pass for a payment card's."""
    return bool(_ASSIGNED_ID.search(name)) and "card" not in name.lower()


def mask_field(json: Json, level: Secrecy, *, opens: bool) -> Json:
    tag = tag_of(json)
    if json is None or json == "" or tag in LOSSY:
        return json
    if level is Secrecy.CHOSEN:
        return _masked(json)
    if isinstance(json, list):
        is_words = level is Secrecy.LIKELY and set(map(type, json)) == {str}
        if is_words and is_recovery_phrase(" ".join(json)):
            return _masked(" ".join(json))
        return [mask_field(item, level, opens=opens) for item in json]
    if isinstance(json, dict):
        if tag in ("bytes", "bytearray", "str", "int", "uuid") and level is Secrecy.CERTAIN:
            return _masked(json)
        if tag and VALUE in json:
            return {**json, VALUE: mask_field(json[VALUE], level, opens=opens)}
        if json and _OPERATORS.issuperset(json):
            return {key: mask_field(item, level, opens=opens) for key, item in json.items()}
        if not opens:
            return json
        # What `secrets` holds may be ordinary, and a tool's schema for `password` is.
        return {
            key: item if key.startswith("$") else mask_field(item, Secrecy.LIKELY, opens=True)
            for key, item in json.items()
        }
    if isinstance(json, bool | float) or (level is Secrecy.LIKELY and isinstance(json, int)):
        return json
    return _masked(json) if fits(level, str(json)) else json


def _masked(secret: Json) -> Json:
    remember(secret)
    if isinstance(secret, str) and secret[:7].lower().startswith(("bearer ", "basic ", "token ")):
        remember(secret.partition(" ")[2])
    return {TYPE: MASKED}
