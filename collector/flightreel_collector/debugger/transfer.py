"""What moves with a run besides its spans: its pin, mark, notes and scores, and the replay that made it."""

from collections.abc import Sequence
from contextlib import suppress

from sqlalchemy import Connection, exists, select, update

from flightreel.runfiles.entry import Entry, KeptNote
from flightreel.schema.replays import Outcome, Replay
from flightreel_collector.collector import Collector
from flightreel_collector.debugger import queue, replays, suites
from flightreel_collector.errors import NotFound
from flightreel_collector.roles import Permission, Principal
from flightreel_collector.runs import annotations, feedback, runs
from flightreel_collector.runs.lookup import find_run
from flightreel_collector.storage import deletions, scores
from flightreel_collector.storage.debugger_tables import replays as replay_rows
from flightreel_collector.storage.tables import notes
from flightreel_collector.storage.tables import runs as run_rows
from flightreel_collector.storage.times import to_nanoseconds


def entry_of(collector: Collector, run_id: str) -> Entry:
    run = runs.get_run(collector, run_id)
    later = runs.resumed_by(collector, run)
    kept = [KeptNote(**dict(note)) for note in annotations.list_notes(collector, run.id)]
    entry = Entry(run=run, notes=kept, resumed_by=later.id if later else None)
    entry.scores = feedback.list_scores(collector, run.id)
    entry.suites = [suite.name for suite in suites.list_suites(collector, run.id).items]
    if run.replay_id:
        with suppress(NotFound):  # its spans came without it
            entry.replay = replays.get_replay(collector, run.id)
    return entry


def expect(collector: Collector, run_ids: Sequence[str]) -> None:
    """Lets the spans of these runs in, even if they were deleted here."""
    with collector.db.write() as connection:
        if deletions.any_remembered(connection):
            deletions.remember(collector.db, connection, [("import", run_id) for run_id in run_ids])


def restore(collector: Collector, who: Principal, entries: Sequence[Entry]) -> None:
    """For runs whose spans are stored. It only adds, so repeating it changes nothing."""
    with collector.db.write() as connection:
        for entry in sorted(entries, key=lambda entry: entry.run.id):  # the order in which ingest locks
            stored = find_run(connection, entry.run.id)
            marks = {name: True for name in ("pinned", "marked_wrong") if getattr(entry.run, name)}
            this = run_rows.c.id == stored.id
            connection.execute(update(run_rows).where(this).values(version=run_rows.c.version + 1, **marks))
            for note in entry.notes:
                row = {"run_id": stored.id, "id": note.id, "step_id": note.step_id, "body": note.text}
                insert = collector.db.insert(notes).values(
                    **row, author=_credited(note.author, who), created_ns=to_nanoseconds(note.created_at)
                )
                connection.execute(insert.on_conflict_do_nothing())
            if entry.scores:
                rows = [
                    scores.columns_of(each) | {"author": _scorer(each.author, who)} for each in entry.scores
                ]
                scores.add(collector.db, connection, stored.id, rows)
            for name in entry.suites:
                suites.include(collector, connection, who, name, [stored.id])
            if entry.replay and entry.replay.id == stored.replay_id:
                _restore_replay(collector, connection, who, entry.replay)


def _restore_replay(collector: Collector, connection: Connection, who: Principal, replay: Replay) -> None:
    """It always arrives ended, so that no runner ever takes it."""
    if connection.scalar(select(exists().where(replay_rows.c.run_id == replay.run_id))):
        return
    outcome = Outcome(status="unfinished", error="It was exported before it ended.")
    if replay.ended and replay.status not in ("queued", "running"):
        outcome = Outcome.model_validate(dict(replay))
    row = replays.new_row(who, replay.request, replay.graph_id) | queue.ending(outcome)
    row.update(
        id=replay.id,
        run_id=replay.run_id,
        runner_id=None,
        created_by=_credited(replay.created_by or who.name, who),
        created_at=replay.created_at.timestamp(),
        ended_at=(replay.ended_at or replay.created_at).timestamp(),
    )
    connection.execute(collector.db.insert(replay_rows).values(row).on_conflict_do_nothing())


def _scorer(author: str, who: Principal) -> str:
    return author if author == scores.APPLICATION else _credited(author, who)


def _credited(author: str, who: Principal) -> str:
    """A file can name anyone, so only an admin's import passes for the author's own words."""
    trusted = author == who.name or who.may(Permission.ADMINISTER)
    return author if trusted else f"{author} (imported by {who.name})"
