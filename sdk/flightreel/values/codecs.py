"""Types that are written as `{"$type": ..., "$value": ...}`: each becomes a simpler value, and back."""

import base64
import collections
import datetime as dt
import decimal
import pathlib
import re
import sys
import types
import uuid
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from flightreel.values import database_codecs, frame_codecs, set_order
from flightreel.values.markers import MASK
from flightreel.values.masking import mask_text

_MOST_READABLE = 10_000


class Codec(NamedTuple):
    """How `cls` is recorded: `encode` gives any value that can be, and `decode` is given it back."""

    cls: type
    encode: Callable[[Any], Any]
    decode: Callable[[Any], Any]


def _encode_bytes(value: bytes) -> str | dict[str, str]:
    try:
        return value.decode()
    except UnicodeDecodeError:
        text = value.decode("latin-1")
        return {"base64": base64.b64encode(value).decode()} if mask_text(text) == text else MASK


def _decode_bytes(data: str | dict[str, str]) -> bytes:
    return data.encode() if isinstance(data, str) else base64.b64decode(data["base64"], validate=True)


def _encode_moment(value: dt.datetime | dt.time) -> str:
    """RFC 9557: `2026-03-01T09:00:00+01:00[Europe/Paris]`."""
    zone = getattr(value.tzinfo, "key", None) or getattr(value.tzinfo, "zone", None)
    return f"{value.isoformat()}[{zone}]" if zone else value.isoformat()


def zone_named(key: str) -> dt.tzinfo:
    from zoneinfo import ZoneInfo  # slow to import, and only decoding needs it

    return ZoneInfo(key)


def _decode_datetime(text: str) -> dt.datetime:
    stamp, _, key = text.removesuffix("]").partition("[")
    moment = dt.datetime.fromisoformat(stamp)
    if not key:
        return moment
    zone = zone_named(key)
    for fold in (0, 1):
        local = moment.replace(tzinfo=zone, fold=fold)
        if moment.utcoffset() in (None, local.utcoffset()):
            return local
    return moment.astimezone(zone)


def _decode_time(text: str) -> dt.time:
    stamp, _, key = text.removesuffix("]").partition("[")
    moment = dt.time.fromisoformat(stamp)
    return moment.replace(tzinfo=zone_named(key)) if key else moment


def _encode_timedelta(value: dt.timedelta) -> dict[str, int]:
    return {
        unit: getattr(value, unit) for unit in ("days", "seconds", "microseconds") if getattr(value, unit)
    }


def _decode_int(text: str) -> int:
    return int(text, 16 if "x" in text else 10)


def _items(build: Callable[[list[Any]], Any]) -> Callable[[Any], Any]:
    def decode(items: Any) -> Any:
        if not isinstance(items, list):
            raise TypeError("expected a list")
        return build(items)

    return decode


_FACTORIES: dict[str, Any] = {cls.__name__: cls for cls in (list, dict, set, int, float, str, bool, tuple)}


def _encode_defaultdict(value: collections.defaultdict[Any, Any]) -> dict[str, Any]:
    factory = value.default_factory
    name = next((name for name, cls in _FACTORIES.items() if cls is factory), factory)
    return {"default": name, "items": dict(value)}


def _decode_defaultdict(data: dict[str, Any]) -> collections.defaultdict[Any, Any]:
    factory = data["default"]
    return collections.defaultdict(
        _FACTORIES[factory] if isinstance(factory, str) else factory, data["items"]
    )


