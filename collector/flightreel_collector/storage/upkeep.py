"""What an operator does to a database: back up SQLite, or spread Postgres over Citus."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import exc, text

from flightreel_collector.errors import Conflict, Invalid, NotFound
from flightreel_collector.storage.database import Database
from flightreel_collector.storage.engines import WAIT_SECONDS, parse_url, sqlite_path
from flightreel_collector.storage.tables import PARTS_OF_A_RUN


def back_up(address: str, target: Path) -> None:
    """The copy is one moment's state. It appears under its name only once it is whole."""
    url = parse_url(address)
    if url.get_backend_name() != "sqlite":
        raise Invalid("This command copies SQLite databases. Back up Postgres with pg_dump.")
    if not (source := sqlite_path(url)).is_file():
        raise NotFound(f"There is no database at {source}: name it with --db.")
    if target.exists():
        raise Conflict(f"{target} exists: choose another name, or remove it first.")
    try:
        with TemporaryDirectory(dir=target.parent, prefix=".backup-") as folder:
            partial = Path(folder, target.name)
            partial.touch(0o600)
            with closing(sqlite3.connect(source, timeout=WAIT_SECONDS)) as connection:
                connection.execute("VACUUM INTO ?", (str(partial),))
            with partial.open("r+b") as written:
                os.fsync(written.fileno())
            partial.rename(target)
    except (OSError, sqlite3.Error) as error:
        raise Invalid(f"Cannot copy {source} to {target}: {getattr(error, 'strerror', error)}.") from error


def distribute(db: Database) -> list[str]:
    """Returns the tables that were not distributed yet. All rows of one run end up on one worker."""
    if db.is_sqlite:
        raise Invalid("Only Postgres with Citus can be distributed: name its coordinator with --db.")
    keys = {"runs": "id", **{table.name: "run_id" for table in PARTS_OF_A_RUN}, "run_words": "run_id"}
    with db.read() as connection:
        if not connection.scalar(text("SELECT count(*) FROM pg_extension WHERE extname = 'citus'")):
            raise Invalid("This database has no Citus: run CREATE EXTENSION citus in it, and add workers.")
        if not connection.scalar(text("SELECT count(*) FROM citus_get_active_worker_nodes()")):
            raise Invalid("This Citus has no workers: register each with SELECT citus_add_node(HOST, PORT).")
        spread = text("SELECT logicalrelid::text FROM pg_dist_partition WHERE partmethod = 'h'")
        done = set(connection.scalars(spread))
    remaining = [name for name in keys if name not in done]
    for name in remaining:
        names = {"name": name, "key": keys[name], "beside": "none" if name == "runs" else "runs"}
        try:
            with db.write() as connection:
                create = "SELECT create_distributed_table(:name, :key, colocate_with => :beside)"
                connection.execute(text(create), names)
                # Citus would leave a hidden copy of the rows on the coordinator, which no deletion reaches.
                connection.execute(text("SELECT truncate_local_data_after_distributing_table(:name)"), names)
        except exc.DBAPIError as error:
            raise Invalid(f"Citus did not distribute {name}: {str(error.orig).splitlines()[0]}.") from error
    return remaining
