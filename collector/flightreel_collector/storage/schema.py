"""Applies the Alembic migrations, safely when several servers start together."""

from importlib import import_module
from pathlib import Path

from sqlalchemy import Connection, MetaData, inspect, text
from sqlmodel import SQLModel

from flightreel_collector.errors import Invalid
from flightreel_collector.storage.database import Database

_MIGRATIONS = Path(__file__).with_name("migrations")
_MIGRATION_LOCK = 0x666C_6967_6874
VERSION_TABLE = "flightreel_version"


def all_tables() -> MetaData:
    for name in ("tables", "access_tables", "debugger_tables", "feedback_tables"):
        import_module(f"flightreel_collector.storage.{name}")
    return SQLModel.metadata


def migrate(db: Database) -> None:
    # A migration's file name starts with its revision, so most starts need not import Alembic.
    revisions = sorted(path.name.partition("_")[0] for path in _MIGRATIONS.glob("versions/[0-9]*.py"))
    with db.read() as connection:
        current = _revision(connection)
        if current == revisions[-1]:
            return
        if current is None:
            _check_usable(db, connection)
        elif current not in revisions:
            raise Invalid("A newer flightreel has upgraded this database: upgrade this one too.")

    from alembic import command
    from alembic.config import Config

    with db.write() as connection:
        if not db.is_sqlite:
            connection.execute(text(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})"))
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
        command.upgrade(config, "head")


def _revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table(VERSION_TABLE):
        return None
    revision: str | None = connection.scalar(text(f"SELECT version_num FROM {VERSION_TABLE}"))
    return revision


def _check_usable(db: Database, connection: Connection) -> None:
    existing = inspect(connection).get_table_names()
    if VERSION_TABLE not in existing and (taken := sorted(set(existing) & set(all_tables().tables))):
        raise Invalid(f"The database already has another program's table {taken[0]!r}: use an empty one.")
    if db.is_sqlite:
        return
    if (encoding := connection.scalar(text("SHOW server_encoding"))) != "UTF8":
        raise Invalid(f"The database's encoding is {encoding}: create one with ENCODING 'UTF8'.")
    if not connection.scalar(text("SELECT has_schema_privilege(current_schema(), 'CREATE')")):
        raise Invalid("This database user may not create tables: make it the database's owner.")
