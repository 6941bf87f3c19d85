"""A batch that this command executes itself, for `try` and `replay --times`."""

from collections.abc import Callable

import click

from flightreel.gate.stores import CollectorStore, Store
from flightreel.schema.batches import Batch
from flightreel.text import terminal


def execute(store: Store, run: Callable[..., Batch]) -> Batch:
    with terminal.showing_progress() as progress:
        batch = run(store, progress=progress)
    if isinstance(store, CollectorStore) and store.failure:
        click.echo(terminal.line(f"The report is not in the dashboard. {store.failure}", 600), err=True)
    return batch
