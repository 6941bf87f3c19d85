"""A protobuf message as its JSON, so that it is masked and edited by its fields' names."""

from collections.abc import Callable
from typing import Any


def shown(message: Any) -> Any:
    """A message of another kind is recorded as the value that it is."""
    inner = _protobuf(message)
    if inner is None:
        return message
    from google.protobuf import json_format, unknown_fields

    try:
        if not len(unknown_fields.UnknownFieldSet(inner)):
            return json_format.MessageToDict(inner, preserving_proto_field_name=True)
    except (TypeError, ValueError, json_format.Error):
        pass  # it holds an `Any` of a type that is not loaded
    return inner.SerializeToString()


def like(example: Any, value: Any) -> Any:
    """The message that `shown` gave `value` for, of the example's type. Raises ValueError if none."""
    if _protobuf(example) is None:
        return value
    from google.protobuf import json_format

    message = type(example)()
    try:
        if isinstance(value, bytes):
            _protobuf(message).ParseFromString(value)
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
