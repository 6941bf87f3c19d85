"""A protobuf message as its JSON, so that it is masked and edited by its fields' names."""

import copy
from collections.abc import Callable
from typing import Any

_UNKNOWN = "unknown fields"
"""The bytes of those that a newer server has added. No field can have this name."""


def shown(message: Any) -> Any:
    """A message of another kind is recorded as the value that it is."""
    inner = _protobuf(message)
    if inner is None:
        return message
    from google.protobuf import json_format, unknown_fields

    try:
        fields = json_format.MessageToDict(inner, preserving_proto_field_name=True)
        return fields | {_UNKNOWN: _unknown(inner)} if len(unknown_fields.UnknownFieldSet(inner)) else fields
    except (TypeError, ValueError, json_format.Error):
        return inner.SerializeToString()  # it holds an `Any` of a type that is not loaded


def _unknown(message: Any) -> Any:
    rest = copy.deepcopy(message)
    for field, _ in rest.ListFields():
        rest.ClearExtension(field) if field.is_extension else rest.ClearField(field.name)
    return rest.SerializePartialToString()


def like(example: Any, value: Any) -> Any:
    """The message that `shown` gave `value` for, of the example's type. Raises ValueError if none."""
    if _protobuf(example) is None:
        return value
    from google.protobuf import json_format

    message = type(example)()
    try:
        if isinstance(value, bytes):
            _protobuf(message).ParseFromString(value)
        elif isinstance(value, dict) and _UNKNOWN in value:
            known = dict(value)
            _protobuf(message).MergeFromString(known.pop(_UNKNOWN))
            json_format.ParseDict(known, _protobuf(message))
        else:
            json_format.ParseDict(value, _protobuf(message))
    except (json_format.Error, TypeError) as error:
        raise ValueError(str(error)) from None
    return message


def example_from(deserializer: Callable[[bytes], Any] | None) -> Any:
    """No bytes at all are a valid protobuf message of any type."""
    try:
        return deserializer(b"") if deserializer else None
    except Exception:
        return None


def _protobuf(message: Any) -> Any:
    """Google's cloud clients wrap theirs."""
    inner = getattr(message, "__dict__", {}).get("_pb", message)
    return inner if hasattr(type(inner), "DESCRIPTOR") and hasattr(inner, "SerializeToString") else None
