"""Ends what has gone silent. Every collector does this, and each step is safe to do twice."""

import time
from contextlib import AbstractAsyncContextManager

from sqlalchemy import select

from flightreel_collector.background import repeating
from flightreel_collector.collector import Collector
from flightreel_collector.debugger import pauses, queue, runners
from flightreel_collector.debugger.leases import RECONNECT_SECONDS
from flightreel_collector.errors import Unavailable


def sweep(collector: Collector) -> None:
    queue.give_up_on_silent(collector)
    queue.resume_stalled(collector)
    pauses.close_silent(collector)
    runners.remove_silent(collector)


def sweeping(collector: Collector) -> AbstractAsyncContextManager[None]:
    listening_since = last_contact = time.time()

    def chore() -> None:
        # Silence means nothing while nobody could be heard. After a start, an outage of the database
        # or a suspended machine, runners get time to reconnect.
        nonlocal listening_since, last_contact
        try:
            with collector.db.read() as connection:
                connection.execute(select(1))
        except Unavailable:
            return
        now = time.time()
        if now - last_contact > RECONNECT_SECONDS:
            listening_since = now
        last_contact = now
        if now - listening_since > RECONNECT_SECONDS:
            sweep(collector)

    return repeating(1, chore)
