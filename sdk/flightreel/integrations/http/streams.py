"""A stream of events, kept as the texts that it spells and the few layouts of its events.

Most events differ from the one before only in a piece of text. Joined, those pieces take little room,
and a secret that was sent in several of them is found. In a layout, `⟨2⟩` stands for the next piece
of the text with that number.
"""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import groupby
from typing import Any

import orjson

from flightreel import values
from flightreel.integrations.http import aws_events
from flightreel.values import MASK, Encoded, logprobs
from flightreel.values.verbatim import is_verbatim

SERVER_SENT, LINES = "text/event-stream", "application/x-ndjson"
TYPES = (SERVER_SENT, LINES, "application/jsonl", "application/stream+json", aws_events.CONTENT_TYPE)

_STRING = r'((?:[^"\\\n]++|\\.)*+)(?=")'
_MODEL_TEXT = re.compile(
    r'("(?:content|text|thinking|reasoning|reasoning_content|arguments|partial_json|delta|input|refusal'
    rf'|response|transcript|created_at|obfuscation)": ?"){_STRING}'
)
_ANY_TEXT = re.compile(rf'"(\w+)": ?"{_STRING}')
_BARE_TEXT = re.compile(r"(?m)(^data: ?)(?!\[DONE\])([^\r\n]*)")
_SEQUENCE = re.compile(r'("sequence_number": ?)(\d+)')
_INDEX = re.compile(r'(?i)index": ?(\d+)')
_TYPE = re.compile(r'"type": ?"(response\.[\w.]+)"')
_OPEN, _HOLE, _COUNTER = "⟨", "⟨⟩", "⟨n⟩"
_NUMBERED = re.compile(r"⟨(\d+)⟩")
_NAME = re.compile(r'(\w+)(?:": ?"|: ?)$')
_LOGPROBS = re.compile(r'"logprobs(?:Result)?": ?(?:\{|\[\s*\{)')
_PADDING = "obfuscation"  # random, and only there to hide the length of a piece
_GO = {ord(each): f"\\u{ord(each):04x}" for each in "<>&"}
_ESCAPES: dict[str, Callable[[Any], str]] = {
    "plain": lambda value: json.dumps(value, ensure_ascii=False, separators=(",", ":")),
    "ascii": lambda value: json.dumps(value, separators=(",", ":")),
    "html": lambda value: _ESCAPES["plain"](value).translate(_GO),
}


def text_of(body: bytes, content_type: str) -> str:
    """Raises ValueError if it is not text. A character that was cut in two is left out."""
    if content_type.startswith(aws_events.CONTENT_TYPE):
        return aws_events.to_text(body)
    try:
        return body.decode()
    except UnicodeDecodeError as error:
        if error.end < len(body):
            raise
        return body[: error.start].decode()


def has_logprobs(body: bytes) -> bool:
    return bool(_LOGPROBS.search(body.decode(errors="replace")))


def separator(text: str, content_type: str) -> str:
    if not content_type.startswith((SERVER_SENT, aws_events.CONTENT_TYPE)):
        return "\n"
    return "\r\n\r\n" if "\r\n\r\n" in text else "\n\n"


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


def pack(text: str, between: str, *, of_model: bool) -> dict[str, Any]:
    """Raises ValueError for a stream that cannot be kept this way."""
    if _LOGPROBS.search(text):
        return _pack(_with_masked_tokens(text, between), between, _MODEL_TEXT, _masked_by_field)
    if of_model:
        return _pack(text, between, _MODEL_TEXT, _masked_by_field)
    text = between.join(map(_masked_by_context, text.split(between)))
    return _pack(text, between, _varying(text), _masked_by_field)


def _with_masked_tokens(text: str, between: str) -> str:
    # One text may give away a secret that the tokens of another spell.
    values.encode(_pack(text, between, _MODEL_TEXT, str)["texts"])
    events = text.split(between)
    data = list(map(_data, events))
    if data[-1] is None and _LOGPROBS.search(events[-1]):
        events[-1] = ""  # it was cut off, so its tokens cannot be read
    for at in logprobs.mask_events(data, values.mask_text):
        events[at] = _with_data(events[at], _ESCAPES["plain"](data[at]))
    return between.join(events)


