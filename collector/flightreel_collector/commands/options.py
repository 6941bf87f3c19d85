"""What the server's commands share. It imports without the server's packages."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from flightreel.cli import Refusal
from flightreel_collector.errors import Problem

if TYPE_CHECKING:
    from flightreel_collector.collector import Collector

database_option = click.option(
    "--db",
    metavar="URL",
    envvar="FLIGHTREEL_DB",
    show_envvar=True,
    help="sqlite:///PATH or postgresql://... By default, a file in your data folder.",
)


@contextmanager
def server_errors() -> Iterator[None]:
    """Ends the command with one sentence in place of a traceback."""
    try:
        yield
    except Problem as problem:
        raise Refusal(str(problem)) from problem


@contextmanager
def opened(db: str | None) -> Iterator["Collector"]:
    """A collector on the database that `database_option` named."""
    with server_errors():
        from flightreel_collector.collector import Collector
        from flightreel_collector.settings import Settings

        with Collector(Settings(db=db) if db else Settings()) as collector:
            yield collector
