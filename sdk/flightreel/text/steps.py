"""Runs and steps, as the command line and MCP name and mark them."""

from collections.abc import Iterator

import click

from flightreel.core.spanformat import Status
from flightreel.schema.data_calls import Query, gathered
from flightreel.schema.recorded_run import RecordedRun
from flightreel.schema.runs import Run, Step
from flightreel.text import terminal

SHORT_ID = 12
_DEEPEST_INDENT = 20
_LONGEST_STATEMENT = 20_000


def status_of(run: Run) -> str:
    recovered = run.status is Status.OK and run.failed_steps
    return (
        click.style(f"ok, {run.failed_steps} failed", fg="yellow") if recovered else terminal.word(run.status)
    )


def label(name: str, visit: int, depth: int) -> str:
    """A step in a tree, named as --from and --step take it."""
    return "  " * min(depth, _DEEPEST_INDENT) + terminal.line(name, 48) + (f"#{visit}" if visit > 1 else "")


def marks(step: Step) -> str:
    flags = ["rehearsed" if step.rehearsed else step.origin, "edited" * step.edited, "held" * step.held]
    return ", ".join(terminal.word(flag) for flag in flags if flag)


def query_lines(query: Query) -> list[str]:
    lines = [terminal.plain(query.statement[:_LONGEST_STATEMENT])]
    lines += [f"Parameters: {terminal.line(query.parameters, 600)}"] * bool(query.parameters)
    if query.rows:
        header, *rows = ([terminal.line(cell, 40) for cell in row] for row in (query.columns, *query.rows))
        lines += ["", terminal.table(header, rows)]
    return lines + [terminal.line(query.summary, 300)] * bool(query.summary)


def gathered_tree(recording: RecordedRun) -> Iterator[tuple[Step, int, str]]:
    """With each step, a remark on the data calls that follow it and are not listed."""
    for (step, depth), *others in gathered(tree(recording)):
        yield step, depth, f"and {len(others)} more data calls" if others else ""


def tree(recording: RecordedRun) -> Iterator[tuple[Step, int]]:
    seen: set[str] = set()
    # Steps in a parent cycle hang off no top, so every step is a candidate.
    pending = [(step, 0) for step in reversed([*recording.children(None), *recording.steps])]
    while pending:
        step, depth = pending.pop()
        if step.id not in seen:
            seen.add(step.id)
            yield step, depth
            pending += [(child, depth + 1) for child in reversed(recording.children(step))]
