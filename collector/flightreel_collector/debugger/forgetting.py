"""Replays and pauses hold edits, arguments and results, so they go when their runs do."""

from collections.abc import Collection

from sqlalchemy import Connection, delete, exists, select

from flightreel_collector.storage.debugger_tables import batches, pauses, replays, suite_runs


def forget_runs(connection: Connection, run_ids: Collection[str]) -> None:
    connection.execute(delete(suite_runs).where(suite_runs.c.run_id.in_(run_ids)))
    concerned = replays.c.run_id.in_(run_ids) | replays.c.original_id.in_(run_ids)
    of_replays = pauses.c.replay_id.in_(select(replays.c.id).where(concerned))
    connection.execute(delete(pauses).where(pauses.c.run_id.in_(run_ids) | of_replays))
    if connection.execute(delete(replays).where(concerned)).rowcount:
        connection.execute(delete(batches).where(~exists().where(replays.c.batch_id == batches.c.id)))
