"""A stream of events, kept as the texts that it spells and the few layouts of its events.

Most events differ from the one before only in a piece of text. Joined, those pieces take little room,
and a secret that was sent in several of them is found. In a layout, `⟨2⟩` stands for the next piece
of the text with that number.
"""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import groupby
from typing import Any

import orjson

from flightreel import values
from flightreel.values import MASK, Encoded, logprobs
from flightreel.values.verbatim import is_verbatim
from flightreel.wire import aws_events, bodies
from flightreel.wire.skeleton import (
    BARE_TEXT,
    COUNTER,
    ESCAPES,
    HOLE,
    STRING,
    Skeleton,
    has_logprobs,
)

SERVER_SENT, LINES = "text/event-stream", "application/x-ndjson"
TYPES = (SERVER_SENT, LINES, "application/jsonl", "application/stream+json", aws_events.CONTENT_TYPE)

_ANY_TEXT = re.compile(rf'"(\w+)": ?"{STRING}')
_INDEX = re.compile(r'(?i)index": ?(\d+)')
_TYPE = re.compile(r'"type": ?"(response\.[\w.]+)"')
_NUMBERED = re.compile(r"⟨(\d+)⟩")
_NAME_BACKWARDS = re.compile(r'(?:" ?:"| ?:)(\w+)')
_ARGUMENTS = ("partial_json", "input")
"""The texts that a reply's readable form holds as objects."""
_SIZES = "$sizes"
_QUOTED_COUNTER = f'"{COUNTER}"'
_PADDING = "obfuscation"  # random, and only there to hide the length of a piece


def _text_of(body: bytes, content_type: str) -> str:
    """Raises ValueError if it is not text. A character that was cut in two is left out."""
    if content_type.startswith(aws_events.CONTENT_TYPE):
        return aws_events.to_text(body)
    try:
        return body.decode()
    except UnicodeDecodeError as error:
        if error.end < len(body):
            raise
        return body[: error.start].decode()


def skeleton_of(body: bytes, content_type: str) -> Skeleton:
    """Raises ValueError."""
    text = _text_of(body, content_type)
    return Skeleton(text, _separator(text, content_type))


def _separator(text: str, content_type: str) -> str:
    if not content_type.startswith((SERVER_SENT, aws_events.CONTENT_TYPE)):
        return "\n"
    return "\r\n\r\n" if "\r" in text and "\r\n\r\n" in text else "\n\n"


def parsed(events: Iterable[str]) -> Iterator[dict[str, Any]]:
    """The JSON of each event. Amazon names its own in a header, which becomes the only key."""
    for event in events:
        head, brace, data = event.partition("{")
        if not brace or (head.startswith(":") and "data:" not in head):
            continue
        try:
            found = orjson.loads(brace + data)
        except ValueError:
            lines = [line[5:] for line in event.splitlines() if line.startswith("data:")]
            found = json.loads("".join(lines) or event)
        named = re.search(r":(event|exception)-type (\w+)", head) if head.startswith(":") else None
        if named and named[2] != "chunk":
            found = {named[2] if named[1] == "event" else "error": found}
        yield found


def pack(stream: Skeleton, *, of_model: bool) -> dict[str, Any]:
    """Raises ValueError for a stream that cannot be kept this way."""
    if stream.has_logprobs:
        stream = Skeleton(_with_masked_tokens(stream), stream.between)
    elif not of_model:
        text = stream.between.join(map(_masked_by_context, stream.text.split(stream.between)))
        stream = Skeleton(text, stream.between, _varying(text))
    layouts, order, columns = _arranged(stream)
    texts = [{name: "".join(pieces)} for name, pieces in columns if name != _PADDING]
    harmless = stream.is_harmless or is_verbatim([texts, *_parts(layouts)])
    if not harmless:
        layouts = list(map(_masked_by_field, layouts))
    # A field that was masked by its name has lost its hole.
    used = {int(number) for number in _NUMBERED.findall("".join(layouts))}
    kept = [_text(*column) if number in used else {} for number, column in enumerate(columns)]
    if not harmless:
        kept = [text | {_SIZES: Encoded(text[_SIZES])} if text else text for text in kept]
    packed: dict[str, Any] = {"texts": kept, "layouts": layouts}
    if harmless:
        packed = {name: Encoded(part) for name, part in packed.items()}
    return packed | {"order": Encoded(runs(order)), "between": stream.between, **stream.notes}


