"""Whether the database would store a span now. Anyone may ask, so finding out writes nothing."""

from sqlalchemy import select, text

from flightreel_collector.errors import Unavailable
from flightreel_collector.storage.database import Database
from flightreel_collector.storage.tables import runs

_READ_AND_WRITE = "SELECT INSERT UPDATE"
_NEEDED_BY_INGEST = {
    "runs": _READ_AND_WRITE,
    "steps": f"{_READ_AND_WRITE} DELETE",
    "frames": "SELECT INSERT",
    "large_values": "SELECT INSERT",
    "run_words": "SELECT INSERT",
    "drops": "INSERT",
    "deletions": "SELECT",
    "aliases": "SELECT INSERT",
    "early_scores": "SELECT INSERT",
    "usage": "SELECT INSERT DELETE",
    "triage_queue": "INSERT",
    "graphs": _READ_AND_WRITE,
    "graph_versions": "SELECT INSERT",
}
_GRANTS = [f"{grant} {name}" for name, grants in _NEEDED_BY_INGEST.items() for grant in grants.split()]
_MISSING_GRANTS = text(
    "SELECT needed FROM unnest(CAST(:grants AS text[])) AS needed"
    " WHERE NOT has_table_privilege(split_part(needed, ' ', 2), split_part(needed, ' ', 1))"
)


def require_ready(db: Database) -> None:
    """Raises `Unavailable`, with the cause."""
    with db.read() as connection:
        connection.execute(select(runs.c.id).limit(1))
        if not db.is_sqlite:
            if connection.scalar(text("SHOW transaction_read_only")) == "on":
                raise Unavailable("The database is read-only.")
            if missing := connection.scalars(_MISSING_GRANTS, {"grants": _GRANTS}).all():
                raise Unavailable(f"The database user lacks these grants: {', '.join(missing)}.")
    if reason := db.refusing_spans():
        raise Unavailable(f"The database refused the latest spans: {reason}.")
