"""Work that a step starts and does not wait for, such as a thread that sends a receipt."""

import threading
from collections.abc import Iterator
from concurrent import futures
from contextlib import contextmanager

from flightreel.debugging.state import this_process
from flightreel.integrations import threads, workers
from flightreel.replay.session import Session

_SECONDS_FOR_EACH = 5


@contextmanager
def finishing(session: Session) -> Iterator[None]:
    """In pytest's process the fence comes down after the replay, so that work has to end before then."""
    try:
        yield
    finally:
        if this_process.for_replay and not this_process.dedicated:
            for started in session.slots.get(threads.STARTED) or ():  # it grows as they start others
                if isinstance(started, futures.Future):
                    futures.wait([started], _SECONDS_FOR_EACH)
                elif isinstance(started, threading.Timer):
                    started.cancel()
                    started.join(_SECONDS_FOR_EACH)
                elif not workers.never_ends(started):
                    started.join(_SECONDS_FOR_EACH)
