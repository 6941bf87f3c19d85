"""Who did what. An entry is written in the transaction that does it, and holds no recorded value."""

from __future__ import annotations

import time
from datetime import datetime
from enum import StrEnum
from typing import TYPE_CHECKING

from pydantic import BaseModel
from sqlalchemy import Connection, insert, or_, select

from flightreel.schema.runs import Page
from flightreel_collector.roles import Principal
from flightreel_collector.storage.access_tables import audit_log
from flightreel_collector.storage.rows import new_id, page_of_rows

if TYPE_CHECKING:
    from flightreel_collector.collector import Collector

_MAX_TEXT = 1000
_MAX_DETAIL = 40_000
"""Room for the ids of a whole batch."""
_MAX_WORDS = 16


class Action(StrEnum):
    REPLAY_STARTED = "replay.started"
    REPLAY_CANCELLED = "replay.cancelled"
    BATCH_STARTED = "batch.started"
    BATCH_CANCELLED = "batch.cancelled"
    SUITE_REDUCED = "suite.reduced"
    SUITE_DELETED = "suite.deleted"
    PAUSE_DECIDED = "pause.decided"
    BREAKPOINT_ADDED = "breakpoint.added"
    BREAKPOINT_REMOVED = "breakpoint.removed"
    RUNS_DELETED = "runs.deleted"
    NOTE_DELETED = "note.deleted"
    SCORE_DELETED = "score.deleted"
    SCORE_RULE_SET = "score-rule.set"
    FAILURE_RESOLVED = "failure.resolved"
    FAILURE_MUTED = "failure.muted"
    FAILURE_REOPENED = "failure.reopened"
    ALERT_ADDED = "alert.added"
    ALERT_TESTED = "alert.tested"
    ALERT_REMOVED = "alert.removed"
    PRICE_SET = "price.set"
    PRICE_REMOVED = "price.removed"
    KEY_CREATED = "key.created"
    KEY_REVOKED = "key.revoked"
    PERSON_ADDED = "person.added"
    PERSON_REMOVED = "person.removed"
    PERSON_RESET = "person.reset"
    ROLE_CHANGED = "role.changed"
    PASSWORD_SET = "password.set"
    SIGNED_IN = "sign-in.succeeded"
    SIGN_IN_REFUSED = "sign-in.refused"


class AuditEntry(BaseModel):
    id: str
    created_at: datetime
    actor: str
    action: str
    target: str
    detail: str


def record(
    connection: Connection, who: Principal | str, action: Action, target: str, **facts: object
) -> None:
    """Facts that are empty, false or None are left out."""
    detail = "; ".join(_shown(name, value) for name, value in facts.items() if value)
    connection.execute(
        insert(audit_log).values(
            id=new_id(),
            created_at=time.time(),
            actor=who if isinstance(who, str) else who.name,
            action=action,
            target=target[:_MAX_TEXT],
            detail=detail[:_MAX_DETAIL],
        )
    )


def list_entries(
    collector: Collector,
    q: str = "",
    action: Action | None = None,
    limit: int = 100,
    cursor: str | None = None,
) -> Page[AuditEntry]:
    """Newest first. Each word of `q` is a part of the actor, the action, the target or the detail."""
    query = select(audit_log).where(audit_log.c.action == action) if action else select(audit_log)
    texts = audit_log.c["actor", "action", "target", "detail"]
    for word in q.split()[:_MAX_WORDS]:
        query = query.where(or_(*(text.icontains(word, autoescape=True) for text in texts)))
    with collector.db.read() as connection:
        return page_of_rows(
            connection, audit_log, query, lambda row: AuditEntry(**row._mapping), limit, cursor
        )


def _shown(name: str, value: object) -> str:
    name = name.replace("_", " ")
    if value is True:
        return name
    items = value if isinstance(value, list) else [value]
    return f"{name}: {', '.join(str(item)[:_MAX_TEXT] for item in items)}"
