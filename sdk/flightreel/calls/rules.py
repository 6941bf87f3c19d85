"""Whether a call that the recording does not answer may run."""

from __future__ import annotations

from collections.abc import Collection
from shlex import quote

from flightreel import values
from flightreel.calls import names
from flightreel.calls.call import Call
from flightreel.core import settings
from flightreel.core.errors import NotRecorded, Unanswered
from flightreel.core.spanformat import Kind
from flightreel.debugging.state import this_process
from flightreel.replay.mode import Mode
from flightreel.schema import hosted_tools
from flightreel.schema.replays import Caveat
from flightreel.values.reading import listed


def live_mode(call: Call, allowed: Collection[str], around: Mode) -> Mode | None:
    """How the call runs without a person's approval, or None if it must be held."""
    if around is Mode.LIVE or names.naming(call, allowed):
        return Mode.LIVE
    if call.kind is Kind.MODEL:
        return None if at_provider(call, allowed) else Mode.LIVE
    # A read-only tool vouches for its own requests and statements, but not for other tools.
    if names.is_read_only(call) or (around is Mode.READ and call.kind is not Kind.TOOL):
        return Mode.READ
    return None


def at_provider(call: Call, allowed: Collection[str]) -> str:
    """A sentence that names what a model's provider could act on during this call, if anything."""
    offered = hosted_tools.acting(call.request) if call.kind is Kind.MODEL else []
    found = names.unnamed(offered, [*allowed, *settings.current().read_only])
    return f"Its provider could act through {', '.join(found)}." if found else ""


def stand_ins(call: Call) -> str:
    """A sentence that names the values which the recording withheld and this call would send, if any."""
    found = [*values.stand_ins(call.request), *values.stand_ins(call.unrecorded())]
    if not found:
        return ""
    return f"It would send values that the recording does not hold: {listed(found, 'the request')}."


def not_recorded(call: Call, why: str) -> NotRecorded:
    return NotRecorded(f"{call.name} is not answered by the recording, and nothing may go live here. {why}")


def check_outside_steps(call: Call) -> None:
    """At import, in a graph's factory or in a stray thread, no step exists in which to wait."""
    session = this_process.replay
    if session and session.offline:
        raise not_recorded(call, "It was called outside any step.")
    if live_mode(call, session.request.allow if session else this_process.standby or (), Mode.NODE):
        return
    if session:
        session.note(
            Caveat(kind="miss", name=call.name, detail="Called outside any step, so it did not run.")
        )
    raise Unanswered(
        f"{call.name} was held and did not run, because it was called outside any step. "
        f"Pass --allow {quote(call.name)} to run it."
    )