STANDARD = {
    # Python refuses to write very long integers in decimal.
    "int": Codec(int, lambda n: str(n) if n.bit_length() < 2000 else hex(n), _decode_int),
    "float": Codec(float, repr, float),
    # Text with half a surrogate pair, which JSON libraries refuse: such halves become numbers.
    "str": Codec(
        str,
        lambda text: [ord(p) if i % 2 else p for i, p in enumerate(re.split("([\ud800-\udfff])", text))],
        _items(lambda parts: "".join(part if isinstance(part, str) else chr(part) for part in parts)),
    ),
    "dict": Codec(dict, lambda value: [list(pair) for pair in value.items()], _items(dict)),
    "tuple": Codec(tuple, list, _items(tuple)),
    "set": Codec(set, set_order.members, _items(partial(set_order.restored, set))),
    "frozenset": Codec(frozenset, set_order.members, _items(partial(set_order.restored, frozenset))),
    "bytes": Codec(bytes, _encode_bytes, _decode_bytes),
    "bytearray": Codec(bytearray, _encode_bytes, lambda data: bytearray(_decode_bytes(data))),
    "memoryview": Codec(
        memoryview, lambda view: _encode_bytes(bytes(view)), lambda data: memoryview(_decode_bytes(data))
    ),
    "complex": Codec(complex, repr, complex),
    "range": Codec(range, lambda r: [r.start, r.stop, r.step], lambda bounds: range(*bounds)),
    "decimal": Codec(decimal.Decimal, str, lambda number: decimal.Decimal(str(number))),
    "uuid": Codec(uuid.UUID, str, uuid.UUID),
    "datetime": Codec(dt.datetime, _encode_moment, _decode_datetime),
    "date": Codec(dt.date, dt.date.isoformat, dt.date.fromisoformat),
    "time": Codec(dt.time, _encode_moment, _decode_time),
    "timedelta": Codec(dt.timedelta, _encode_timedelta, lambda units: dt.timedelta(**units)),
    "timezone": Codec(dt.timezone, lambda zone: zone.utcoffset(None), dt.timezone),
    "path": Codec(pathlib.Path, str, pathlib.Path),
    "pattern": Codec(re.Pattern, lambda p: [p.pattern, p.flags], lambda data: re.compile(*data)),
    "deque": Codec(
        collections.deque,
        lambda queue: {"items": list(queue), "maxlen": queue.maxlen},
        lambda data: collections.deque(data["items"], data.get("maxlen")),
    ),
    "ordereddict": Codec(collections.OrderedDict, dict, collections.OrderedDict),
    "defaultdict": Codec(collections.defaultdict, _encode_defaultdict, _decode_defaultdict),
    "chainmap": Codec(collections.ChainMap, lambda m: m.maps, lambda maps: collections.ChainMap(*maps)),
    "mappingproxy": Codec(types.MappingProxyType, dict, types.MappingProxyType),
}
STANDARD_TAGS = {codec.cls: tag for tag, codec in STANDARD.items()}
STANDARD_TAGS |= {ordered: base.__name__ for base, ordered in set_order.IN_ORDER.items()}

registered: dict[type, Codec] = {}
"""The codecs given to `types=`."""


def codec_for(cls: type) -> Codec | None:
    """The codec of a class that is tagged with its own name."""
    if cls in registered:
        return registered[cls]
    library, name = str(cls.__module__).partition(".")[0], cls.__name__
    if library == "numpy":
        return _numpy_codec(cls)
    for family in (database_codecs, frame_codecs):
        if library in family.LIBRARIES:
            found = family.conversions(cls)
            return Codec(cls, *found) if found else None
    if library in ("httpx", "httpx2"):
        return _httpx_codec(cls, sys.modules[library])
    if (library, name) == ("requests", "Response"):
        return _requests_codec(cls)
    if (library, name) == ("pydantic_core", "ValidationError"):
        return _validation_error_codec(cls)
    is_url = library in ("pydantic", "pydantic_core", "yarl") and name.endswith(("Url", "Dsn", "URL"))
    is_path = library == "pathlib" and name.startswith("Pure")
    if (
        is_url
        or is_path
        or library in ("ipaddress", "fractions")
        or (library, name) == ("zoneinfo", "ZoneInfo")
    ):
        return Codec(cls, str, cls)
    return None


class Numbers(NamedTuple):
    """A large array of numbers, which is written as its bytes."""

    array: Any

    @property
    def size(self) -> int:
        return int(self.array.nbytes) * 4 // 3


