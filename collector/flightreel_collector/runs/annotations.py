"""What people add to a run: a pin, a verdict and notes. The recording itself never changes."""

import secrets
import time
from datetime import datetime

from pydantic import BaseModel
from sqlalchemy import Connection, delete, func, insert, select, update

from flightreel.schema.runs import Run
from flightreel_collector.access import audit
from flightreel_collector.access.audit import Action
from flightreel_collector.collector import Collector
from flightreel_collector.errors import Conflict, Forbidden, Invalid, NotFound
from flightreel_collector.roles import Permission, Principal
from flightreel_collector.runs.lookup import find_run, to_run
from flightreel_collector.storage.tables import notes, runs, steps, triage_queue
from flightreel_collector.storage.times import from_nanoseconds

MAX_NOTE = 10_000
MAX_NOTES = 1000


class Note(BaseModel):
    id: str
    run_id: str
    step_id: str
    author: str
    text: str
    created_at: datetime


def set_pinned(collector: Collector, run_id: str, pinned: bool) -> Run:
    """Retention never deletes a pinned run."""
    with collector.db.write() as connection:
        return lock_run(connection, run_id, pinned=pinned)


def mark_wrong(collector: Collector, run_id: str, wrong: bool) -> Run:
    with collector.db.write() as connection:
        run = lock_run(connection, run_id, marked_wrong=wrong)
        version = connection.scalar(select(runs.c.version).where(runs.c.id == run.id))
        connection.execute(insert(triage_queue).values(run_id=run.id, version=version))
    return run


def list_notes(collector: Collector, run_id: str) -> list[Note]:
    """Oldest first."""
    with collector.db.read() as connection:
        query = select(notes).where(notes.c.run_id == find_run(connection, run_id).id)
        rows = connection.execute(query.order_by(notes.c.created_ns, notes.c.id)).mappings()
        return [Note(**row, text=row["body"], created_at=from_nanoseconds(row["created_ns"])) for row in rows]


def add_note(collector: Collector, who: Principal, run_id: str, step_id: str, text: str) -> Note:
    text = text.replace("\r\n", "\n").strip()
    if not 0 < len(text) <= MAX_NOTE:
        raise Invalid(f"A note has 1 to {MAX_NOTE:,} characters, and this has {len(text):,}.")
    with collector.db.write() as connection:
        run_id = lock_run(connection, run_id).id
        step = select(steps.c.id).where(steps.c.run_id == run_id, steps.c.id == step_id.lower())
        if not connection.scalar(step):
            raise NotFound(f"Run {run_id} has no step {step_id[:80]!r}.")
        if connection.scalar(select(func.count()).where(notes.c.run_id == run_id)) == MAX_NOTES:
            raise Conflict(f"A run holds at most {MAX_NOTES:,} notes. Delete one first.")
        new = {"id": secrets.token_hex(8), "run_id": run_id, "step_id": step_id.lower(), "author": who.name}
        statement = insert(notes).values(**new, body=text, created_ns=time.time_ns()).returning(notes)
        row = connection.execute(statement).one()
    return Note(**row._mapping, text=row.body, created_at=from_nanoseconds(row.created_ns))


def delete_note(collector: Collector, who: Principal, run_id: str, note_id: str) -> None:
    with collector.db.write() as connection:
        run = lock_run(connection, run_id)
        this = (notes.c.run_id == run.id, notes.c.id == note_id)
        author = connection.scalar(select(notes.c.author).where(*this))
        if author is None:
            raise NotFound(f"The run has no note {note_id[:80]!r}.")
        if author != who.name and not who.may(Permission.ADMINISTER):
            raise Forbidden(f"Only {author} or an admin may delete this note.")
        connection.execute(delete(notes).where(*this))
        audit.record(connection, who, Action.NOTE_DELETED, note_id, author=author, graph=run.name, run=run.id)


def lock_run(connection: Connection, run_id: str, **columns: bool) -> Run:
    """Locks the run against deletion, and tells those who watch it."""
    run_id = find_run(connection, run_id).id
    connection.execute(update(runs).where(runs.c.id == run_id).values(version=runs.c.version + 1, **columns))
    return to_run(find_run(connection, run_id))
