"""Gets a deleted run's words out of SQLite's files.

FTS5 only masks what is deleted, until it next merges those parts of its index. After a deletion that
someone asked for, all parts are merged: a few pages at a time, so that ingest goes on.
"""

from flightreel_collector.storage.database import Database

_PAGES = 300
_STEPS_AT_ONCE = 5


class Scrubber:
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
