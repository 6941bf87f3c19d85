"""The runs of other services that called a run, or that it called."""

from pydantic import BaseModel
from sqlalchemy import select

from flightreel.schema.runs import Run
from flightreel_collector.collector import Collector
from flightreel_collector.runs.lookup import find_run, run_columns, to_run
from flightreel_collector.storage.tables import runs, steps

MOST = 100


class Link(BaseModel):
    run: Run
    step_id: str | None = None
    """The caller's step that made the call, if that is known."""


class Links(BaseModel):
    called_by: Link | None = None
    calls: list[Link] = []
    """The first hundred, oldest first."""
    same_trace: list[Link] = []
    """The other runs within one trace of the application's own tracing."""


def links_of(collector: Collector, run_id: str) -> Links:
    with collector.db.read() as connection:
        run = find_run(connection, run_id)
        others = select(*run_columns()).where(runs.c.step_count > 0, runs.c.id != run.id)

        def under(trace_id: str) -> list[Link]:
            within = runs.c.caller > f"{trace_id}-", runs.c.caller < f"{trace_id}."
            rows = connection.execute(others.where(*within).order_by(runs.c.start_ns, runs.c.id).limit(MOST))
            return [Link(run=to_run(row), step_id=row.caller.partition("-")[2]) for row in rows]

        found = Links(calls=under(run.id))
        trace_id, _, span_id = (run.caller or "").partition("-")
        if trace_id and (caller := connection.execute(others.where(runs.c.id == trace_id)).first()):
            found.called_by = Link(run=to_run(caller), step_id=span_id)
        elif trace_id:
            found.same_trace = [Link(run=link.run) for link in under(trace_id)]

        # A step may not have arrived yet, and a proxy on the way may have put in a span of its own.
        for caller_id, links in (
            (run.id, found.calls),
            (trace_id, [found.called_by] if found.called_by else []),
        ):
            if links:
                named = steps.c.id.in_([link.step_id for link in links])
                known = set(connection.scalars(select(steps.c.id).where(steps.c.run_id == caller_id, named)))
                for link in links:
                    link.step_id = link.step_id if link.step_id in known else None
    return found
