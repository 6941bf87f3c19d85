"""`flightreel db`."""

from pathlib import Path

import click

from flightreel_collector.commands.options import database_option, opened, server_errors


@click.group()
def db() -> None:
    """Look after the collector's database."""


@db.command(epilog="Example: flightreel db backup monday.db")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@database_option
def backup(file: Path, db: str | None) -> None:
    """Copy an SQLite database to FILE, also while the server runs.

    To restore it, serve the copy: flightreel serve --db sqlite:///FILE
    """
    with server_errors():
        from flightreel_collector.settings import default_database
        from flightreel_collector.storage import upkeep

        upkeep.back_up(db or default_database(), file)
    click.echo(f"Wrote {file} ({file.stat().st_size / 1e6:,.1f} MB).")


@db.command(epilog="Example: flightreel db compact")
@database_option
def compact(db: str | None) -> None:
    """Rewrite an SQLite database without its free room.

    Writes wait meanwhile, and the disk needs room for two copies.
    """
    with opened(db) as collector:
        from flightreel_collector.storage import shrinking

        size = shrinking.compact(collector.db)
    click.echo(f"The database takes {size / 1e6:,.1f} MB.")


@db.command(epilog="Example: flightreel db distribute --db postgresql://reel@coordinator/reel")
@database_option
def distribute(db: str | None) -> None:
    """Spread the run tables over a Citus cluster, by run id.

    It is safe to repeat. Writes wait while existing runs are moved.
    """
    with opened(db) as collector:
        from flightreel_collector.storage import upkeep

        tables = upkeep.distribute(collector.db)
    click.echo(f"Distributed {', '.join(tables)}." if tables else "The run tables are distributed already.")
