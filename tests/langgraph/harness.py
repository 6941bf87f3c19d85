"""Short forms for replaying a graph whose run may have been resumed."""

import secrets

from tests.support import replays
from tests.support.replays import Recorded as Recorded
from tests.support.replays import record as record


def replay(graph, runs, step, *, person=None, **options):
    """`runs` is a recorded run, or a list of it and those that resume it."""
    first, *later = runs if isinstance(runs, list) else [runs]
    return replays.replay(graph, first.recording(*later), step, person, **options)


def start(graph, node, input, *, person=None, **options):
    return replays.replay(graph, None, node, person, graph_id="any", input=input, **options)


def thread():
    return {"configurable": {"thread_id": secrets.token_hex(4)}}