def harmless_texts(stream: Skeleton) -> list[dict[str, str]] | None:
    """The texts that a model's stream spells, unless they or its events have something to mask."""
    if stream.has_logprobs:
        return None
    layouts, _, columns = _arranged(stream)
    texts, arguments = [], []
    for name, pieces in columns:
        texts.append({name: (text := "".join(pieces))})
        if name in _ARGUMENTS:  # parsed, one field may give away another
            with suppress(ValueError, RecursionError):
                arguments.append(json.loads(text))
    return texts if is_verbatim([texts, arguments, *_parts(layouts)]) else None


def _with_masked_tokens(stream: Skeleton) -> str:
    # One text may give away a secret that the tokens of another spell.
    values.encode([{name: "".join(pieces)} for name, pieces in _arranged(stream)[2]])
    events = stream.text.split(stream.between)
    data = list(map(_data, events))
    if data[-1] is None and has_logprobs(events[-1]):
        events[-1] = ""  # it was cut off, so its tokens cannot be read
    for at in logprobs.mask_events(data, values.mask_text):
        events[at] = _with_data(events[at], ESCAPES["plain"](data[at]))
    return stream.between.join(events)


def _arranged(stream: Skeleton) -> tuple[list[str], list[int], list[tuple[str, list[str]]]]:
    """The layouts, each event's number among them, and each text's name and pieces."""
    columns: dict[tuple[Any, ...], tuple[int, list[str]]] = {}
    layouts: dict[str, tuple[int, list[list[str]]]] = {}
    shown, order, at = list[str](), list[int](), 0
    for event, count in stream.runs:
        if (known := layouts.get(event)) is None:
            layout, fills = _layout(event, columns)
            known = layouts[event] = len(shown), fills
            shown.append(layout)
        number, fills = known
        order += [number] * count
        end = at + len(fills) * count
        for first, column in enumerate(fills, at):
            column += stream.pieces[first : end : len(fills)]
        at = end
    return shown, order, [(key[0], pieces) for key, (_, pieces) in columns.items()]


def unpack(packed: dict[str, Any]) -> list[str]:
    """The events, each with what separates it from the next."""
    style = packed.get("escape", "plain")
    columns = [iter(_pieces(text)) for text in packed["texts"]]

    def piece(hole: re.Match[str]) -> str:
        text = next(columns[int(hole[1])], "")
        return text if style == "none" else ESCAPES[style](text)[1:-1]

    events, number = [], packed.get("first", 0)
    for index in expanded(packed["order"]):
        layout = packed["layouts"][index]
        if COUNTER in layout:
            layout, number = layout.replace(COUNTER, str(number)), number + 1
        events.append(_NUMBERED.sub(piece, layout) + packed["between"])
    events[-1] = events[-1].removesuffix(packed["between"])
    return list(filter(None, events))


def runs(numbers: Iterable[int]) -> list[Any]:
    """`[7, 3]` stands for 7, 7, 7."""
    found: list[Any] = []
    for number, same in groupby(numbers):
        count = len(list(same))
        found += [[number, count]] if count > 3 else [number] * count
    return found


def expanded(shortened: list[Any]) -> list[int]:
    return [each for run in shortened for each in ([run[0]] * run[1] if isinstance(run, list) else [run])]