def is_bulk(array: Any) -> bool:
    """Whether nobody would read or edit this array number by number. An embedding is smaller."""
    return bool(array.size > _MOST_READABLE and array.dtype.kind in "biufc")


def _numpy_codec(cls: type) -> Codec | None:
    numpy = sys.modules["numpy"]
    if cls is not numpy.ndarray and not issubclass(cls, numpy.generic):
        return None

    def encode(value: Any) -> dict[str, Any]:
        array = numpy.asarray(value)
        if array.dtype.names:
            raise TypeError("a structured array")
        if array.nbytes > 2**25:
            raise OverflowError
        readable = array.dtype.kind in "biuUSO" or array.dtype.char in "efdFD"
        data = Numbers(array) if is_bulk(array) else array.ravel().tolist() if readable else array.tobytes()
        return {"dtype": str(array.dtype), "shape": list(array.shape), "data": data}

    def decode(parts: dict[str, Any]) -> Any:
        data, dtype = parts["data"], numpy.dtype(parts["dtype"])
        flat = (
            numpy.frombuffer(data, dtype).copy() if isinstance(data, bytes) else numpy.fromiter(data, dtype)
        )
        array = flat.reshape(parts["shape"])
        return array if cls is numpy.ndarray else array[()]

    return Codec(cls, encode, decode)


def _kept_headers(headers: Any) -> dict[str, str]:
    # The body is kept decoded, and cookies are credentials.
    dropped = ("content-encoding", "content-length", "transfer-encoding", "set-cookie")
    return {name: value for name, value in headers.items() if name.lower() not in dropped}


def _httpx_codec(cls: type, httpx: Any) -> Codec | None:
    """What the errors of httpx, openai and anthropic carry. A body that was not read stays unread."""
    if cls is httpx.URL:
        return Codec(cls, str, cls)
    if cls is httpx.Headers:
        return Codec(cls, dict, cls)
    if cls is httpx.Request:
        return Codec(
            cls, lambda r: {"method": r.method, "url": str(r.url)}, lambda d: cls(d["method"], d["url"])
        )
    if cls is not httpx.Response:
        return None

    def encode(response: Any) -> dict[str, Any]:
        return {
            "status_code": response.status_code,
            "headers": _kept_headers(response.headers),
            "content": vars(response).get("_content", response.stream),
            "request": response._request,
        }

    def decode(data: dict[str, Any]) -> Any:
        body = "content" if isinstance(data["content"], bytes) else "stream"
        return cls(
            data["status_code"], headers=data["headers"], request=data["request"], **{body: data["content"]}
        )

    return Codec(cls, encode, decode)


def _requests_codec(cls: type) -> Codec:
    plain = ("status_code", "reason", "url", "encoding")

    def encode(response: Any) -> dict[str, Any]:
        content = response._content if isinstance(response._content, bytes) else response.raw
        fields = {name: getattr(response, name) for name in plain}
        return {**fields, "headers": _kept_headers(response.headers), "content": content}

    def decode(data: dict[str, Any]) -> Any:
        response = cls()
        vars(response).update(
            {name: data[name] for name in plain}, _content=data["content"], _content_consumed=True
        )
        response.headers.update(data["headers"])
        return response

    return Codec(cls, encode, decode)


def _validation_error_codec(cls: Any) -> Codec:
    core = sys.modules["pydantic_core"]

    def restore(error: dict[str, Any]) -> dict[str, Any]:
        try:
            core.PydanticKnownError(error["type"], error.get("ctx"))
        except (KeyError, TypeError):
            return {**error, "type": core.PydanticCustomError(error["type"], error["msg"])}
        return error

    return Codec(
        cls,
        lambda error: {"title": error.title, "errors": error.errors(include_url=False)},
        lambda data: cls.from_exception_data(data["title"], [restore(error) for error in data["errors"]]),
    )
