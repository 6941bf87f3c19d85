"""The form of a value that stays the same when a run is repeated.

Only ids that frameworks and providers generate are set aside. Any other id may be an order's or a
customer's, so it counts unless the caller knows it to be fresh.
"""

import datetime as dt
import re
import time
from collections.abc import Container, Iterable

from flightreel.core.spanformat import Json
from flightreel.values.diff import hash_of
from flightreel.values.markers import BASE, MASK, MASKED, TYPE, UNSET, VALUE
from flightreel.values.reading import Visited, parts_of

Window = tuple[int, int]
"""The start and end of a run, in epoch nanoseconds."""

NOW = "<time of the run>"
UUID = re.compile(
    r"[\da-f]{8}-[\da-f]{4}-[1467][\da-f]{3}-[89ab][\da-f]{3}-[\da-f]{12}|\b[\da-f]{12}4[\da-f]{3}[89ab][\da-f]{15}\b"
)
"""The kinds of UUID that are made from chance or the clock."""

_MESSAGE_TYPES = frozenset({"ai", "human", "system", "tool", "chat", "function", "remove"})
_MESSAGE_NOISE = frozenset({"id", "response_metadata", "usage_metadata"})
_REPLY_NOISE = frozenset(
    {"id", "created", "created_at", "completed_at", "usage", "system_fingerprint", "obfuscation", "$private"}
)
_PYDANTIC_AI_NOISE = frozenset({"provider_response_id", "history_digest"})
_GEMINI_NOISE = frozenset({"responseId", "usageMetadata", "createTime"})
_OLLAMA_NOISE = frozenset(
    {"created_at", "total_duration", "load_duration", "prompt_eval_duration", "eval_duration"}
)
_REPLY_OBJECTS = frozenset({"chat.completion", "chat.completion.chunk", "response"})
_CALL_TYPES = frozenset(
    {"tool_call", "tool_call_chunk", "invalid_tool_call", "tool_use", "function", "function_call"}
)
_FRAMEWORKS = ("langchain", "openai", "anthropic", "agents", "litellm")
_TELLTALES = frozenset(
    {"response_metadata", "additional_kwargs", "tool_calls", "tool_call_id", "choices", "usage"}
)
_GENERATED = ("lc_", "run-", "chatcmpl", "msg_", "resp_", "call_", "toolu_", "__fake_id__")
_CALL_ID_KEYS = frozenset({"tool_call_id", "tool_use_id", "toolUseId"})
_TASK_NAMESPACES = ("langgraph_checkpoint_ns", "checkpoint_ns")
_NO_KEYS: frozenset[str] = frozenset()

_HAS_TIME = re.compile(r":(?<=\d\d:)\d\d").search
_TIME = re.compile(
    r"(?<![\d:])(?:(\d{4}-\d\d-\d\d)[T ])?(\d\d:\d\d)(:\d\d(\.\d{1,9})?)?(Z|[+-]\d\d:?\d\d)?(?![\d:])",
    re.ASCII,
)
_EPOCH = re.compile(r"1(?<![\d.]1)\d{9}(?:\.\d{1,9}|(?:\d{3}){0,3})(?!\d)", re.ASCII)
_NAMES_A_ZONE = re.compile(r" (?:[A-Z]{2,3}T|[+-]\d\d)\b").match
_LONG_TEXT = 256
_DAY, _QUARTER_HOUR = 86_400, 900
_BRIEF_SECONDS = 300


def stable(
    json: Json,
    window: Window | None = None,
    keep: Container[str] | None = None,
    *,
    windows: Iterable[Window] = (),
    utc_offset: float | None = None,
    known: dict[str, str] | None = None,
) -> Json:
    """`json` without message ids and metadata, with tool-call ids numbered in order of appearance.

    Timestamps inside `window` (or any of `windows`) all read the same. With `keep`, so do UUIDs;
    but an id or timestamp whose text is in `keep` stays as it is. A time without a zone is read as UTC
    and as local time, which is `utc_offset` seconds ahead, or else this process's. Calls with the same
    options may share `known`, so that a long text which many steps hold is searched once.
    """
    return _Stabiliser([*windows, *([window] if window else [])], keep, utc_offset, known).value(json)


def outline(json: Json, windows: list[Window]) -> int:
    """A hash that is equal for values whose stable forms are, whatever is kept, in any narrower windows."""
    return hash_of(_Timeless(windows, (), None, None).value(json))


