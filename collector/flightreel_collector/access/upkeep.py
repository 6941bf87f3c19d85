"""What a collector with sign-in does when it starts, and now and then."""

import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from sqlalchemy import delete

from flightreel_collector.access import identity, people
from flightreel_collector.access.tokens import Kind
from flightreel_collector.background import repeating
from flightreel_collector.collector import Collector
from flightreel_collector.storage.access_tables import attempts, credentials

_log = logging.getLogger(__name__)
_TIDY_SECONDS = 60


@asynccontextmanager
async def keeping_up(collector: Collector) -> AsyncIterator[None]:
    settings = collector.settings
    if not settings.sign_in:
        yield
        return
    address = settings.public_url or settings.local_url
    people.note_address(collector, address)
    if link := people.first_admin_link(collector, address):
        _log.warning(
            "Sign-in is on, and there is no admin yet. To become the first, open within a day: %s", link
        )
    async with repeating(_TIDY_SECONDS, partial(tidy, collector)):
        yield


def tidy(collector: Collector) -> None:
    identity.note_use(collector)
    now = time.time()
    with collector.db.write() as connection:
        # An expired key stays listed, so that people can see why something stopped.
        connection.execute(
            delete(credentials).where(credentials.c.kind != Kind.KEY, credentials.c.expires_at < now)
        )
        connection.execute(delete(attempts).where(attempts.c.expires_at < now))