def _layout(event: str, columns: dict[tuple[Any, ...], tuple[int, list[str]]]) -> tuple[str, list[list[str]]]:
    """Pieces belong to one text if they share a name and a choice, a block or a tool call."""
    *leads, rest = event.split(HOLE)
    if not leads:
        return event, []
    indexes, kind = _INDEX.findall(event), _TYPE.search(event)
    layout, fills, seen = "", [], defaultdict[str, int](int)
    for lead in leads:
        name = found[1][::-1] if (found := _NAME_BACKWARDS.match(lead[:-81:-1])) else "text"
        seen[name] += 1
        place = kind and kind[1], *(indexes if name == "arguments" else indexes[:1])
        key = (name,) if name == _PADDING else (name, seen[name], *place)
        number, column = columns.setdefault(key, (len(columns), []))
        layout += f"{lead}⟨{number}⟩"
        fills.append(column)
    return layout + rest, fills


def _text(name: str, pieces: list[str]) -> dict[str, Any]:
    """Under its field's name, so that the rules for that name apply."""
    sizes = {_SIZES: runs(map(len, pieces))}
    return sizes if name == _PADDING else {name: "".join(pieces), **sizes}


def _pieces(column: dict[str, Any]) -> list[str]:
    """The sizes are those from before masking. A mask goes whole into the piece where its secret began."""
    sizes = expanded(column.get(_SIZES, []))
    text = next((str(value) for name, value in column.items() if name != _SIZES), "0" * sum(sizes))
    masks = [found.start() for found in re.finditer(re.escape(MASK), text)][::-1]
    hidden = (sum(sizes) - len(text)) // len(masks) + len(MASK) if masks else 0
    pieces, at, end = [], 0, 0
    for size in sizes[:-1]:
        end += size
        reach = end
        while masks and masks[-1] < end:
            reach, end = masks.pop() + len(MASK), end + len(MASK) - hidden
        reach = max(reach, end, at)
        pieces.append(text[at:reach])
        at = reach
    return [*pieces, text[at:]]


def _varying(text: str) -> re.Pattern[str]:
    """In a stream of an unknown API, any field that changes from event to event may carry pieces."""
    seen: dict[str, set[str]] = defaultdict(set)
    for name, value in _ANY_TEXT.findall(text):
        seen[name].add(value)
    if not seen:
        return BARE_TEXT
    names = "|".join(sorted(name for name, found in seen.items() if len(found) > 1))
    return re.compile(rf'("(?:{names or "(?!)"})": ?"){STRING}')


def _masked_by_context(event: str) -> str:
    """Before its texts are taken out, if what stands around them may give them away.

    Any other waits until they are joined: masking the start of a secret would hide that the rest is one.
    """
    return _masked_by_field(event) if _has_context(_data(event)) else event


def _has_context(data: Any) -> bool:
    if isinstance(data, dict):
        return values.names_a_secret(data) or any(
            not isinstance(item, str) and (not values.is_ordinary_key(name) or _has_context(item))
            for name, item in data.items()
        )
    return isinstance(data, list) and (values.names_a_secret(data) or any(map(_has_context, data)))


def _masked_by_field(event: str) -> str:
    """As text, it would be masked only by the rules for text."""
    data = _data(event)
    if is_verbatim(data) or not values.lossy_paths(encoded := values.encode(data)):
        return event
    masked = ESCAPES["plain"](values.untagged(encoded)).replace(_QUOTED_COUNTER, COUNTER)
    return _with_data(event, masked)


def _parts(layouts: list[str]) -> tuple[list[dict[str, str]], list[dict[str, Any]]]:
    """What stands around the JSON of each, and that JSON."""
    around, inside = [], []
    for layout in layouts:
        if (data := _data(layout)) is not None:
            inside.append(data)
        around.append({"around": layout if data is None else _with_data(layout, "")})
    return around, inside


def _data(event: str) -> Any:
    """None if it has no JSON."""
    if (start := event.find("{")) < 0:
        return None
    try:
        return bodies.load_json(
            event[start : event.rfind("}") + 1].replace(COUNTER, _QUOTED_COUNTER).encode()
        )
    except (ValueError, RecursionError):
        return None


def _with_data(event: str, data: str) -> str:
    return event[: event.find("{")] + data + event[event.rfind("}") + 1 :]
