"""Eino's input: JSON inside a string, with Go type tags wherever the schema says `interface`."""

import math
from typing import Any

from pydantic_core import from_json

from flightreel.core.spanformat import Json
from flightreel_collector.errors import Invalid

_TYPE, _VALUE = "_eino_go_type", "_value"

_INTEGERS = {
    f"{sign}int{bits}": range(2**size) if sign else range(-(2 ** (size - 1)), 2 ** (size - 1))
    for sign in ("", "u")
    for bits, size in (("", 64), ("8", 8), ("16", 16), ("32", 32), ("64", 64))
}
TYPES = {
    "string": "string",
    "bool": "boolean",
    **dict.fromkeys([*_INTEGERS, "float32", "float64"], "number"),
    "schema.Message": "object",
    "[]*schema.Message": "array",
    "map[string]interface {}": "object",
    "[]interface {}": "array",
}
"""The schema type of each Go type that a tag may name. A leading `*` makes no difference."""
_PYTHON_TYPES = {"string": str, "boolean": bool, "object": dict, "array": list}


def read_input(given: Any) -> Json:
    if isinstance(given, str):
        try:
            given = from_json(given, allow_inf_nan=False) if given.strip() else None
        except ValueError as error:
            raise Invalid(f"The input is not JSON: {error}.") from None
    return _untagged(given, "input")


def _untagged(value: Any, path: str) -> Json:
    if isinstance(value, list):
        return [_untagged(item, f"{path}[{index}]") for index, item in enumerate(value)]
    if not isinstance(value, dict):
        return value
    if _TYPE not in value:
        return {key: _untagged(item, f"{path}.{key}") for key, item in value.items()}
    name = str(value[_TYPE]).removeprefix("*")
    if name not in TYPES:
        raise Invalid(f"{path} has the type {value[_TYPE]!r}, which input_types does not list.")
    if _VALUE not in value:
        raise Invalid(f"{path} has {_TYPE} but no {_VALUE}.")
    inner = value[_VALUE]
    if inner is None and name != value[_TYPE]:
        return None
    if TYPES[name] == "number":
        if (number := _number(inner, name)) is not None:
            return number
    elif isinstance(inner, _PYTHON_TYPES[TYPES[name]]):
        return _untagged(inner, path)
    raise Invalid(f"{path} does not fit its type, {name}.")


def _number(value: Any, name: str) -> int | float | None:
    """Eino's own guide writes numbers in quotes."""
    try:
        number = from_json(value) if isinstance(value, str) else value
        if type(number) not in (int, float) or not math.isfinite(number):
            return None
    except (ValueError, OverflowError):
        return None
    if name not in _INTEGERS:
        return float(number)
    return int(number) if number == int(number) and int(number) in _INTEGERS[name] else None
