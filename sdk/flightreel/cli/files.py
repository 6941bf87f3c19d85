"""`flightreel export` and `flightreel import`."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from flightreel.cli import Refusal
from flightreel.cli.connection import connect, endpoint_option, locate
from flightreel.cli.filters import filter_options
from flightreel.client import ApiError
from flightreel.runfiles import moving, writing
from flightreel.schema.runs import Run
from flightreel.text import terminal


@click.command(
    epilog="""\b
Examples:
  flightreel export 7f3a -o bug.jsonl
  flightreel export --status failed --since 7d -o failures.jsonl
  flightreel export --all -o everything.jsonl.gz
  flightreel export 91c0 --pytest -o tests --replace 'Ada Lovelace=Jane Doe'"""
)
@click.argument("references", metavar="[RUN]...", nargs=-1)
@click.option(
    "--output",
    "-o",
    type=click.Path(path_type=Path),
    help="The file, compressed if it ends in .gz; - is stdout. With --pytest, a folder.",
)
@click.option("--all", "everything", is_flag=True, help="Every run, replays included.")
@click.option("--pytest", "as_test", is_flag=True, help="Write a test that repeats RUN, which is a replay.")
@click.option("--app", metavar="APP", help="With --pytest: the code that the test runs.")
@click.option(
    "--replace", "replacements", metavar="OLD=NEW", multiple=True, help="With --pytest: replace a detail."
)
@click.option("--preview", is_flag=True, help="With --pytest: print the files, and write nothing.")
@click.option("--force", is_flag=True, help="With --pytest: overwrite an earlier export.")
@filter_options
@endpoint_option
def export(
    references: tuple[str, ...],
    output: Path | None,
    everything: bool,
    as_test: bool,
    filters: dict[str, Any],
    endpoint: str | None,
    **for_test: Any,
) -> None:
    """Write runs to a file, or turn a replay that came out right into a test."""
    if bool(references) + bool(filters) + everything != 1:
        raise Refusal("Say which runs in one way: name them, give filters, or pass --all.")
    if as_test:
        from flightreel.cli.regression import export_test

        if len(references) != 1:
            raise Refusal("--pytest takes one RUN: that of a replay which came out right.")
        return export_test(locate(references[0], endpoint), output, **for_test)
    if any(for_test.values()):
        raise Refusal("--app, --replace, --preview and --force go with --pytest.")
    if output is None or output.is_dir():
        raise Refusal("Name the file to write with -o FILE.")
    runs = _with_progress(_chosen(references, filters, endpoint))
    if output == Path("-"):
        count = writing.write(sys.stdout.buffer, runs)
    else:
        with writing.replacing(output) as file:
            count = writing.write(file, runs)
    return click.echo(f"Wrote {_count(count, 'run')} to {output}.", err=True)


@click.command(
    "import",
    epilog="""\b
Examples:
  flightreel import bug.jsonl
  flightreel import traces.json --endpoint http://collector.internal:4380""",
)
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@endpoint_option
@terminal.json_option
def import_runs(file: Path, endpoint: str | None, as_json: bool) -> None:
    """Store the runs in FILE: one that `export` wrote, or OTLP JSON or JSON Lines.

    A damaged file imports nothing, and importing a file again changes nothing.
    """
    if not file.is_file():
        raise Refusal(f"{file} is read twice, to check it first, so it cannot be a pipe. Save it.")
    client = connect(endpoint)
    terminal.progress(f"Checking {file}")
    try:
        tally = moving.check(file)
        moving.send(client, file, tally, lambda sent: terminal.progress(f"{sent} of {tally.spans} spans"))
    except ApiError as error:
        raise Refusal(f"{terminal.plain(str(error))} It is safe to import the file again.") from error
    finally:
        terminal.progress("")
    if as_json:
        terminal.print_json(tally)
    else:
        click.echo(f"Imported {_count(tally.runs, 'run')}, {_count(tally.spans, 'span')}.")
    if tally.rejected:
        raise click.ClickException(terminal.line(f"The collector left spans out: {tally.rejected}", 600))


def _chosen(
    references: tuple[str, ...], filters: dict[str, Any], endpoint: str | None
) -> Iterator[moving.Exported]:
    if references:
        located = [locate(reference, endpoint) for reference in references]
        client = located[0].client
        return moving.fetch_with_companions(client, [client.run(each.run).id for each in located])
    client = connect(endpoint)
    listed = client.items(Run, "/runs", **filters or {"replays": "include"})
    fetch = moving.fetch_with_companions if filters else moving.fetch
    return fetch(client, (run.id for run in listed))


def _with_progress(runs: Iterator[moving.Exported]) -> Iterator[moving.Exported]:
    count = 0
    try:
        for count, run in enumerate(runs, 1):
            terminal.progress(_count(count, "run"))
            yield run
    finally:
        terminal.progress("")
    if not count:
        raise Refusal("No run matches, so there is nothing to export.")


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
