"""Whether a group of failures is open, resolved, muted or back again."""

import json
import time
from collections import defaultdict
from collections.abc import Collection
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import Connection, delete, func, insert, select, update

from flightreel.core.spanformat import Status
from flightreel_collector.access import audit
from flightreel_collector.access.audit import Action
from flightreel_collector.collector import Collector
from flightreel_collector.errors import Invalid, NotFound
from flightreel_collector.insights.groups import Groups, Key
from flightreel_collector.roles import Principal
from flightreel_collector.runs.filters import DIED
from flightreel_collector.storage.feedback_tables import failure_states, sightings
from flightreel_collector.storage.rows import Row
from flightreel_collector.storage.tables import runs, triage_queue
from flightreel_collector.storage.times import from_nanoseconds

State = Literal["open", "regressed", "resolved", "muted"]

_BATCH = 500
_LOCK = "triage"
# A run that is silent for less may only have lost its connection.
_DEAD_AFTER_NS, _DEAD_WITHIN_NS = 120 * 10**9, 6 * 3600 * 10**9
_ACTIONS = {
    "open": Action.FAILURE_REOPENED,
    "resolved": Action.FAILURE_RESOLVED,
    "muted": Action.FAILURE_MUTED,
}


class Regression(BaseModel):
    run_id: str
    code_version: str | None
    """The version that brought it back."""
    noticed_at: datetime


class Triage(BaseModel):
    state: State = "open"
    changed_by: str | None = None
    changed_at: datetime | None = None
    regression: Regression | None = None


class StateChange(BaseModel):
    model_config = ConfigDict(extra="forbid")

    state: Literal["open", "resolved", "muted"]
    next_version: bool = Field(
        default=False,
        description="The fix is not deployed yet: the versions that have failed may fail again.",
    )


def states_of(connection: Connection) -> dict[str, Triage]:
    """By group id. A group that is absent is open."""
    found: dict[str, Triage] = defaultdict(Triage)
    for row in connection.execute(select(failure_states)):
        found[row.id] = Triage(
            state=row.state, changed_by=row.changed_by, changed_at=from_nanoseconds(row.changed_ns)
        )
    returns = select(sightings).where(sightings.c.regressed_ns.is_not(None))
    for row in connection.execute(returns.order_by(sightings.c.regressed_ns.desc())):
        found[row.group_id].state = "regressed"
        found[row.group_id].regression = Regression(
            run_id=row.regressed_run_id,
            code_version=row.code_version or None,
            noticed_at=from_nanoseconds(row.regressed_ns),
        )
    return dict(found)


def change_state(collector: Collector, who: Principal, group_id: str, change: StateChange) -> Triage:
    if change.next_version and change.state != "resolved":
        raise Invalid("`next_version` goes with the state `resolved`.")
    catch_up(collector)
    with collector.db.read() as connection:
        groups = Groups(connection)
        keys = (key for key, _ in groups.totals([runs.c.start_ns.is_not(None)], func.count()))
        if not (key := next((key for key in keys if key.id == group_id), None)):
            raise NotFound(f"There is no group of failures {group_id[:80]!r}. Its runs may have expired.")
        versions = set(connection.scalars(groups.select(key, runs.c.code_version).distinct())) - {None}
    if change.next_version and not versions:
        raise Invalid("These runs have no code version, so a next one cannot be told. Resolve it at once.")
    columns = {
        "state": change.state,
        "changed_ns": time.time_ns(),
        "changed_by": who.name,
        "old_versions": json.dumps(sorted(versions) if change.next_version else []),
    }
    row = collector.db.insert(failure_states).values(id=group_id, **columns)
    with collector.db.write_alone(_LOCK) as connection:
        connection.execute(row.on_conflict_do_update(index_elements=["id"], set_=columns))
        seen = update(sightings).where(sightings.c.group_id == group_id)
        connection.execute(seen.values(regressed_ns=None, regressed_run_id=None))
        facts = {name: value for name, value in key._asdict().items() if name != "error_type"}
        audit.record(
            connection, who, _ACTIONS[change.state], group_id, **facts, next_version=change.next_version
        )
        return states_of(connection)[group_id]


def catch_up(collector: Collector) -> bool:
    """Looks at some of the runs that have failed or were scored since. Whether more may wait."""
    waiting = select(triage_queue).limit(_BATCH)
    with collector.db.read() as connection:
        if not connection.execute(waiting.limit(1)).first():
            return False
    with collector.db.write_alone(_LOCK) as connection:
        taken = connection.execute(waiting).all()
        _notice(connection, {row.run_id for row in taken})
        for row in taken:  # by its whole key: the run may have changed again meanwhile
            this = triage_queue.c.run_id == row.run_id, triage_queue.c.version == row.version
            connection.execute(delete(triage_queue).where(*this))
    return len(taken) == _BATCH


