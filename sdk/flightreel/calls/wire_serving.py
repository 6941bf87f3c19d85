"""Decides whether a framework's model call that equals a recorded one is served from its requests."""

import re
from collections.abc import Callable

import orjson

from flightreel import values
from flightreel.calls.call import Call
from flightreel.calls.matching import RecordedCalls
from flightreel.calls.probe import Match
from flightreel.calls.turns import Turn
from flightreel.calls.wire import EXIT_STREAMED, Serving
from flightreel.core.spanformat import Json
from flightreel.debugging.state import this_process
from flightreel.values.stable import stable
from flightreel.wire.records import EXIT_REQUESTS

_CALL_IDS = re.compile(rb'call_id":"[^"]*').findall


def of(
    call: Call, match: Match, calls: RecordedCalls | None, go_live: Callable[[str], bool], turn: Turn | None
) -> Serving | None:
    """None for a model with no wire, a recording from 0.1, and a reply that is served whatever is asked."""
    recorded = match.recorded
    if not (call.has_wire and calls and recorded and EXIT_REQUESTS in recorded.exit):
        return None
    if match.by_turn or call.comparable(match.request) is None:
        return None
    if recorded.exit.get(EXIT_STREAMED, False) != call.streamed:
        return None
    # An export may have replaced personal details in the prompt, which its checksums still count.
    offline = bool(this_process.replay and this_process.replay.offline)
    same_prompt = not offline and _is_the_same(recorded.state.input, match.request)
    return Serving(recorded.exit[EXIT_REQUESTS], same_prompt, calls.explain, go_live, turn)


def _is_the_same(then: Json, now: Json) -> bool:
    """With the same times and ids, and with nothing masked."""
    if stable(then) != stable(now) or values.lossy_paths(then):
        return False
    return _CALL_IDS(orjson.dumps(then)) == _CALL_IDS(orjson.dumps(now))
