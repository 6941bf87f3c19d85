"""Runs and steps, as the command line and MCP name and mark them."""

from collections.abc import Iterator

import click

from flightreel.core.spanformat import Status
from flightreel.schema.recorded_run import RecordedRun
from flightreel.schema.runs import Run, Step
from flightreel.text import terminal

SHORT_ID = 12
_DEEPEST_INDENT = 20


def status_of(run: Run) -> str:
    recovered = run.status is Status.OK and run.failed_steps
    return (
        click.style(f"ok, {run.failed_steps} failed", fg="yellow") if recovered else terminal.word(run.status)
    )


def label(name: str, visit: int, depth: int) -> str:
    """A step in a tree, named as --from and --step take it."""
    return "  " * min(depth, _DEEPEST_INDENT) + terminal.line(name, 48) + (f"#{visit}" if visit > 1 else "")


def marks(step: Step) -> str:
    flags = [step.origin, "edited" * step.edited, "held" * step.held]
    return ", ".join(terminal.word(flag) for flag in flags if flag)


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
