"""A refusal of what a person typed, placed at the field that caused it."""

import json
from contextlib import suppress
from typing import NoReturn

from pydantic import BaseModel, ValidationError

from flightreel.core.spanformat import Json
from flightreel.schema.replays import InvalidInput
from flightreel.values import paths
from flightreel.values.markers import VALUE, InvalidValue, tag_of
from flightreel_collector.errors import Invalid


class Place(BaseModel):
    """What editor.js needs to show a refusal in its field."""

    field: str
    message: str
    index: int = 0
    """Among the fields of that name."""
    at: list[str | int] = []
    line: int | None = None
    column: int | None = None


class FieldProblem(Invalid):
    def __init__(self, text: str, place: Place) -> None:
        super().__init__(text)
        self.place = place


def read_json(text: str, label: str, field: str, index: int = 0) -> Json:
    def refuse(constant: str) -> NoReturn:
        raise json.JSONDecodeError(f"{constant} is not allowed", text, text.find(constant))

    text = text.removeprefix("\ufeff")
    try:
        return json.loads(text, parse_constant=refuse)
    except json.JSONDecodeError as error:
        reason = error.msg.removesuffix(" at").removesuffix(" starting")
        place = Place(field=field, index=index, message=reason, line=error.lineno, column=error.colno)
        where = f"line {error.lineno}, column {error.colno}"
        raise FieldProblem(f"{label} is not JSON. {reason} at {where}.", place) from None
    except (ValueError, RecursionError):
        raise Invalid(f"{label} is nested too deeply, or holds a number of thousands of digits.") from None


def invalid_field(error: ValidationError) -> FieldProblem:
    """For a request whose fields are named as the form's are."""
    fault = error.errors()[0]
    field, reason = str(next(iter(fault["loc"]), "")), fault["msg"].removeprefix("Value error, ")
    label = field.replace("_", " ").capitalize() or "The request"
    return FieldProblem(f"{label}: {reason}.", Place(field=field, message=reason))


def unfit_value(text: str, unfit: InvalidInput, value: Json, field: str, index: int = 0) -> FieldProblem:
    """The place is the deepest value on the path that the runner named."""
    place = Place(field=field, index=index, message=text)
    if unfit.path:
        with suppress(InvalidValue):
            place.at, whole = _keys(value, paths.split(unfit.path))
            place.message = unfit.reason if whole else f"{unfit.path}: {unfit.reason}"
    return FieldProblem(text, place)


def _keys(value: Json, parts: paths.Parts) -> tuple[list[str | int], bool]:
    """The keys that lead as far as the path can be followed, and whether that is all the way."""
    keys: list[str | int] = []
    for part in parts:
        if tag_of(value) and VALUE in value:
            keys.append(VALUE)
            value = value[VALUE]
        members = range(len(value)) if isinstance(value, list) else value if isinstance(value, dict) else ()
        if part not in members:
            return keys, False
        keys.append(part)
        value = value[part]
    return keys, True