def notice_deaths(collector: Collector) -> None:
    """Nothing arrives to say that a process has fallen silent."""
    now_ns = time.time_ns()
    silent = runs.c.created_ns > now_ns - _DEAD_WITHIN_NS, runs.c.seen_ns < now_ns - _DEAD_AFTER_NS, DIED
    latest = select(runs.c.id).where(*silent).order_by(runs.c.created_ns.desc()).limit(_BATCH)
    with collector.db.read() as connection:
        dead = connection.scalars(latest).all()
    if dead:
        with collector.db.write_alone(_LOCK) as connection:
            _notice(connection, dead)


def _notice(connection: Connection, run_ids: Collection[str]) -> None:
    """Safe to repeat."""
    groups, by_group = Groups(connection), defaultdict(list)
    theirs = runs.c.id.in_(run_ids), ~runs.c.is_replay, runs.c.start_ns.is_not(None)
    for key, run in Groups(connection, run_ids).runs(theirs):
        by_group[key].append(run)
    for key, failed in by_group.items():
        decided = connection.execute(select(failure_states).where(failure_states.c.id == key.id)).first()
        known = _sightings(connection, key) or _first_sightings(connection, groups, key, failed)
        for run in failed:
            place = run.environment or "", run.code_version or ""
            returned = _is_after_fix(run, decided)
            if place not in known:
                if not decided or decided.state == "open":
                    returned = _was_gone(connection, groups, key, run, {version for _, version in known})
                _add_sighting(connection, key, place, run.id, run.seen_ns)
            if returned and not known.get(place):
                here = sightings.c.environment == place[0], sightings.c.code_version == place[1]
                mark = update(sightings).where(sightings.c.group_id == key.id, *here)
                connection.execute(mark.values(regressed_ns=time.time_ns(), regressed_run_id=run.id))
            known[place] = returned or known.get(place, False)


def _sightings(connection: Connection, key: Key) -> dict[tuple[str, str], bool]:
    """By environment and code version, whether it has regressed there."""
    rows = connection.execute(select(sightings).where(sightings.c.group_id == key.id))
    return {(row.environment, row.code_version): row.regressed_ns is not None for row in rows}


def _first_sightings(
    connection: Connection, groups: Groups, key: Key, fresh: Collection[Row]
) -> dict[tuple[str, str], bool]:
    """The group may be older than this table: it is then no new failure."""
    where = runs.c["environment", "code_version"]
    earlier = groups.select(key, *where, func.min(runs.c.id), func.min(runs.c.seen_ns))
    earlier = earlier.where(runs.c.seen_ns < min(run.seen_ns for run in fresh)).group_by(*where)
    for environment, version, run_id, seen_ns in connection.execute(earlier).all():
        _add_sighting(connection, key, (environment or "", version or ""), run_id, seen_ns)
    return _sightings(connection, key)


def _add_sighting(
    connection: Connection, key: Key, place: tuple[str, str], run_id: str, seen_ns: int
) -> None:
    where = {"group_id": key.id, "environment": place[0], "code_version": place[1]}
    connection.execute(
        insert(sightings).values(**where, key=json.dumps(key), run_id=run_id, noticed_ns=seen_ns)
    )


def _is_after_fix(run: Row, decided: Row | None) -> bool:
    """A run that began before the decision says nothing of the fix, however late it arrives."""
    return bool(
        decided
        and decided.state == "resolved"
        and run.start_ns > decided.changed_ns
        and run.code_version not in json.loads(decided.old_versions)
    )


def _was_gone(connection: Connection, groups: Groups, key: Key, run: Row, failed_in: set[str]) -> bool:
    """Whether, since it last failed, the graph has run on a version in which it never did."""
    if not run.code_version or not failed_in or run.code_version in failed_in:
        return False
    before = runs.c.start_ns < run.start_ns, runs.c.environment == run.environment
    last_ns = connection.scalar(groups.select(key, func.max(runs.c.start_ns)).where(*before))
    if last_ns is None:
        return False
    same_graph = runs.c.name == key.graph, runs.c.service == key.service, ~runs.c.is_replay
    clean = runs.c.code_version.not_in([*failed_in, run.code_version]), runs.c.status == Status.OK
    between = select(runs.c.id).where(runs.c.start_ns > last_ns, *before, *same_graph, *clean)
    return connection.scalar(between.limit(1)) is not None
