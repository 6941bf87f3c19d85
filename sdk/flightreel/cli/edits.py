"""Values that the user types or saves: --input, --set and --stub."""

import json
import re
from collections.abc import Iterable
from typing import BinaryIO

from flightreel.cli import Refusal
from flightreel.core.spanformat import Json
from flightreel.values import paths

# The first `=` outside a quoted key.
_ASSIGNMENT = re.compile(r'((?:[^="]|"(?:[^"\\]|\\.)*")*)=(.*)', re.DOTALL)


def parse_json(text: str | bytes, source: str) -> Json:
    def refuse(constant: str) -> None:
        raise ValueError(f"{constant} is not JSON")

    try:
        return json.loads(text, parse_constant=refuse)
    except (ValueError, RecursionError) as error:
        hint = " Text needs double quotes, as in 'city=\"Paris\"'." if isinstance(text, str) else ""
        raise Refusal(f"{source} is not JSON: {error}.{hint}") from error


def read_file(file: BinaryIO | None) -> Json:
    return parse_json(file.read(), file.name) if file else None


def assignment(text: str, option: str) -> tuple[str, Json]:
    parts = _ASSIGNMENT.fullmatch(text)
    if parts is None:
        raise Refusal(f"{option} takes NAME=JSON, not {text!r}.")
    return parts[1].strip(), parse_json(parts[2], f"The value of {option} {parts[1].strip()}")


def stubs(assignments: Iterable[str]) -> dict[str, Json]:
    return dict(assignment(text, "--stub") for text in assignments)


def apply(value: Json, assignments: Iterable[str], option: str = "--set") -> Json:
    for text in assignments:
        value = paths.set(value, *assignment(text, option))
    return value


def verdict_names(given: Iterable[str]) -> list[str]:
    """As people type them: `newly-failing, held`."""
    return [re.sub("[ -]", "_", name.strip().lower()) for each in given for name in each.split(",")]
