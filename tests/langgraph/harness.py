"""Short forms for replaying a graph whose run may have been resumed."""

import secrets

from tests.support import replays
from tests.support.replays import Recorded as Recorded
from tests.support.replays import record as record

ScriptedDesk = replays.Person


def replay(graph, runs, step, *, desk=None, **options):
    """`runs` is a recorded run, or a list of it and those that resume it."""
    first, *later = runs if isinstance(runs, list) else [runs]
    return replays.replay(graph, first.recording(*later), step, desk, **options)


def start(graph, node, input, *, desk=None, **options):
    return replays.replay(graph, None, node, desk, graph_id="any", input=input, **options)


def thread():
    return {"configurable": {"thread_id": secrets.token_hex(4)}}
