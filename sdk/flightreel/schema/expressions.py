"""JMESPath expressions that people write: a breakpoint's condition, a batch's check and field."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError
from jmespath.functions import Functions
from jmespath.parser import ParsedResult

from flightreel.core.spanformat import Json
from flightreel.values import untagged
from flightreel.values.markers import VALUE, tag_of

Node = Any

_UNFIT = (ValueError, TypeError, OverflowError)


class BadExpression(ValueError):
    """Its text continues a sentence that begins with the expression's role."""


def parse(expression: str) -> ParsedResult:
    try:
        parsed = jmespath.compile(expression)
        for node in _walk(parsed.parsed):
            if node["type"] == "function_expression" and node["value"] not in Functions.FUNCTION_TABLE:
                raise BadExpression(f"calls {node['value']}(), which JMESPath does not have.")
    except (JMESPathError, RecursionError) as error:
        cause = str(error).splitlines()[0].removesuffix(", for expression:").rstrip(":")
        raise BadExpression(
            f"is not JMESPath ({cause}). Text goes in single quotes and numbers in backticks: "
            "amount > `100` && city == 'Oslo'."
        ) from None
    return parsed


def first_names(expression: str) -> set[str]:
    """The keys of the document itself that the expression reads."""
    return set(_first_names(parse(expression).parsed))


def document(json: Json) -> Any:
    """Tagged JSON as an expression reads it: without tags, and with every number a number."""
    return untagged(_with_numbers(json))


def evaluate(expression: str, document: Any) -> Any:
    """None where the expression does not apply, such as `length()` of a number."""
    try:
        return jmespath.search(expression, document)
    except _UNFIT:
        return None


def holds(expression: str, document: Any, *, if_unfit: bool = False) -> bool:
    try:
        result = jmespath.search(expression, document)
    except _UNFIT:
        return if_unfit
    return bool(result) or type(result) in (int, float)  # JMESPath counts zero as true


def _with_numbers(json: Json) -> Json:
    if isinstance(json, list):
        return [_with_numbers(item) for item in json]
    if not isinstance(json, dict):
        return json
    if (tag := tag_of(json)) in ("decimal", "int"):
        with suppress(ValueError, TypeError, KeyError):
            return (int if tag == "int" else float)(json[VALUE])
    return {key: _with_numbers(item) for key, item in json.items()}


def _walk(node: Node) -> Iterator[Node]:
    yield node
    for child in node["children"]:
        if isinstance(child, dict):
            yield from _walk(child)


def _first_names(node: Node) -> Iterator[str]:
    kind = node["type"]
    if kind == "field":
        yield node["value"]
    # After the first operand of these, names are looked up in that operand's result.
    chained = kind in ("subexpression", "index_expression", "pipe") or kind.endswith("projection")
    if kind not in ("expref", "slice"):
        for child in node["children"][:1] if chained else node["children"]:
            yield from _first_names(child)
