"""Finds what each alert has to tell. An occurrence has one id, whichever collector finds it and how often."""

import json
import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple
from urllib.parse import urlencode

from sqlalchemy import Connection, func, select

from flightreel.core.spanformat import Status
from flightreel_collector.alerts.messages import Event
from flightreel_collector.alerts.rules import Alert
from flightreel_collector.collector import Collector
from flightreel_collector.insights import spending
from flightreel_collector.insights.groups import Key
from flightreel_collector.runs import runs as run_service
from flightreel_collector.runs.filters import FAILED, WAITING_PAUSE, row_conditions
from flightreel_collector.runs.score_tests import BadScores, ScoreTest
from flightreel_collector.storage.debugger_tables import pauses
from flightreel_collector.storage.feedback_tables import deliveries, failure_states, sightings
from flightreel_collector.storage.rows import Row, id_of
from flightreel_collector.storage.tables import runs, scores
from flightreel_collector.storage.times import to_nanoseconds

_MINUTE_NS = 60 * 10**9
_LOOK_BACK_NS = 24 * 60 * _MINUTE_NS
"""What happened while no collector ran is still told, if it is no older than this."""
_PAUSES_LOOK_BACK_NS = 120 * _MINUTE_NS
_MOST_PAUSES = 200


class Occurrence(NamedTuple):
    subject: str
    """What it is about. Where one subject recurs, its messages are a window apart."""
    event: Event
    recurs: bool = False


def failures(connection: Connection, alert: Alert) -> Iterator[Occurrence]:
    since_ns = _since_ns(alert)
    lately = (sightings.c.noticed_ns > since_ns) | (sightings.c.regressed_ns > since_ns)
    query = select(sightings, failure_states.c.state, failure_states.c.changed_ns)
    query = query.outerjoin(failure_states, failure_states.c.id == sightings.c.group_id)
    query = query.where(sightings.c.group_id.in_(select(sightings.c.group_id).where(lately)))
    if alert.environment:
        query = query.where(sightings.c.environment == alert.environment)
    seen = set()
    for row in connection.execute(query.order_by(sightings.c.noticed_ns)).all():
        key, is_first = Key(*json.loads(row.key)), row.group_id not in seen
        seen.add(row.group_id)
        if row.state == "muted" or (alert.graph or key.graph, alert.service or key.service) != key[:2]:
            continue
        facts = key._asdict() | {
            "environment": row.environment or None,
            "code_version": row.code_version or None,
        }
        is_new = is_first and row.noticed_ns > since_ns and key.trouble in ("error", "died")
        if is_new and "new_failure" in alert.on:
            yield Occurrence(id_of("new", key.id), _event("new_failure", row.run_id, **facts))
        if (row.regressed_ns or 0) > since_ns and "regression" in alert.on:
            episode = row.changed_ns if row.state == "resolved" else row.code_version
            yield Occurrence(
                id_of("back", key.id, episode), _event("regression", row.regressed_run_id, **facts)
            )


def bad_scores(connection: Connection, alert: Alert) -> Iterator[Occurrence]:
    """For each graph and score, the runs since its last message."""
    bad = ScoreTest.of(alert.score).of_score() if alert.score else BadScores(connection).condition()
    lately = scores.c.received_ns > _since_ns(alert)
    query = select().join_from(scores, runs, runs.c.id == scores.c.run_id)
    query = query.where(bad, lately, *row_conditions(alert.filters()))
    kinds = runs.c.name, runs.c.service, scores.c.name.label("score")
    muted = set(connection.scalars(select(failure_states.c.id).where(failure_states.c.state == "muted")))
    for graph, service, score in connection.execute(query.add_columns(*kinds).distinct()).all():
        subject = Key(graph, service, "bad_score", score=score).id
        told_ns = int(last_told(connection, alert, subject) * 1e9)
        since = query.where(
            runs.c.name == graph,
            runs.c.service == service,
            scores.c.name == score,
            scores.c.received_ns > told_ns,
        )
        newest = since.add_columns(runs).order_by(scores.c.received_ns.desc()).limit(1)
        if subject not in muted and (run := connection.execute(newest).first()):
            count = connection.scalar(since.add_columns(func.count(runs.c.id.distinct())))
            yield Occurrence(subject, _event("score", run.id, **_facts(run), score=score, runs=count), True)


