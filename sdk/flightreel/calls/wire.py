"""A framework's model call, and the HTTP requests that it makes.

The call is one step, which keeps those requests. In a replay the framework's own code runs and each
request is served, so its events, callbacks and errors are its own, and no changed setting goes unseen.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol

from flightreel.core.spanformat import Json
from flightreel.values import Encoded, verbatim
from flightreel.wire import drafts
from flightreel.wire.records import EXIT_REQUESTS

if TYPE_CHECKING:
    from flightreel.calls.turns import Turn

EXIT_STREAMED = "read_as_stream"


class Request(Protocol):
    asks_the_model: bool

    def record(self) -> Json: ...

    def facts(self) -> dict[str, Any]: ...

    def draft(self) -> tuple[Json, dict[str, Any]] | None:
        """What stands for its record and for the facts that its reply tells, with its other facts."""


class Rebuild(BaseException):
    """Unwinds the framework's code: the request is the recorded one, but cannot be answered as that was."""


@dataclass(slots=True)
class Serving:
    recorded: list[Json]
    same_prompt: bool
    """Nothing was set aside in finding the prompt equal, so it must be the very same on the wire too."""
    explain: Callable[[Json, Json], str]
    """How recorded settings differ from today's, if they do."""
    go_live: Callable[[str], bool]
    """Given why the recording has no answer. False if the rules do not let the call run just like that."""
    turn: Turn | None
    waiting: list[Json] = field(init=False)
    lock: threading.Lock = field(default_factory=threading.Lock)

    def __post_init__(self) -> None:
        self.waiting = list(self.recorded)

    @property
    def untouched(self) -> bool:
        return len(self.waiting) == len(self.recorded)


def exit_of(requests: Sequence[Request], streamed: bool) -> dict[str, Any]:
    """A model that only downloads, as a local one may, has no wire."""
    if not any(request.asks_the_model for request in requests):
        return {}
    exit: dict[str, Any] = {EXIT_REQUESTS: Encoded([request.record() for request in requests])}
    return exit | {EXIT_STREAMED: True} if streamed else exit


def drafted(
    request: Request, exit: dict[str, Any] | None, streamed: bool
) -> tuple[Encoded, dict[str, Any]] | None:
    """The exit and the facts of a call that made only this request, if reading its reply can wait."""
    if (found := request.draft()) is None:
        return None
    whole = {drafts.KEY: found[0], **(verbatim.encoded(exit).json if exit else {})}
    return Encoded(whole | {EXIT_STREAMED: True} if streamed else whole), found[1]


def facts_of(requests: Sequence[Request]) -> dict[str, Any]:
    """Tokens add up, since a framework may continue a reply with another request."""
    facts: dict[str, Any] = {}
    for request in requests:
        for name, fact in request.facts().items():
            facts[name] = facts.get(name, 0) + fact if isinstance(fact, int) else fact
    return facts
