"""Gets the words of deleted runs out of the search index's files. Neither database does by itself."""

from sqlalchemy import Connection

from flightreel_collector.storage.database import Database

_PAGES = 300
_STEPS_AT_ONCE = 5
_GIN = "run_words_by_word"
_SMALL_GIN_BYTES = 16 << 20
_REBUILD_LOCK = 0x776F_7264


class Scrubber:
    """FTS5 only masks what is deleted, until it next merges those parts of its index.

    After a deletion that someone asked for, and whenever retention has deleted a good share of the
    runs, all parts are merged: a few pages at a time, so that ingest goes on.
    """

    def __init__(self) -> None:
        self._wanted = False
        self._merging = False

    def begin(self, db: Database) -> None:
        """A small index is done when this returns. `advance` finishes a large one."""
        self._wanted = db.is_sqlite
        for _ in range(_STEPS_AT_ONCE):
            self.advance(db)

    def advance(self, db: Database) -> bool:
        """Whether there is more to do."""
        if not (self._wanted or self._merging):
            return False
        with db.write() as connection:
            # A negative amount puts all parts into one merge, and a positive one continues it.
            pages = _PAGES if self._merging else -_PAGES
            before = connection.exec_driver_sql("SELECT total_changes()").scalar_one()
            connection.exec_driver_sql(
                "INSERT INTO run_words (run_words, rank) VALUES ('merge', ?)", (pages,)
            )
            changes = connection.exec_driver_sql("SELECT total_changes()").scalar_one() - before
            self._wanted, self._merging = self._wanted and self._merging, changes > 1
        if not self._merging:
            db.empty_log()
        return self._wanted or self._merging


def rebuild_if_doubled(db: Database) -> None:
    """GIN keeps every word that it ever held, ids included, so under retention it would never level off."""
    if db.is_sqlite or not _claim_rebuild(db):
        return
    with db.without_transaction() as connection:
        connection.exec_driver_sql(f"DROP INDEX CONCURRENTLY IF EXISTS {_GIN}_ccnew")  # left by a failed try
        connection.exec_driver_sql(f"REINDEX INDEX CONCURRENTLY {_GIN}")
        _note_size(connection)


def _claim_rebuild(db: Database) -> bool:
    with db.write() as connection:
        connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_REBUILD_LOCK})")
        sizes = f"SELECT pg_relation_size('{_GIN}'), obj_description('{_GIN}'::regclass, 'pg_class')"
        size, noted = connection.exec_driver_sql(sizes).one()
        if size < 2 * max(int(noted or 0), _SMALL_GIN_BYTES):
            return False
        _note_size(connection)  # so that no other collector starts too
        return True


def _note_size(connection: Connection) -> None:
    """The index's comment holds its size after the last rebuild."""
    size = connection.exec_driver_sql(f"SELECT pg_relation_size('{_GIN}')").scalar_one()
    connection.exec_driver_sql(f"COMMENT ON INDEX {_GIN} IS '{size}'")
