"""What an adapter says about one call."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from typing import TYPE_CHECKING, Any

from flightreel import values
from flightreel.core.spanformat import Json, Kind

if TYPE_CHECKING:
    from flightreel.calls.active import ActiveCall
    from flightreel.calls.turns import Turn
    from flightreel.recording import LiveStep
    from flightreel.schema.replays import Decision


CALL_ID = "gen_ai.tool.call.id"
"""The attribute for the id that a model gave a tool call. A served result gets today's."""


class Rejected(Exception):
    """A person, or an approval gate's time-out, did not let this call run."""


class Call:
    """One call that is about to be made.

    The defaults suit a function of plain arguments. An adapter overrides the methods whose
    library wants something else. A *result* is what the library returns; an *output* is what the
    step records of it.
    """

    entry: dict[str, Any] | None = None
    """What a replay needs in order to start at this call. It is not matched."""
    earlier: Collection[str] = ()
    """The ids of the caller's own recorded calls that lie behind it, if it was restored midway."""
    chosen = False
    """True if it carries out the chosen step, which was only the request to approve it."""
    decided: Decision | None = None
    """A person's answer that was given before the call began, at the node that makes it."""
    has_wire = False
    """True for a model call whose code may run in a replay, with the HTTP requests that it makes served."""
    awaited = False
    """It is made on an event loop, where a time-out can cancel it."""
    fixed = False
    """It can be run or rejected, but not edited or answered."""
    why_unrecorded = ""
    """Where the adapter knows why a recording would lack the call: the cause, and what to do."""

    def __init__(
        self,
        kind: Kind,
        name: str,
        request: Any,
        *,
        read_only: bool = False,
        unclassified: bool = False,
        code: Any = None,
        state: Any = None,
        runs_graph: bool = False,
        attributes: dict[str, Any] | None = None,
    ) -> None:
        self.kind = kind
        self.name = name
        self.request = request
        """The step's input, as a live object. An edit replaces it."""
        self.read_only = read_only or getattr(code, "flightreel_read_only", False) is True
        self.unclassified = unclassified
        """It may read or write, as a POST may, so the mark of a read-only tool around it covers it.
        A call that is neither this nor read-only is a known write."""
        self.code = code
        """A tool's function. The call is served only while that is unchanged."""
        self.state = state
        """What else the result depends on, such as injected state. It is matched, but not edited."""
        self.runs_graph = runs_graph
        """A mere wrapper around a graph executes like a node: never served, never held."""
        self.attributes = attributes or {}
        self.streamed = False

    # Recording

    def to_record(self, value: Any) -> Any:
        """The request or the output as it is handed to the step, which may be `Encoded` already."""
        return value

    def draft(self, result: Any) -> Json:
        """What the spool may hold in place of the output, the facts and the exit: see `wire/drafts.py`."""
        return None

    def to_output(self, result: Any) -> Any:
        return result

    def facts(self, result: Any) -> dict[str, Any]:
        """Attributes that only the result tells, such as tokens."""
        return {}

    def exit(self) -> dict[str, Any] | None:
        """What the call did to the graph besides returning, for `repeat`."""
        return None

    def failure(self, result: Any) -> Exception | None:
        """The error that a result stands for, where the library returns it instead of raising."""
        return None

    def end_by_signal(self, error: BaseException, step: LiveStep) -> bool:
        """If `error` is a framework's control flow, such as an interrupt, end the step and say so."""
        return False

    def join(self, chunks: list[Any]) -> Any:
        """The result that a stream's chunks add up to."""
        return chunks

    def follow(self, result: Any, active: ActiveCall) -> bool:
        """If the result's body is still to be read, arrange to finish the call then, and say so."""
        return False

    def drain(self, result: Any) -> Any:
        """The result with its body read, for a person to see."""
        return result

    async def adrain(self, result: Any) -> Any:
        return self.drain(result)

    # Matching

    def comparable(self, request: Json) -> Json:
        """The part of an encoded request, recorded or new, that decides the result."""
        return request

    def aliases(self) -> Sequence[str]:
        """The names by which `allow`, `stubs` and `read_only` may mean this call."""
        return (self.name,)

    def unrecorded(self) -> Any:
        """What would be sent besides the request, to be searched for masked values."""
        return None

    def is_invalid(self) -> bool:
        """True if the library will turn the call down before any of its code runs."""
        return False

    def brief(self) -> str:
        """What it asks, in a line, where its name says too little for the label of a live call."""
        return ""

    def steers(self, output: Json) -> bool:
        """True if this recorded output directs the graph, so that other state is no reason to hold it."""
        return False

    def can_serve(self, output: Json) -> bool:
        """False if the recording kept too little of this output to stand in for it."""
        return True

    def doubt(self, output: Json) -> str:
        """A sentence on what the recording lacks, if serving this output may mislead."""
        return ""

    def mismatch(self, entry: dict[str, Json]) -> str:
        """A sentence on how the call differs from an equal one with this `entry`, where that may matter."""
        return ""

    # Serving

    def to_request(self, edit: Json) -> Any:
        """The request that a person's edit stands for. Raises ValueError if it does not fit."""
        return patched(self.request, edit)

    def to_result(self, output: Json) -> Any:
        """The result that a recorded output stands for."""
        return values.decode(output)

    def repeat(self, exit: dict[str, Json]) -> None:
        """Do again what the recorded call's `exit` describes."""

    def breaks_off(self, error: Exception) -> bool:
        """Say so if the result is to raise this recorded error itself, once it has been read that far."""
        return False

    def takes_turn(self, turn: Turn) -> bool:
        """Say so if the result will wait for its turn as it is read, and then end it."""
        return False

    def from_answer(self, answer: Json) -> Any:
        """The result that a person's answer or a stub stands for. Raises ValueError if none."""
        return self.to_result(answer)

    def rejected(self, reason: str) -> Any:
        """The result that tells the caller that the call did not run."""
        raise Rejected(reason)

    def pause_again(self, value: Json) -> None:
        """Raise the framework's interrupt, as the recorded call did. Returning means it cannot."""

    def split(self, result: Any) -> Iterable[Any]:
        """A result as a stream's chunks."""
        return result if isinstance(result, list) else [result]


def patched(live: Any, edit: Json) -> Any:
    """`edit`, decoded, but with the live value wherever it changes nothing.

    A person sees a secret or a client only as a marker, and leaving that alone must keep the real one.
    """
    shown = values.encode(live)
    if shown == edit:
        return live
    if type(live) is dict and type(edit) is dict and "$type" not in edit and "$type" not in shown:
        return {
            name: live[name] if name in live and shown.get(name) == item else patched(live.get(name), item)
            for name, item in edit.items()
        }
    if type(live) is list and type(edit) is list and len(live) == len(edit):
        return list(map(patched, live, edit))
    return values.decode(edit)
