"""`flightreel batches`, and what `try` and `replay --times` share."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn
from urllib.parse import quote

import click

from flightreel.cli import Refusal
from flightreel.cli.connection import connect, endpoint_option
from flightreel.client import Client, patiently
from flightreel.schema.batches import Batch, BatchComparison, BatchRequest
from flightreel.schema.replays import POLL_SECONDS
from flightreel.schema.runs import Page
from flightreel.text import batch_words as words
from flightreel.text import terminal
from flightreel.text.batch_files import FORMATS
from flightreel.text.batches import comparison_text, report_text
from flightreel.text.steps import SHORT_ID

_PATIENCE_SECONDS = 120


def _report_files(
    context: click.Context, option: click.Parameter, files: tuple[Path, ...]
) -> tuple[Path, ...]:
    if odd := [file for file in files if file.suffix.lower() not in FORMATS]:
        raise click.BadParameter(f"{odd[0]} must end in .md for Markdown, or in .xml for JUnit.")
    return files


report_option = click.option(
    "--report",
    "reports",
    metavar="FILE",
    multiple=True,
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    callback=_report_files,
    help="Also write the report: FILE.md as Markdown, FILE.xml as JUnit.",
)


@click.command(
    epilog="""\b
Examples:
  flightreel batches
  flightreel batches 5c1e --report gate.md
  flightreel batches 5c1e 90ab"""
)
@click.argument("batch", required=False)
@click.argument("other", required=False)
@report_option
@endpoint_option
@terminal.json_option
def batches(
    batch: str | None, other: str | None, reports: tuple[Path, ...], endpoint: str | None, as_json: bool
) -> None:
    """List the latest batches, show one, or compare two. Each is an id, a prefix or a page's URL."""
    client = connect(endpoint)
    ids = [quote(each.partition("?")[0].rpartition("/")[2], safe="") for each in (batch, other) if each]
    if len(ids) == 1:
        conclude(
            client, _ended(client, client.get(Batch, f"/batches/{ids[0]}"), owned=False), reports, as_json
        )
    if reports:
        raise Refusal("--report writes the report of one batch: name that one.")
    if ids:
        both = client.get(BatchComparison, f"/batches/{ids[0]}/compare/{ids[1]}")
        return terminal.print_json(both) if as_json else click.echo(comparison_text(both))
    page = client.get(Page[Batch], "/batches")
    if as_json:
        return terminal.print_json(page)
    rows = [
        [
            each.id[:SHORT_ID],
            f"{each.created_at.astimezone():%m-%d %H:%M:%S}",
            terminal.line(words.title(each), 60),
            terminal.line(words.conclusion(each)),
        ]
        for each in page.items
    ]
    return click.echo(
        terminal.table(("BATCH", "STARTED", "WHAT", "RESULT"), rows) if rows else "No batches yet."
    )


def on_runners(client: Client, request: BatchRequest) -> Batch:
    return _ended(client, client.post(Batch, "/batches", request), owned=True)


def conclude(client: Client | None, batch: Batch, reports: Sequence[Path], as_json: bool) -> NoReturn:
    page_url = client.page_url if client and batch.id else None
    if as_json:
        terminal.print_json(batch)
    else:
        click.echo(report_text(batch))
        cut_short = "" if batch.status == "done" else f"Stopped early: {batch.status.replace('_', ' ')}. "
        page = f" {page_url('/batches/' + batch.id)}" if page_url else ""
        click.echo(f"{cut_short}{batch.tokens} live tokens.{page}")
    for file in reports:
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(FORMATS[file.suffix.lower()](batch, page_url), "utf-8")
        except OSError as error:
            raise Refusal(f"Cannot write {file}: {error.strerror}.") from None
    sys.exit(0 if batch.passed else 1)


def _ended(client: Client, batch: Batch, *, owned: bool) -> Batch:
    """Ctrl-C cancels it only if this command has started it."""
    path = f"/batches/{batch.id}"

    def later(done: int) -> Batch:
        return patiently(lambda: client.get(Batch, path, done=done, wait=POLL_SECONDS), _PATIENCE_SECONDS)

    try:
        with terminal.showing_progress() as progress:
            while batch.status == "running":
                progress(f"{batch.done} of {batch.total} replays done, {batch.tokens} live tokens")
                batch = later(batch.done + batch.total // 20)
    except KeyboardInterrupt:
        if not owned:
            raise
        return client.post(Batch, f"{path}/cancel")
    return batch
