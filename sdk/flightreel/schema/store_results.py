"""What a call to a cache, a document store, a vector store or a gRPC service asked and got, as a table."""

from typing import Any, NamedTuple

import orjson

from flightreel import values
from flightreel.core.spanformat import Json

FAMILIES = ("redis", "mongo", "vectorstore", "chroma", "qdrant", "grpc")
_TEXT_KEYS = ("page_content", "text", "document", "content")
_CHROMA_COLUMNS = {"distances": "distance", "ids": "id", "documents": "text", "metadatas": "metadata"}
_LONGEST_VECTOR = 8

Row = dict[str, Any]


class Described(NamedTuple):
    statement: str
    parameters: str
    rows: list[Row]
    noun: str
    """What one row is."""


def describe(name: str, request: Json, output: Json) -> Described:
    family, _, verb = name.partition(" ")
    asked, got = _without_vectors(values.untagged(request)), values.untagged(output)
    result = got.get("rows", got.get("result"))
    if family == "redis":
        return _redis(asked, result, has_result="rows" in got or "result" in got)
    if family == "vectorstore":
        found = _documents(result, got.get("scores"))
    else:
        found = _chroma(result) if family == "chroma" else _points(result) if family == "qdrant" else None
    question = asked.get("query", asked.get("query_texts"))
    question = (
        "\n".join(map(str, question)) if isinstance(question, list) and family == "chroma" else question
    )
    if found is not None and isinstance(question, str) and not question.startswith("[vector"):
        statement, left_out = question, ("query", "query_texts")
    else:
        place = asked.get("collection", asked.get("collection_name"))
        statement, left_out = f"{place}.{verb}" if place else verb, ("collection", "collection_name")
    others = {key: value for key, value in asked.items() if key not in (*left_out, "method")}
    noun = "document" if found is not None or (family == "mongo" and "rows" in got) else "result"
    return Described(
        statement, _json(others) if others else "", _plain(result) if found is None else found, noun
    )


def _redis(asked: Row, result: Any, *, has_result: bool) -> Described:
    def line(words: list[Any]) -> str:
        return " ".join(
            word if isinstance(word, str) and word.split() == [word] else _json(word) for word in words
        )

    if isinstance(asked.get("commands"), list):
        lines = [line(each) if isinstance(each, list) else _json(each) for each in asked["commands"]]
        replies = result if isinstance(result, list) else []
        rows = [{"command": sent, "reply": reply} for sent, reply in zip(lines, replies, strict=False)]
        return Described("\n".join(lines), "", rows, "result")
    arguments = asked.get("arguments")
    statement = line(
        [*str(asked.get("command")).split(), *(arguments if isinstance(arguments, list) else ())]
    )
    if isinstance(result, dict):
        rows = [{"field": field, "value": value} for field, value in result.items()]
    else:
        rows = [{"value": each} for each in (result if isinstance(result, list) else [result] * has_result)]
    return Described(statement, "", rows, "value")


def _documents(result: Any, scores: Any) -> list[Row] | None:
    if not isinstance(result, list):
        return None
    if isinstance(scores, list):
        result = [list(pair) for pair in zip(result, scores, strict=False)]
    pairs: list[Any] = [each if isinstance(each, list) and len(each) > 1 else [each, None] for each in result]
    if not all(isinstance(pair[0], dict) for pair in pairs):
        return None
    return _filled(
        [
            {
                "score": score,
                "id": found.get("id"),
                "text": found.get("page_content"),
                "metadata": found.get("metadata"),
            }
            for found, score, *_ in pairs
        ]
    )


def _chroma(result: Any) -> list[Row] | None:
    """It gives columns, and for a query, a list of them for each question."""
    if not (isinstance(result, dict) and isinstance(result.get("ids"), list)):
        return None
    nested = all(isinstance(each, list) for each in result["ids"])
    columns = {
        shown: [cell for each in held if isinstance(each, list) for cell in each] if nested else held
        for name, shown in _CHROMA_COLUMNS.items()
        if isinstance(held := result.get(name), list)
    }
    return _filled([dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=False)])


def _points(result: Any) -> list[Row] | None:
    if isinstance(result, list) and len(result) == 2 and isinstance(result[0], list):
        result = result[0]  # of a scroll, without its next offset
    points = result.get("points") if isinstance(result, dict) else result
    if not (isinstance(points, list) and all(isinstance(each, dict) and "id" in each for each in points)):
        return None
    rows = []
    for point in points:
        payload = dict(point["payload"]) if isinstance(point.get("payload"), dict) else {}
        text = payload.pop(next((key for key in _TEXT_KEYS if key in payload), ""), None)
        rows.append({"score": point.get("score"), "id": point["id"], "text": text, "payload": payload})
    return _filled(rows)


def _filled(rows: list[Row]) -> list[Row]:
    """Without the columns that are empty throughout, and with short scores."""
    used = {name for row in rows for name, cell in row.items() if cell not in (None, {})}
    return [
        {
            name: f"{cell:.4g}" if isinstance(cell, float) else cell
            for name, cell in row.items()
            if name in used
        }
        for row in rows
    ]


def _plain(result: Any) -> list[Row]:
    listed = result if isinstance(result, list) else [] if result is None else [result]
    return [_without_vectors(each) if isinstance(each, dict) else {"value": each} for each in listed]


def _without_vectors(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_vectors(item) for key, item in value.items()}
    if not isinstance(value, list):
        return value
    if len(value) > _LONGEST_VECTOR and all(isinstance(each, float) for each in value):
        return f"[vector of {len(value)}]"
    return list(map(_without_vectors, value))


def _json(value: Any) -> str:
    return orjson.dumps(value).decode()