def volatile(json: Json, visited: Visited | None = None) -> set[str]:
    """The texts in a value that look like ids or timestamps, as `keep` takes them."""
    found: set[str] = set()
    for item in parts_of(json, visited):
        if isinstance(item, str):
            if len(item) >= 32:
                found.update(UUID.findall(item))
            if _HAS_TIME(item):
                found.update(match[0] for match in _TIME.finditer(item))
            found.update(_EPOCH.findall(item))
        elif isinstance(item, int | float) and item > 1e9:
            found.add(str(item))
    return found


class _Stabiliser:
    def __init__(
        self,
        windows: list[Window],
        keep: Container[str] | None,
        utc_offset: float | None,
        known: dict[str, str] | None,
    ) -> None:
        self.windows = [(start / 1e9, end / 1e9) for start, end in windows]
        self.utc_offset = utc_offset
        self.blanks_uuids = keep is not None
        self.keep = keep or ()
        self.known = {} if known is None else known
        self.call_ids: dict[str, str] = {}

    def value(self, json: Json) -> Json:
        if isinstance(json, str):
            if len(json) < _LONG_TEXT:
                return self.text(json)
            return self.known.get(json) or self.known.setdefault(json, self.text(json))
        if isinstance(json, dict):
            return self.mapping(json)
        if isinstance(json, list):
            return [self.value(item) for item in json]
        return NOW if self.windows and isinstance(json, int | float) and self.is_epoch_now(json) else json

    def mapping(self, json: dict[str, Json]) -> Json:
        tag, kind = _word(json, TYPE), _word(json, "type")
        if tag == MASKED:
            return MASK
        if tag and BASE in json and len(json) == 3 and VALUE in json:  # 0.1 kept only the value
            return self.value(json[VALUE])
        if tag == "int" and _word(json, "$value").isdecimal() and self.is_epoch_now(int(json["$value"][:30])):
            return NOW
        noise = _noise(json, tag, kind)
        is_call = _is_call(json, kind)
        result = {}
        for key, item in json.items():
            if key in noise or (tag and key == UNSET):
                continue
            names_call = key in _CALL_ID_KEYS or (key == "id" and is_call)
            if isinstance(item, str) and (
                names_call or (key == "call_id" and kind.startswith("function_call"))
            ):
                result[key] = self.call_ids.setdefault(item, f"<call {len(self.call_ids) + 1}>")
            else:
                result[key] = self.value(item)
        return result

    def text(self, text: str) -> str:
        if self.windows and _HAS_TIME(text):
            text = _TIME.sub(lambda found: NOW if self.is_now(found) else self.now_elsewhere(found), text)
        if self.windows and len(text) >= 10:
            text = _EPOCH.sub(self.epoch_text, text)
        if self.blanks_uuids and len(text) >= 32:
            text = UUID.sub(lambda found: found[0] if found[0] in self.keep else "<generated id>", text)
        return text

    def epoch_text(self, found: re.Match[str]) -> str:
        return NOW if found[0] not in self.keep and self.is_epoch_now(float(found[0])) else found[0]

    def is_epoch_now(self, number: float) -> bool:
        if not 1e9 < number < 1e19 or str(number) in self.keep:
            return False
        unit = next(unit for unit in (1, 1e3, 1e6, 1e9) if number / unit < 1e10)
        return self.overlaps(number / unit, 1 / unit)

    def is_now(self, found: re.Match[str]) -> bool:
        date, minutes, seconds, fraction, offset = found.groups()
        if found[0] in self.keep or (not date and not seconds):
            return False  # a bare `18:30` is more often a plan than a reading of the clock
        try:
            moment = dt.datetime.fromisoformat(
                f"{date or '2000-01-01'}T{minutes}{seconds or ''}{offset or ''}"
            )
            as_utc = (moment if offset else moment.replace(tzinfo=dt.UTC)).timestamp()
        except (ValueError, OverflowError, OSError):
            return False
        precision = 10.0 ** (1 - len(fraction)) if fraction else 1 if seconds else 60
        readings = [as_utc] if offset else [as_utc - self.local_offset(), as_utc]
        if not date:
            return any(self.overlaps(reading, precision, period=_DAY) for reading in readings)
        if fraction and not offset and float(fraction):
            # Only a clock gives fractions of a second, and it may have been in any time zone.
            near = any(abs(as_utc - start) < _DAY for start, _ in self.windows)
            return near and self.overlaps(as_utc, precision, period=_QUARTER_HOUR)
        return any(self.overlaps(reading, precision) for reading in readings)

    def now_elsewhere(self, found: re.Match[str]) -> str:
        """A time to the second, with today's date or a zone's name, may be a reading in any time zone.

        The zone that it implies stays in the text, so that two different hours never read the same.
        """
        date, minutes, seconds, fraction, offset = found.groups()
        is_placed = date or _NAMES_A_ZONE(found.string, found.end())
        if not (seconds and is_placed) or fraction or offset or found[0] in self.keep:
            return found[0]
        try:
            as_utc = dt.datetime.fromisoformat(f"{date or '2000-01-01'}T{minutes}{seconds}Z").timestamp()
        except ValueError:
            return found[0]
        for start, end in self.windows:
            ahead = as_utc - (start - 1)
            zone, late = divmod(ahead if date else ahead % _DAY, _QUARTER_HOUR)
            # In a longer run too many times would fit, and two plans on the minute both could.
            is_brief = end - start < (58 if seconds == ":00" else _BRIEF_SECONDS)
            if is_brief and late <= end - start + 1 and abs(zone) < _DAY / _QUARTER_HOUR:
                return f"{NOW} in zone {zone:.0f}"
        return found[0]

    def local_offset(self) -> float:
        return time.localtime(self.windows[0][0]).tm_gmtoff if self.utc_offset is None else self.utc_offset

    def overlaps(self, moment: float, precision: float, period: float | None = None) -> bool:
        """Whether a clock that was read during a window, and rounded down, could have shown `moment`."""
        for start, end in self.windows:
            since = moment - (start - precision)
            if 0 <= (since % period if period else since) <= end - start + precision + 0.001:
                return True
        return False


