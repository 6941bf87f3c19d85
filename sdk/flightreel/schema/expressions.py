"""JMESPath expressions that people write: a breakpoint's condition, a batch's check and field."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import takewhile
from types import NoneType
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError
from jmespath.functions import Functions
from jmespath.parser import ParsedResult
from jmespath.visitor import TreeInterpreter

from flightreel.core.spanformat import Json
from flightreel.values import untagged
from flightreel.values.markers import VALUE, tag_of

Node = Any

_UNFIT = (ValueError, TypeError, OverflowError)
_CONNECTIVES = ("and_expression", "or_expression", "not_expression")
_QUOTING = "Text goes in single quotes and numbers in backticks: amount > `100` && city == 'Oslo'."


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
        raise BadExpression(f"is not JMESPath ({cause}). {_QUOTING}") from None
    return parsed


def first_names(expression: str) -> set[str]:
    """The keys of the document itself that the expression reads."""
    return {path[0] for path in _paths(parse(expression).parsed)}


def document(json: Json) -> Any:
    """Tagged JSON as an expression reads it: without tags, and with every number a number."""
    return untagged(_with_numbers(json))


def evaluate(expression: str, document: Any) -> Any:
    """None where the expression does not apply, such as `length()` of a number."""
    try:
        return jmespath.search(expression, document)
    except _UNFIT:
        return None


def holds(expression: str, document: Any) -> bool:
    return _is_true(evaluate(expression, document))


def decides(expression: str, document: Any, *, needs_fields: bool = True) -> bool | None:
    """None if it cannot tell: it compares values of different types, or a field that is not there."""
    return _decides(parse(expression).parsed, document, needs_fields)


def mistake(expression: str, documents: Sequence[Any]) -> str | None:
    """Why the expression can say nothing about documents like these, as the end of a sentence."""
    root = parse(expression).parsed
    known = {key for each in documents for key in _keys(each)}
    for name in (node["value"] for node in _walk(root) if node["type"] == "field"):
        if name not in known and re.search(rf'[=<>,]\s*"{re.escape(name)}"', expression):
            return f'reads "{name}" as the name of a field. {_QUOTING}'
    if not documents:
        return None
    unknown = [
        (node["value"],) for node in _walk(root) if node["type"] == "field" and node["value"] not in known
    ]
    absent = [path for path in _paths(root) if not any(_has(each, path) for each in documents)]
    if lacking := absent or unknown:
        offered = sorted({key for each in documents if isinstance(each, dict) for key in each})
        return (
            f"reads {'.'.join(lacking[0])}, which no recent input has. "
            f"Their fields are: {', '.join(offered[:30]) or 'none'}. {_QUOTING}"
        )
    for test in _tests(root):
        if all(_decides(test, each, needs_fields=True) is None for each in documents):
            return f"compares values of different types in every recent input. {_QUOTING}"
    return None


def _is_true(result: Any) -> bool:
    return bool(result) or type(result) in (int, float)  # JMESPath counts zero as true


def _decides(node: Node, document: Any, needs_fields: bool) -> bool | None:
    kind = node["type"]
    if kind in _CONNECTIVES:
        results = [_decides(child, document, needs_fields) for child in node["children"]]
        if kind == "not_expression":
            return None if results[0] is None else not results[0]
        decisive = kind == "or_expression"
        return decisive if decisive in results else None if None in results else not decisive
    visit = TreeInterpreter().visit
    try:
        if kind == "comparator" and not any(side.get("value", "") is None for side in node["children"]):
            types = {_type_of(visit(side, document)) for side in node["children"]}
            if len(types - {NoneType}) > 1:
                return None
            if needs_fields and NoneType in types and not all(_has(document, path) for path in _paths(node)):
                return None
        return _is_true(visit(node, document))
    except _UNFIT:
        return None


def _type_of(value: Any) -> type:
    return float if type(value) is int else type(value)


def _tests(node: Node) -> Iterator[Node]:
    if node["type"] in _CONNECTIVES:
        for child in node["children"]:
            yield from _tests(child)
    else:
        yield node


def _has(document: Any, path: tuple[str, ...]) -> bool:
    """A null on the way counts: the field is known, and empty this time."""
    for key in path:
        if document is None:
            return True
        if not isinstance(document, dict) or key not in document:
            return False
        document = document[key]
    return True


def _keys(document: Any) -> Iterator[str]:
    if isinstance(document, dict):
        yield from document
        document = list(document.values())
    for item in document if isinstance(document, list) else ():
        yield from _keys(item)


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


def _paths(node: Node) -> Iterator[tuple[str, ...]]:
    """The keys that it follows from the document itself."""
    kind, children = node["type"], node["children"]
    if kind == "field":
        yield (node["value"],)
    elif kind == "subexpression" and children[0]["type"] == "field":
        yield tuple(child["value"] for child in takewhile(lambda child: child["type"] == "field", children))
    elif kind not in ("expref", "slice"):
        # After the first operand of these, names are looked up in that operand's result.
        chained = kind in ("subexpression", "index_expression", "pipe") or kind.endswith("projection")
        for child in children[:1] if chained else children:
            yield from _paths(child)
