"""What a replay does with a call that is not served. The engine acts on this, and the forecast tells it."""

import functools
import re
from collections.abc import Collection, Iterable, Sequence
from enum import Enum, auto
from typing import NamedTuple

from flightreel.core.spanformat import Kind

UNCLASSIFIED_METHODS = ("POST", "OPTIONS", "PROPFIND", "QUERY", "REPORT", "SEARCH")
"""HTTP methods that carry searches as well as writes. Any other but GET and HEAD is a known write."""


class Way(Enum):
    LIVE = auto()  # with everything inside it
    READ = auto()  # live, but a known write inside it is held
    REHEARSED = auto()  # its code runs, and each call inside it is under the rules
    HELD = auto()


class CallFacts(NamedTuple):
    kind: Kind
    aliases: Sequence[str]
    read_only: bool = False
    unclassified: bool = False
    """It may only read, for all that we can tell."""
    hosted: Sequence[str] = ()
    """What a model's provider could act on, and nobody has vouched for."""
    rehearsable: bool = False
    """It is a tool that can be rehearsed without a question."""


def way(call: CallFacts, allowed: Collection[str], around: Way | None = None) -> Way:
    """`around` is the way of the call that makes this one."""
    if around is Way.LIVE or naming(call.aliases, allowed):
        return Way.LIVE
    if call.kind is Kind.MODEL:
        return Way.HELD if unnamed(call.hosted, allowed) else Way.LIVE
    if call.read_only or (around is Way.READ and call.unclassified):
        return Way.READ
    return Way.REHEARSED if call.rehearsable else Way.HELD


def naming(aliases: Sequence[str], patterns: Iterable[str]) -> str | None:
    """The first pattern that fits one of a call's names. `*` stands for any text."""
    return next((each for each in patterns if any(map(_compiled(each).fullmatch, aliases))), None)


def unnamed(names: Iterable[str], patterns: Collection[str]) -> list[str]:
    return [name for name in names if naming([name], patterns) is None]


def aliases(kind: Kind, name: str) -> Sequence[str]:
    """A request also goes by its name without the port, and an effect such as `sql INSERT` by its family."""
    if kind in (Kind.MODEL, Kind.TOOL):
        return (name,)
    if request := re.fullmatch(r"([A-Z-]+) \[?([^/]*?)\]?(?::\d+)?(/.*)", name, re.DOTALL):
        return name, f"{request[1]} {request[2].lower()}{request[3]}"
    return name, name.partition(" ")[0]


@functools.lru_cache(maxsize=1024)
def _compiled(pattern: str) -> re.Pattern[str]:
    plain = re.sub(r"^(\S+) +https?://", r"\1 ", pattern.strip())
    return re.compile(".*".join(map(re.escape, plain.split("*"))), re.DOTALL)
