"""The reserved words of tagged JSON, and what stands in for a value that was not kept."""

import sys
from collections.abc import Callable
from types import FrameType
from typing import Any, ClassVar, NoReturn

from flightreel.core import code_origin
from flightreel.core.errors import UserError
from flightreel.core.spanformat import Json
from flightreel.values.names import find_class

TYPE, VALUE = "$type", "$value"
CLASS, PRIVATE, UNSET, EXTRA = "$class", "$private", "$unset", "$extra"
BASE = "$base"  # on a subclass of a scalar
WITHHELD = "withheld payload"  # the class of the opaque marker that `payload_of` leaves
SIZED = "$sized"  # on an opaque marker: the object may have been false

MASKED, OPAQUE, CUT, CYCLE = "masked", "opaque", "cut", "cycle"
LOSSY = frozenset({MASKED, OPAQUE, CUT, CYCLE})
REF, JOINED = "ref", "joined"  # a large value that is kept apart, and a list or object in parts
MASK = "[flightreel:masked]"
"""Stands where a secret was, inside text."""


class InvalidValue(UserError, ValueError):
    """JSON that does not describe a value of the type that it names or must have."""

    def __init__(self, path: str, reason: str) -> None:
        super().__init__(path, reason)
        self.path = path
        self.reason = reason

    def __str__(self) -> str:
        return f"{self.path}: {self.reason}" if self.path else self.reason


class UnknownType(InvalidValue):
    """JSON that names a type which this process has not loaded, or which is not data."""


class UnavailableValue(RuntimeError):
    """Replayed code used a value that the recording does not hold."""


def tag_of(json: Json) -> str | None:
    tag = json.get(TYPE) if isinstance(json, dict) else None
    return tag if isinstance(tag, str) else None


def loss_text(marker: dict[str, Json], where: str) -> tuple[str, str]:
    """Why a value is not in the recording, and what to do."""
    supply = "Supply it with an edit or with init(replay_context=...)"
    if is_withheld(marker):
        return f"{where} was withheld by payload_of.", "Replay from a later step, or from the graph's own."
    what = {
        CUT: "was too large to record",
        CYCLE: "referred back to a value that contains it, and was not recorded",
        MASKED: "was masked",
    }.get(marker[TYPE])
    if what:
        return f"{where} {what}.", f"{supply}."
    return (
        f"{where} was a live {marker.get(CLASS, 'object')}, and was not recorded.",
        f"{supply}, or register its class with init(types=...) and record again.",
    )


def is_withheld(json: Json) -> bool:
    return tag_of(json) == OPAQUE and json.get(CLASS) == WITHHELD


def _is_converting(frame: FrameType | None) -> bool:
    """Encoding and decoding try values out, and cope with one that refuses."""
    while frame and code_origin.is_library(frame.f_code.co_filename):
        module = frame.f_globals.get("__name__", "")
        if module.startswith("flightreel.") and module != __name__:
            return str(module).startswith(("flightreel.values", "flightreel.recording"))
        frame = frame.f_back
    return False


class Opaque:
    """Stands for an opaque, cut or cyclic value. It can be passed around; any use raises."""

    __slots__ = ("_marker", "_path")
    _marker: dict[str, Json]
    _path: str
    on_use: ClassVar[Callable[[str, str], NoReturn] | None] = None
    """In a replay: stops it, given the cause and the advice."""

    def __init__(self, marker: dict[str, Json], path: str = "") -> None:
        object.__setattr__(self, "_marker", marker)
        object.__setattr__(self, "_path", path)

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        cause, advice = loss_text(self._marker, f"`{self._path}`" if self._path else "This value")
        if Opaque.on_use and not _is_converting(sys._getframe(1)):
            Opaque.on_use(cause, advice)
        raise UnavailableValue(f"{cause} {advice}")

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """So that the application's `isinstance` goes as it went. Libraries see what it is."""
        if code_origin.is_library(sys._getframe(1).f_code.co_filename):
            return Opaque
        return find_class(str(self._marker.get(CLASS))) or Opaque

    def __eq__(self, other: object) -> bool:
        if not (
            other is self or other is None or code_origin.is_library(sys._getframe(1).f_code.co_filename)
        ):
            self._refuse()
        return other is self

    __hash__ = object.__hash__

    def __getattr__(self, name: str) -> Any:
        # Libraries probe for protocols such as `__dataclass_fields__` without using the value.
        if name.startswith("__"):
            raise AttributeError(name)
        self._refuse()

    def __bool__(self) -> bool:
        if self._marker[TYPE] != OPAQUE or self._marker.get(SIZED):
            self._refuse()
        return True

    def __reduce__(self) -> tuple[Any, ...]:
        return Opaque, (self._marker, self._path)

    def __repr__(self) -> str:
        return f"<{self._marker[TYPE]} {self._marker.get(CLASS, 'value')} {MASK}>"


_USES = (
    "setattr call str format bytes len iter next aiter anext await contains getitem setitem delitem "
    "enter exit aenter aexit int float index neg lt le gt ge add radd sub rsub mul rmul truediv rtruediv "
    "matmul or ror and"
)
for _use in _USES.split():
    setattr(Opaque, f"__{_use}__", Opaque._refuse)