class _Timeless(_Stabiliser):
    def is_now(self, found: re.Match[str]) -> bool:
        return True


def _word(json: dict[str, Json], key: str) -> str:
    item = json.get(key)
    return item if isinstance(item, str) else ""


def _is_a_frameworks(json: dict[str, Json], tag: str) -> bool:
    """The application's own record may have a `type`, a `content` and an `id` too."""
    if "Message" in tag or tag.startswith(_FRAMEWORKS) or not _TELLTALES.isdisjoint(json):
        return True
    return _word(json, "id").startswith(_GENERATED)


def _is_call(json: dict[str, Json], kind: str) -> bool:
    if kind in _CALL_TYPES:
        return kind != "function" or "function" in json
    return "args" in json and "name" in json and _word(json, "id").startswith(_GENERATED)


def _noise(json: dict[str, Json], tag: str, kind: str) -> frozenset[str]:
    """The keys of a message or a provider's reply that differ every time."""
    if "content" in json and kind != "remove" and (kind in _MESSAGE_TYPES or kind.endswith("MessageChunk")):
        return _MESSAGE_NOISE if _is_a_frameworks(json, tag) else _NO_KEYS
    if _word(json, "object") in _REPLY_OBJECTS or (kind == "message" and "role" in json):
        return _REPLY_NOISE if _is_a_frameworks(json, tag) else _NO_KEYS
    if "stopReason" in json and "usage" in json:  # Bedrock's reply
        return frozenset({"usage", "metrics"})
    if "candidates" in json and not _GEMINI_NOISE.isdisjoint(json):
        return _GEMINI_NOISE
    if "done_reason" in json and "model" in json:
        return _OLLAMA_NOISE
    if "tracking_id" in json and "role" in json and "content" in json:  # a Strands message
        return frozenset({"tracking_id", "metadata"})
    if "parts" in json and not _PYDANTIC_AI_NOISE.isdisjoint(json):
        return _PYDANTIC_AI_NOISE
    if "part_kind" in json:  # of a Pydantic AI message
        return frozenset({"id"})
    if (
        (kind == "remove" and "Message" in tag)
        or tag == "langgraph.types:Interrupt"
        or (kind == "reasoning" and "summary" in json)
    ):
        return frozenset({"id"})
    if _TASK_NAMESPACES[0] in json:  # the config that a RemoteGraph sends
        return frozenset(_TASK_NAMESPACES)
    return _NO_KEYS
