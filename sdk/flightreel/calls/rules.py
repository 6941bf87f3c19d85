"""Whether a call that the recording does not answer may run."""

from __future__ import annotations

from collections.abc import Collection
from shlex import quote

from flightreel import values
from flightreel.calls import names
from flightreel.calls.call import Call
from flightreel.core import settings
from flightreel.core.errors import HeldOutsideSteps, NotRecorded
from flightreel.core.slots import Slot
from flightreel.core.spanformat import Kind
from flightreel.debugging.state import this_process
from flightreel.replay.mode import Mode
from flightreel.schema import call_rules, hosted_tools
from flightreel.schema.call_rules import CallFacts, Way
from flightreel.schema.replays import Caveat
from flightreel.values.reading import listed

NO_LIVE_MODELS: Slot[bool] = Slot()
"""In a session: a model call that the recording does not answer ends the replay."""

_WAYS = {Mode.LIVE: Way.LIVE, Mode.READ: Way.READ, Mode.NODE: Way.REHEARSED}
MODES = {way: mode for mode, way in _WAYS.items()}


def way(call: Call, allowed: Collection[str], around: Mode, *, rehearsable: bool = False) -> Way:
    """How the call runs without a person's approval, if it may."""
    session = this_process.replay
    if session and call.kind is Kind.MODEL and session.slots.get(NO_LIVE_MODELS):
        return Way.HELD
    facts = CallFacts(
        call.kind, call.aliases(), names.is_read_only(call), call.unclassified, _hosted(call), rehearsable
    )
    return call_rules.way(facts, allowed, _WAYS[around])


def at_provider(call: Call, allowed: Collection[str]) -> str:
    """A sentence that names what a model's provider could act on during this call, if anything."""
    found = call_rules.unnamed(_hosted(call), allowed)
    return f"Its provider could act through {', '.join(found)}." if found else ""


def _hosted(call: Call) -> list[str]:
    offered = hosted_tools.acting(values.encode(call.request)) if call.kind is Kind.MODEL else []
    return call_rules.unnamed(offered, settings.current().read_only)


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
    allowed = session.request.allow if session else this_process.standby or ()
    # Between replays a model call serves nobody, and would be paid for at every import.
    idle = session is None and call.kind is Kind.MODEL and not names.naming(call, allowed)
    if not idle and way(call, allowed, Mode.NODE) is not Way.HELD:
        return
    if session:
        session.note(
            Caveat(kind="miss", name=call.name, detail="Called outside any step, so it did not run.")
        )
    raise HeldOutsideSteps(
        f"{call.name} was held and did not run, because it was called outside any step.",
        advice=f"Pass --allow {quote(call.name)} to run it.",
    )