def _pack(text: str, between: str, pattern: re.Pattern[str], masked: Callable[[str], str]) -> dict[str, Any]:
    packed: dict[str, Any] = {}
    parts = pattern.split(text)
    raw = parts[2::3]
    parts[2::3] = [_HOLE] * len(raw)
    if _OPEN in text and pattern is not _BARE_TEXT:  # as JSON, it means the same
        parts[::3] = [part.replace(_OPEN, f"\\u{ord(_OPEN):04x}") for part in parts[::3]]
    skeleton = "".join(parts)
    if skeleton.count(_OPEN) != len(raw):
        raise ValueError("it holds the sign that marks a piece")
    if '"sequence_number"' in skeleton:
        skeleton = _counted(skeleton, packed)
    pieces = iter(raw if pattern is _BARE_TEXT else _unescaped(raw, packed))
    if pattern is _BARE_TEXT:
        packed["escape"] = "none"

    columns: dict[tuple[Any, ...], tuple[int, list[str]]] = {}
    layouts: dict[str, tuple[int, list[list[str]]]] = {}
    shown, order = list[str](), list[int]()
    for event in skeleton.split(between):
        if (known := layouts.get(event)) is None:
            layout, fills = _layout(event, columns)
            known = layouts[event] = len(shown), fills
            shown.append(masked(layout))
        order.append(known[0])
        for column in known[1]:
            column.append(next(pieces))
    # A field that was masked by its name has lost its hole.
    used = {int(number) for layout in shown for number in _NUMBERED.findall(layout)}
    texts = [_text(key[0], column) if number in used else {} for key, (number, column) in columns.items()]
    return {"texts": texts, "layouts": shown, "order": Encoded(runs(order)), "between": between, **packed}


def unpack(packed: dict[str, Any]) -> list[str]:
    """The events, each with what separates it from the next."""
    style = packed.get("escape", "plain")
    columns = [iter(_pieces(text)) for text in packed["texts"]]

    def piece(hole: re.Match[str]) -> str:
        text = next(columns[int(hole[1])], "")
        return text if style == "none" else _ESCAPES[style](text)[1:-1]

    events, number = [], packed.get("first", 0)
    for index in expanded(packed["order"]):
        layout = packed["layouts"][index]
        if _COUNTER in layout:
            layout, number = layout.replace(_COUNTER, str(number)), number + 1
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
    *leads, rest = event.split(_HOLE)
    indexes, kind = _INDEX.findall(event), _TYPE.search(event)
    layout, fills, seen = "", [], defaultdict[str, int](int)
    for lead in leads:
        name = found[1] if (found := _NAME.search(lead[-80:])) else "text"
        seen[name] += 1
        place = kind and kind[1], *(indexes if name == "arguments" else indexes[:1])
        key = (name,) if name == _PADDING else (name, seen[name], *place)
        number, column = columns.setdefault(key, (len(columns), []))
        layout += f"{lead}⟨{number}⟩"
        fills.append(column)
    return layout + rest, fills


def _text(name: str, pieces: list[str]) -> dict[str, Any]:
    """Under its field's name, so that the rules for that name apply."""
    sizes = {"$sizes": Encoded(runs(map(len, pieces)))}
    return sizes if name == _PADDING else {name: "".join(pieces), **sizes}


def _pieces(column: dict[str, Any]) -> list[str]:
    """The sizes are those from before masking. A mask goes whole into the piece where its secret began."""
    sizes = expanded(column.get("$sizes", []))
    text = next((str(value) for name, value in column.items() if name != "$sizes"), "0" * sum(sizes))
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
        return _BARE_TEXT
    names = "|".join(sorted(name for name, found in seen.items() if len(found) > 1))
    return re.compile(rf'("(?:{names or "(?!)"})": ?"){_STRING}')


def _counted(skeleton: str, packed: dict[str, Any]) -> str:
    parts = _SEQUENCE.split(skeleton)
    numbers = list(map(int, parts[2::3]))
    if not numbers or numbers != list(range(numbers[0], numbers[0] + len(numbers))):
        return skeleton
    packed["first"], parts[2::3] = numbers[0], [_COUNTER] * len(numbers)
    return "".join(parts)


def _unescaped(raw: list[str], packed: dict[str, Any]) -> list[str]:
    listed = '["' + '","'.join(raw) + '"]'
    if "\\" not in listed:
        return raw
    pieces: list[str] = json.loads(listed, strict=False)
    if "\\u" in listed:
        packed["escape"] = next((name for name, dump in _ESCAPES.items() if dump(pieces) == listed), "plain")
    return pieces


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
    data = _data(event.replace(_COUNTER, f'"{_COUNTER}"'))
    if is_verbatim(data) or not values.lossy_paths(encoded := values.encode(data)):
        return event
    masked = _ESCAPES["plain"](values.untagged(encoded)).replace(f'"{_COUNTER}"', _COUNTER)
    return _with_data(event, masked)


def _data(event: str) -> Any:
    """None if it has no JSON."""
    with suppress(ValueError, RecursionError):
        return json.loads(event[event.find("{") : event.rfind("}") + 1])
    return None


def _with_data(event: str, data: str) -> str:
    return event[: event.find("{")] + data + event[event.rfind("}") + 1 :]
