"""Each run's answer and cost, for the few runs that a page shows. Storing them would slow ingest."""

from collections.abc import Sequence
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
        found = {}
        for run_id, created_ns, version, ranks in connection.execute(ended).all():
            if (answer := answers.get((run_id, created_ns, version))) is None:
                answer = answers[run_id, created_ns, version] = _answer(connection, run_id, ranks)
            found[run_id] = answer
    for run in shown:
        run.output_preview = found.get(run.id, "")
        run.cost = None if run.id in unpriced else costs.get(run.id)


def _answer(connection: Connection, run_id: str, ranks: str) -> str:
    root_id = orjson.loads(ranks)["head"][-1]
    place = select(steps.c.frame, steps.c.byte_offset).where(steps.c.run_id == run_id, steps.c.id == root_id)
    reader = SpanReader(connection, run_id)
    with suppress(Damaged, NotFound):  # one such run must not hide the list
        for _, span, _ in reader.spans(connection.execute(place).all()):
            ((output,),) = LargeValues(reader.large_texts).in_each([[values(span).output]])
            return preview(output, "assistant")
    return ""
