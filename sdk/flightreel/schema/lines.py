"""The lines that a step of a replay executed: as its span holds them, and as people read them."""

from typing import Literal, NotRequired, Self

from pydantic import BaseModel, model_validator
from typing_extensions import TypedDict


class Container(TypedDict):
    form: Literal["list", "tuple", "set", "dict", "object"]
    type: str
    size: int
    keys: list[int] | None
    items: list[int]
    last: NotRequired[int]
    """Where items are left out: how many of those that are shown come from the end."""


class Source(TypedDict):
    path: str
    source: dict[int, str]
    """By line number: the masked text of the functions that ran."""


class Function(TypedDict):
    name: str
    file: int
    first: int
    last: int
    statements: list[tuple[int, int]]
    """The first and last line of each that could have run."""
    loops: list[tuple[int, int]]


class Call(TypedDict):
    function: int
    arguments: dict[str, int]
    """The variables as it began."""
    globals: list[str]
    beside: Literal["thread", "task"] | None


class Moment(TypedDict):
    """One execution of a statement."""

    call: int
    line: int
    changed: NotRequired[dict[str, int | None]]
    """None for a variable that was deleted."""
    caller: NotRequired[int]
    """On a function's first moment, and a generator's first after each yield: the moment that led here."""
    steps: NotRequired[list[str]]
    returned: NotRequired[int]
    yielded: NotRequired[int]
    raised: NotRequired[int]
    origin: NotRequired[int]
    """The moment at which that exception began."""
    escaped: NotRequired[bool]
    """The function ended here, by an exception."""
    left_out: NotRequired[int]
    """It stands for so many lines that were past the limit."""
    left_out_inside: NotRequired[int]
    """So many lines of the functions that it called were past the limit."""


class Trace(BaseModel):
    """Each number that names a value, a call, a function, a file or a moment is a place in that list."""

    files: list[Source]
    functions: list[Function]
    calls: list[Call]
    moments: list[Moment]
    values: list[str | Container]
    """Text is a value as Python writes it. A container's members come before it."""
    left_out: int = 0
    broke_off: bool = False

    @model_validator(mode="after")
    def _refers_to_what_is_there(self) -> Self:
        def within(numbers: list[int], count: int) -> None:
            if numbers and not 0 <= min(numbers) <= max(numbers) < count:
                raise ValueError("a number refers to nothing")

        used = [number for call in self.calls for number in call["arguments"].values()]
        for at, moment in enumerate(self.moments):
            within([moment["caller"]] if "caller" in moment else [], at)
            results = moment.get("returned"), moment.get("yielded"), moment.get("raised")
            used += [each for each in (*results, *moment.get("changed", {}).values()) if each is not None]
            within([moment["origin"]] if "origin" in moment else [], len(self.moments))
        for at, value in enumerate(self.values):
            if not isinstance(value, str):
                within(value["items"] + (value["keys"] or []), at)
                if value["keys"] is not None and len(value["keys"]) != len(value["items"]):
                    raise ValueError("keys and items differ in number")
        within(used, len(self.values))
        within([function["file"] for function in self.functions], len(self.files))
        within([call["function"] for call in self.calls], len(self.functions))
        within([moment["call"] for moment in self.moments] or [-1], len(self.calls))
        return self


class Change(BaseModel):
    path: str
    """A variable, or a part of one, such as `order['items'][2]`."""
    before: str | None = None
    """None where it is new."""
    after: str | None = None
    """None where it is gone."""


class Line(BaseModel):
    """One execution of a statement. Values are written as Python writes them, and shortened."""

    index: int
    file: str
    line: int
    function: str
    source: str
    depth: int
    """How many of the project's calls enclose it within the step."""
    beside: Literal["thread", "task"] | None = None
    arguments: dict[str, str] | None = None
    """On a function's first line: the variables that it began with."""
    changed: list[Change] = []
    steps: list[str] = []
    """The steps that it started, such as tool and model calls."""
    logs: list[str] = []
    returned: str | None = None
    yielded: str | None = None
    raised: str | None = None
    left_out: int = 0
    """Where it stands for lines that were past the limit, how many. `changed` is then of them all."""
    left_out_inside: int = 0
    """How many lines of the functions that it called were past the limit."""


class SourceFile(BaseModel):
    path: str
    source: dict[int, str]
    """By line number: the masked text of the functions that ran."""
    not_run: list[int]
    """Where the statements of those functions begin that never ran."""


class Lines(BaseModel):
    items: list[Line]
    next: str | None = None
    total: int
    left_out: int
    """How many more lines ran than are kept."""
    broke_off: bool
    """Tracing ended before the step did, at the recursion limit or by a call of `sys.settrace`."""
    raised_at: int | None
    """Of a failed step: the index of the line at which its error began."""
    files: list[SourceFile]
