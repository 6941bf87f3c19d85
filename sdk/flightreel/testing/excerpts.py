"""Short excerpts of long texts, so that a test does not fail at every later change of wording."""

from dataclasses import dataclass

from flightreel.core.spanformat import Json

LONG = 100
_EXCERPT, _LEAD = 60, 15


@dataclass(frozen=True, eq=False)
class Containing:
    """Equal to any text that contains this one."""

    text: str

    def __eq__(self, other: object) -> bool:
        return isinstance(other, str) and self.text in other


def shortened(value: Json, was: Json) -> Json:
    """`value` with each long text reduced to the part that tells it from what it was."""
    if isinstance(value, dict):
        return {
            key: shortened(item, was.get(key) if isinstance(was, dict) else None)
            for key, item in value.items()
        }
    if isinstance(value, list):
        before = dict(enumerate(was)) if isinstance(was, list) else {}
        return [shortened(item, before.get(at)) for at, item in enumerate(value)]
    if not isinstance(value, str) or len(value) <= LONG:
        return value
    if not isinstance(was, str) or was == value:
        return Containing(excerpt(value, 0))
    part = excerpt(value, first_difference(value, was))
    return value if part in was else Containing(part)  # as when only its end was dropped


def first_difference(one: str, other: str) -> int:
    differing = (at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))


def excerpt(text: str, at: int) -> str:
    """Around a position, in whole words if it has any."""
    start = max(0, at - _LEAD)
    if start and (space := text.find(" ", start, at)) >= 0:
        start = space + 1
    end = start + _EXCERPT
    if end < len(text) and (space := text.rfind(" ", at + _LEAD, end)) >= 0:
        end = space
    return text[start:end]
