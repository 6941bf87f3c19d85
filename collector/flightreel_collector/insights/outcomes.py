"""Each run's answer and cost, for the few runs that a page shows. Storing them would slow ingest."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import orjson
from sqlalchemy import Connection, select

from flightreel.core.spanformat import Status
from flightreel.schema.large_values import LargeValues
from flightreel.schema.runs import Run
from flightreel_collector.collector import Collector
from flightreel_collector.conventions import values
from flightreel_collector.conventions.previews import preview
from flightreel_collector.errors import Damaged, NotFound
from flightreel_collector.insights.costs import run_costs
from flightreel_collector.storage.bulk import rows_of
from flightreel_collector.storage.frames import small_runs
from flightreel_collector.storage.spans import SpanReader
from flightreel_collector.storage.tables import runs, steps

_MOST_KEPT = 5000


class _Answers(dict[tuple[str, int, int], str]):
    """By a run's id, its arrival and its version. A list is read again and again."""


def fill_in(collector: Collector, shown: Sequence[Run]) -> None:
    if not shown:
        return
    answers, theirs = collector.shared(_Answers), runs.c.id.in_([run.id for run in shown])
    if len(answers) > _MOST_KEPT:
        answers.clear()
    with collector.db.read() as connection:
        costs, unpriced = run_costs(connection, theirs)
        ended = select(*runs.c["id", "created_ns", "version", "ranks"]).where(
            theirs, runs.c.status == Status.OK
        )
        editions = {row.id: (tuple(row[:3]), row.ranks) for row in rows_of(connection, ended)}
        found = {run_id: answers.get(edition) for run_id, (edition, _) in editions.items()}
        unread = {run_id: editions[run_id][1] for run_id, answer in found.items() if answer is None}
        for run_id, answer in _answers(connection, unread):
            found[run_id] = answers[editions[run_id][0]] = answer
    for run in shown:
        run.output_preview = found.get(run.id) or ""
        run.cost = None if run.id in unpriced else costs.get(run.id)


def _answers(connection: Connection, ranks: dict[str, str]) -> Iterator[tuple[str, str]]:
    """While spans arrive, every run at the top of a list is new, so they are fetched together."""
    if not ranks:
        return
    roots = {run_id: orjson.loads(text)["head"][-1] for run_id, text in ranks.items()}
    places = select(*steps.c["run_id", "id", "frame", "byte_offset"])
    places = places.where(steps.c.run_id.in_(roots), steps.c.id.in_(roots.values()))
    fetched = small_runs(connection, roots)
    for place in rows_of(connection, places):
        if place.id == roots[place.run_id]:
            reader = SpanReader(connection, place.run_id, fetched[place.run_id])
            with suppress(Damaged, NotFound):  # one such run must not hide the list
                [(_, span, _)] = reader.spans([place])
                ((output,),) = LargeValues(reader.large_texts).in_each([[values(span).output]])
                yield place.run_id, preview(output, "assistant")
