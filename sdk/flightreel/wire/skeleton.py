"""A stream taken apart once: into the pieces of text that its events carry, and what stands around those.

Neighbouring events mostly differ in their pieces alone, so whatever follows costs little for each event.
"""

import json
import re
from collections.abc import Callable, Iterator
from itertools import groupby
from typing import Any

STRING = r'([^"\\\n]*+(?:\\.[^"\\\n]*+)*+)(?=")'
MODEL_TEXT = re.compile(
    r'("(?:content|text|thinking|reasoning|reasoning_content|arguments|partial_json|delta|input|refusal'
    rf'|response|transcript|created_at|obfuscation)": ?"){STRING}'
)
BARE_TEXT = re.compile(r"(?m)(^data: ?)(?!\[DONE\])([^\r\n]*)")
HOLE, COUNTER = "⟨⟩", "⟨n⟩"
_GO = {ord(each): f"\\u{ord(each):04x}" for each in "<>&"}
ESCAPES: dict[str, Callable[[Any], str]] = {
    "plain": lambda value: json.dumps(value, ensure_ascii=False, separators=(",", ":")),
    "ascii": lambda value: json.dumps(value, separators=(",", ":")),
    "html": lambda value: ESCAPES["plain"](value).translate(_GO),
}

_OPEN, _HEAD = "⟨", "\0"
_SHORTEST_WITH_HEAD = 4096
_OPEN_OUTSIDE_JSON = re.compile(r'(?m)^(?![^\n⟨]*\{ *")[^\n⟨]*⟨')
_SEQUENCE = re.compile(r'("sequence_number": ?)(\d+)')
_LOGPROBS = re.compile(r'"logprobs(?:Result)?": ?(?:\{|\[\s*\{)')
_INCIDENTAL = re.compile(r'"(?:created_at|obfuscation)": ?"$')
_ADDS_TEXT = re.compile(
    r'"(?:delta|message)": ?\{[^{}\[]*⟨⟩[^{}\[]*\}|"(?:delta|response)": ?"⟨⟩'
    r'|"index": ?\d+, ?"function": ?\{"arguments": ?"⟨⟩'
)
_ADDS_MORE = re.compile(r'"functionCall"|"tool_calls": ?\[\{(?!"index")')


def has_logprobs(text: str) -> bool:
    return bool(_LOGPROBS.search(text))


def _common_head(text: str, between: str) -> str:
    """What most events begin with, such as the reply's id. The search for pieces is quicker without it."""
    if len(text) < _SHORTEST_WITH_HEAD or _OPEN in text or _HEAD in text:
        return ""
    start = text.rfind(between, 0, len(text) // 2) + len(between)
    found = MODEL_TEXT.search(text, start, text.find(between, start))
    head = text[start : found.start()].partition('"sequence_number"')[0] if found else ""
    return head if head.endswith(("{", ",", ", ")) else ""


def _without(head: str, text: str, between: str) -> str:
    parts = text.split(between + head)
    if text.startswith(head):
        parts[0] = _HEAD + parts[0].removeprefix(head)
    return (between + _HEAD).join(parts)


class Skeleton:
    """Raises ValueError for a stream that cannot be taken apart."""

    is_harmless = False
    """It is known to have nothing to mask."""

    def __init__(self, text: str, between: str, pattern: re.Pattern[str] = MODEL_TEXT) -> None:
        self.text, self.between = text, between
        self.notes: dict[str, Any] = {}
        """What it takes, besides the events and their pieces, to write the stream again."""
        head = _common_head(text, between) if pattern is MODEL_TEXT else ""
        parts = pattern.split(_without(head, text, between) if head else text)
        self._raw = parts[2::3]
        parts[2::3] = [HOLE] * len(self._raw)
        if _OPEN in text:
            around = "".join(parts[::3])
            if _OPEN in around if pattern is BARE_TEXT else _OPEN_OUTSIDE_JSON.search(around):
                raise ValueError("it holds the sign that marks a piece")
            parts[::3] = [part.replace(_OPEN, f"\\u{ord(_OPEN):04x}") for part in parts[::3]]
        bones = "".join(parts)
        if '"sequence_number"' in bones:
            bones = self._counted(bones)
        self.runs = [(event, len(list(same))) for event, same in groupby(bones.split(between))]
        """Each event with holes for its pieces, and how often it comes in a row."""
        if head:
            self.runs = [(event.replace(_HEAD, head), count) for event, count in self.runs]
        self.outline = between.join([event for event, _ in self.runs])
        """The same without the repeats, for a search."""
        self.has_logprobs = has_logprobs(self.outline)
        if pattern is BARE_TEXT:
            self.notes["escape"] = "none"
        self.pieces = self._raw if pattern is BARE_TEXT else self._unescaped()

    def state(self) -> list[Any]:
        """Of a model's stream without log probabilities: as JSON, all that reading and packing it takes."""
        return [self.between, self.runs, self._raw, self.notes]

    @classmethod
    def restored(cls, state: list[Any]) -> "Skeleton":
        """Of a stream in which `streams.harmless_texts` has found nothing to mask."""
        stream = cls("", state[0])
        _, stream.runs, stream._raw, stream.notes = state
        stream.pieces, stream.is_harmless = stream._unescaped(), True
        return stream

    def joined_events(self) -> Iterator[str]:
        """They add up to the same reply as the real ones, but a run that only adds text is one event."""
        at = 0
        for event, count in self.runs:
            *leads, rest = event.replace(COUNTER, "0").split(HOLE)
            width = len(leads)
            raw, at = self._raw[at : at + width * count], at + width * count
            if count > 1 and (text := self._only_text(event, leads)) is not None:
                whole = "".join(raw[text::width])
                raw, count = raw[-width:], 1
                raw[text] = whole
            for first in range(count):
                yield "".join(map(str.__add__, leads, raw[first * width : (first + 1) * width])) + rest

    def _only_text(self, event: str, leads: list[str]) -> int | None:
        """Which hole has the text, if that is all that the event adds to a reply."""
        if self.has_logprobs or _ADDS_MORE.search(event) or not _ADDS_TEXT.search(event):
            return None
        texts = [at for at, lead in enumerate(leads) if not _INCIDENTAL.search(lead[-20:])]
        return texts[0] if len(texts) == 1 else None

    def _counted(self, bones: str) -> str:
        parts = _SEQUENCE.split(bones)
        numbers = list(map(int, parts[2::3]))
        if not numbers or numbers != list(range(numbers[0], numbers[0] + len(numbers))):
            return bones
        self.notes["first"], parts[2::3] = numbers[0], [COUNTER] * len(numbers)
        return "".join(parts)

    def _unescaped(self) -> list[str]:
        listed = '["' + '","'.join(self._raw) + '"]'
        if "\\" not in listed:
            return self._raw
        pieces: list[str] = json.loads(listed, strict=False)
        if "\\u" in listed:
            self.notes["escape"] = next(
                (name for name, dump in ESCAPES.items() if dump(pieces) == listed), "plain"
            )
        return pieces
