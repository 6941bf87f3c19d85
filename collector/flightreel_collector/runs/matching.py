"""Exactly the runs that some filters match: all of them for figures, or the newest for a batch."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, select

from flightreel_collector.collector import Collector
from flightreel_collector.errors import Unavailable
from flightreel_collector.runs.filters import RunFilters, row_conditions
from flightreel_collector.runs.search import Search
from flightreel_collector.storage.bulk import among, rows_of
from flightreel_collector.storage.rows import Row
from flightreel_collector.storage.tables import runs

_MOST_REMEMBERED = 200_000
_LONG_CHECK = 5000
_LONG_CHECKS_AT_ONCE = 4


class _Verdicts:
    """Whether runs hold a phrase or an argument. Each page of figures asks again, and reading is slow."""

    def __init__(self) -> None:
        self.known: dict[int, bool] = {}
        self._turns = threading.Semaphore(_LONG_CHECKS_AT_ONCE)

    @contextmanager
    def checking(self, runs: int) -> Iterator[None]:
        """Each check holds a connection, and ingest must find one too."""
        if len(self.known) + runs > _MOST_REMEMBERED:
            self.known = {}
        if runs >= _LONG_CHECK and not self._turns.acquire(blocking=False):
            raise Unavailable("Several other searches are reading many runs. Try again shortly.")
        try:
            yield
        finally:
            if runs >= _LONG_CHECK:
                self._turns.release()


def conditions(
    collector: Collector, connection: Connection, filters: RunFilters, *needed: ColumnElement[bool]
) -> list[ColumnElement[bool]]:
    """They select the runs that match. Those that do not meet `needed` may be left out unread."""
    search = Search(collector, connection, filters, every=True)
    if not search.needs_check:
        return search.conditions
    verdicts, asked = collector.shared(_Verdicts), (filters.q, filters.tool, filters.argument)
    query = select(*runs.c["id", "created_ns", "version"]).where(*search.conditions, *needed)
    matching, unread = [], []
    for row in rows_of(connection, query):
        if (verdict := verdicts.known.get(hash((asked, *row)))) is None:
            unread.append(row)
        elif verdict:
            matching.append(row.id)
    with verdicts.checking(len(unread)):
        for row, verdict in search.checked(unread):
            if len(verdicts.known) < _MOST_REMEMBERED:
                verdicts.known[hash((asked, *row))] = verdict
            if verdict:
                matching.append(row.id)
    return [*row_conditions(filters), among(connection, runs.c.id, matching)]


def newest(
    collector: Collector,
    connection: Connection,
    filters: RunFilters,
    query: Select[*tuple[Any, ...]],
    limit: int,
) -> list[Row]:
    """Newest first. The query selects at least `id` and `start_ns` from runs."""
    candidates = Search(collector, connection, filters).walk(query, limit)
    return list(islice((row for row, matches in candidates if matches), limit))