def waits(collector: Collector, alert: Alert) -> Iterator[Occurrence]:
    """Calls and breakpoints that wait in Approvals, and runs that paused and were not resumed."""
    matching, wait_ns = (
        row_conditions(alert.filters(replays="include")),
        int(alert.pause_minutes * _MINUTE_NS),
    )
    due_ns = time.time_ns() - wait_ns
    with collector.db.read() as connection:
        overdue = select(pauses.c.id, pauses.c.run_id).where(
            WAITING_PAUSE, pauses.c.created_at <= due_ns / 1e9
        )
        waiting = connection.execute(overdue.order_by(pauses.c.created_at.desc()).limit(_MOST_PAUSES)).all()
        theirs = select(runs).where(runs.c.id.in_([pause.run_id for pause in waiting]), *matching)
        by_id = {run.id: run for run in connection.execute(theirs)}
        began = runs.c.created_ns > max(to_nanoseconds(alert.created_at), due_ns - _PAUSES_LOOK_BACK_NS)
        stopped = runs.c.status == Status.PAUSED, ~runs.c.is_replay, began, runs.c.seen_ns <= due_ns
        query = select(*run_service.run_columns()).where(*stopped, *matching)
        paused = connection.execute(query.order_by(runs.c.created_ns.desc()).limit(_MOST_PAUSES)).all()
    for pause in waiting:
        if run := by_id.get(pause.run_id):
            event = _event("pause", run.id, **_facts(run), minutes=alert.pause_minutes)
            yield Occurrence(id_of("pause", pause.id), event)
    for run in paused:
        if not run_service.resumed_by(collector, run_service.to_run(run)):
            event = _event("pause", run.id, **_facts(run), minutes=alert.pause_minutes)
            yield Occurrence(id_of("pause", run.id), event)


def excess(collector: Collector, alert: Alert, trigger: str) -> Event | None:
    """Of the `failure_rate` or the `cost`, if it is at its limit now."""
    since = datetime.now(UTC) - timedelta(minutes=alert.window_minutes)
    filters = alert.filters(since=since)
    scope = {"graph": alert.graph, "service": alert.service, "environment": alert.environment}
    facts: dict[str, Any] = scope | {"minutes": alert.window_minutes}
    if trigger == "cost":
        spent = spending.spending(collector, filters, buckets=1, limit=1).total.cost
        path = "/costs?" + urlencode(filters.model_dump(mode="json", exclude_defaults=True))
        return (
            Event(event="cost", path=path, value=spent, limit=alert.cost, **facts)
            if spent >= alert.cost
            else None
        )
    with collector.db.read() as connection:
        matching, ended = row_conditions(filters), (runs.c.status != Status.RUNNING) | FAILED
        counts = select(func.count().filter(ended), func.count().filter(FAILED)).where(*matching)
        total, failed = connection.execute(counts).one()
        if total < alert.min_runs or failed / total < alert.failure_rate:
            return None
        latest = connection.scalar(
            select(runs.c.id).where(*matching, FAILED).order_by(runs.c.start_ns.desc()).limit(1)
        )
    return _event(
        "failure_rate", str(latest), value=failed / total, limit=alert.failure_rate, runs=total, **facts
    )


def last_told(connection: Connection, alert: Alert, subject: str) -> float:
    about = deliveries.c.alert_id == alert.id, deliveries.c.subject == subject
    return connection.scalar(select(func.max(deliveries.c.created_at)).where(*about)) or 0


def _since_ns(alert: Alert) -> int:
    window_ns = alert.window_minutes * _MINUTE_NS
    return max(to_nanoseconds(alert.created_at), time.time_ns() - _LOOK_BACK_NS - window_ns)


def _facts(run: Row) -> dict[str, Any]:
    return {"graph": run.name} | {
        name: getattr(run, name) for name in ("service", "environment", "code_version")
    }


def _event(trigger: str, run_id: str, **facts: Any) -> Event:
    return Event.model_validate({"event": trigger, "run_id": run_id, "path": f"/runs/{run_id}", **facts})
