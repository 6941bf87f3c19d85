"""The reserved words of tagged JSON, and what stands in for a value that was not kept."""

from typing import Any, NoReturn

from flightreel.core.errors import UserError
from flightreel.core.spanformat import Json

TYPE, VALUE = "$type", "$value"
CLASS, PRIVATE, UNSET, EXTRA = "$class", "$private", "$unset", "$extra"
SIZED = "$sized"  # on an opaque marker: the object may have been false

MASKED, OPAQUE, CUT, CYCLE = "masked", "opaque", "cut", "cycle"
LOSSY = frozenset({MASKED, OPAQUE, CUT, CYCLE})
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


class Opaque:
    """Stands for an opaque, cut or cyclic value. It can be passed around; any use raises."""

    __slots__ = ("_marker", "_path")
    _marker: dict[str, Json]
    _path: str

    def __init__(self, marker: dict[str, Json], path: str = "") -> None:
        object.__setattr__(self, "_marker", marker)
        object.__setattr__(self, "_path", path)

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        what = {
            CUT: "was too large to record",
            CYCLE: "referred back to a value that contains it, and was not recorded",
            MASKED: "was masked",
        }.get(self._marker[TYPE], f"was a live {self._marker.get(CLASS, 'object')}, and was not recorded")
        where = f"`{self._path}`" if self._path else "This value"
        raise UnavailableValue(
            f"{where} {what}. Supply it with an edit or with init(replay_context=...), "
            "or register its class with init(types=...) and record again."
        )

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
