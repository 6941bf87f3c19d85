"""Suites: named sets of runs. Retention leaves their runs alone, and a person can still delete one."""

import re
import time
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Select, delete, func, select, update

from flightreel.schema.runs import Page
from flightreel.schema.suites import MAX_SUITE, NAME, NewSuite, Suite, SuiteRuns
from flightreel_collector.access import audit
from flightreel_collector.access.audit import Action
from flightreel_collector.collector import Collector
from flightreel_collector.debugger.batches import filters_of
from flightreel_collector.errors import Conflict, Invalid, NotFound
from flightreel_collector.roles import Principal
from flightreel_collector.runs import matching, runs
from flightreel_collector.runs.lookup import find_run
from flightreel_collector.storage.debugger_tables import suite_runs, suites
from flightreel_collector.storage.rows import Row, moment
from flightreel_collector.storage.tables import runs as run_rows


def _counted() -> Select[*tuple[Any, ...]]:
    count = select(func.count()).where(suite_runs.c.suite == suites.c.name).scalar_subquery()
    return select(suites, count.label("runs")).order_by(suites.c.name)


def _suite(row: Row) -> Suite:
    return Suite.model_validate({**row._mapping, "created_at": moment(row.created_at)})


def _is_name(name: str) -> bool:
    return bool(re.fullmatch(NAME, name))


def _find(connection: Connection, name: str) -> Suite:
    row = connection.execute(_counted().where(suites.c.name == name)).first() if _is_name(name) else None
    if row is None:
        known = ", ".join(connection.scalars(select(suites.c.name).order_by(suites.c.name).limit(20)))
        raise NotFound(f"There is no suite {name[:100]!r}." + f" There are: {known}." * bool(known))
    return _suite(row)


def list_suites(collector: Collector, run_id: str | None = None) -> Page[Suite]:
    """By name. With `run_id`, those that hold that run."""
    query = _counted()
    with collector.db.read() as connection:
        if run_id:
            holding = select(suite_runs.c.suite).where(suite_runs.c.run_id == find_run(connection, run_id).id)
            query = query.where(suites.c.name.in_(holding))
        return Page(items=[_suite(row) for row in connection.execute(query)])


def get_suite(collector: Collector, name: str) -> Suite:
    with collector.db.read() as connection:
        return _find(connection, name)


def add(collector: Collector, who: Principal, wanted: NewSuite) -> Suite:
    """Makes the suite if it is new. Adding a run again changes nothing."""
    name = wanted.name.strip()
    if not _is_name(name):
        raise Invalid(
            "A suite's name starts with a letter or a digit. It has up to 100 of those, spaces and .-_"
        )
    run_ids = _chosen(collector, wanted)
    with collector.db.write() as connection:
        include(collector, connection, who, name, run_ids)
        if wanted.description:
            connection.execute(
                update(suites).where(suites.c.name == name).values(description=wanted.description)
            )
        return _find(connection, name)


def include(
    collector: Collector, connection: Connection, who: Principal, name: str, run_ids: Sequence[str]
) -> None:
    new = {"name": name, "description": "", "created_at": time.time(), "created_by": who.name}
    connection.execute(collector.db.insert(suites).values(new).on_conflict_do_nothing())
    connection.execute(select(suites.c.name).where(suites.c.name == name).with_for_update())
    # Taking each run's row, as retention does, settles which of the two came first.
    touch = update(run_rows).values(version=run_rows.c.version + 1)
    kept = [
        each for each in sorted(run_ids) if connection.execute(touch.where(run_rows.c.id == each)).rowcount
    ]
    if kept:
        members = [{"run_id": run_id, "suite": name} for run_id in kept]
        connection.execute(collector.db.insert(suite_runs).on_conflict_do_nothing(), members)
    if (size := _find(connection, name).runs) > MAX_SUITE:
        raise Conflict(
            f"A suite holds {MAX_SUITE:,} runs at most, and {name} would have {size:,}. Nothing was added."
        )


def remove(collector: Collector, who: Principal, name: str, run_id: str) -> Suite:
    with collector.db.write() as connection:
        _find(connection, name)
        run_id = find_run(connection, run_id).id
        if not connection.execute(
            delete(suite_runs).where(suite_runs.c.suite == name, suite_runs.c.run_id == run_id)
        ).rowcount:
            raise NotFound(f"The suite {name} does not hold run {run_id}.")
        audit.record(connection, who, Action.SUITE_REDUCED, name, run=run_id)
        return _find(connection, name)


def delete_suite(collector: Collector, who: Principal, name: str) -> None:
    """Its runs stay, until retention takes them."""
    with collector.db.write() as connection:
        size = _find(connection, name).runs
        connection.execute(delete(suites).where(suites.c.name == name))
        connection.execute(delete(suite_runs).where(suite_runs.c.suite == name))
        audit.record(connection, who, Action.SUITE_DELETED, name, runs=size)


def _chosen(collector: Collector, wanted: SuiteRuns) -> list[str]:
    """With the runs that resume them, which their replays need."""
    found = [runs.get_run(collector, given) for given in wanted.run_ids]
    if wanted.filters is not None:
        with collector.db.read() as connection:
            query = select(*runs.run_columns())
            newest = matching.newest(collector, connection, filters_of(wanted.filters), query, wanted.last)
        if not newest:
            raise NotFound("No run matches, so there is nothing to add.")
        found += map(runs.to_run, newest)
    if replay := next((run for run in found if run.replay_id), None):
        raise Invalid(f"Run {replay.id} is a replay. A suite holds recorded runs: add its original.")
    run_ids = {run.id for run in found}
    for run in found:
        if (later := runs.resumed_by(collector, run)) and later.id not in run_ids:
            run_ids.add(later.id)
            found.append(later)
    return list(run_ids)
