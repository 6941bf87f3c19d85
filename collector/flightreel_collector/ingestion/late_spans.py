"""Keeps a deletion in force against spans that were still on their way."""

from collections.abc import Mapping, Sequence

from sqlalchemy import Connection

from flightreel_collector.ingestion.arrivals import Arrival
from flightreel_collector.storage import deletions
from flightreel_collector.storage.deletions import Subject


def deleted_runs(connection: Connection, by_run: Mapping[str, Sequence[Arrival]]) -> list[str]:
    """Call it with the runs locked. A thread or a user may have new runs after the deletion."""
    if not deletions.any_remembered(connection):
        return []
    subjects = {run_id: _subjects(run_id, arrivals) for run_id, arrivals in by_run.items()}
    imports: list[Subject] = [("import", run_id) for run_id in by_run]
    times = deletions.times_of(connection, {*imports, *(each for own in subjects.values() for each in own)})

    def is_deleted(run_id: str) -> bool:
        imported_ns = times.get(("import", run_id), 0)
        return any(
            times.get(each, 0) > max(begun_ns, imported_ns) for each, begun_ns in subjects[run_id].items()
        )

    return [run_id for run_id in by_run if is_deleted(run_id)] if times else []


def _subjects(run_id: str, arrivals: Sequence[Arrival]) -> dict[Subject, int]:
    """What the run would go with, if that was deleted after the time given."""
    found: dict[Subject, int] = {("run", run_id): 0}
    for arrival in arrivals:
        summary = arrival.summary
        if summary.replay_of:
            found["run", summary.replay_of] = arrival.start_ns
        if summary.thread_id:
            found["thread", summary.thread_id] = arrival.start_ns
        if summary.user_id:
            found["user", summary.user_id] = arrival.start_ns
    return found
