"""A step's lines and logs as text."""

from collections.abc import Iterable, Iterator
from itertools import groupby

import click

from flightreel.schema.line_reading import BROKE_OFF, StepLines, traced_steps
from flightreel.schema.lines import Change, Line, Lines
from flightreel.schema.recorded_run import RecordedRun
from flightreel.schema.runs import LogEntry, StepDetail
from flightreel.text import terminal
from flightreel.text.steps import label

_DEEPEST_INDENT = 12


def run_text(recording: RecordedRun) -> Iterator[str]:
    """Every step of a replay that has lines, in start order."""
    traced = traced_steps(recording)
    for step in traced:
        yield from (*step_text(StepLines(step), recording), "")
    if not traced:
        yield "None of the project's own code ran in this replay, so there are no lines.\n"


def step_text(read: StepLines, recording: RecordedRun) -> Iterator[str]:
    lines = read.listed()
    yield from heading(read.step, lines, recording)
    yield from map("\n".join, entries(lines.items, recording))


def heading(step: StepDetail, lines: Lines, recording: RecordedRun) -> Iterator[str]:
    name = click.style(label(step.name, recording.visits[step.id], 0), bold=True)
    yield f"{name} {terminal.word(step.status)}: {lines.total:,} line{'s' * (lines.total != 1)}"
    if lines.broke_off:
        yield BROKE_OFF
    if lines.left_out:
        yield f"{lines.left_out:,} more lines ran. They are past the limit, and left out."
    for file in lines.files:
        if file.not_run:
            yield terminal.dim(terminal.line(f"Not run: {file.path}:{','.join(map(str, file.not_run))}", 400))


def entries(lines: Iterable[Line], recording: RecordedRun, *, numbered: bool = False) -> Iterator[list[str]]:
    """For each line, the rows that tell of it."""
    for (file, function, depth), group in groupby(lines, lambda line: (line.file, line.function, line.depth)):
        indent = "  " * min(depth, _DEEPEST_INDENT)
        for at, line in enumerate(group):
            rows = []
            if line.arguments is not None or at == 0:
                beside = f", in another {line.beside}" if line.beside else ""
                rows.append(terminal.dim(indent + terminal.line(f"{file} in {function}{beside}")))
                rows += [f"{indent}       {_safe(f'{k} = {v}')}" for k, v in (line.arguments or {}).items()]
            source = f"… {line.left_out:,} lines left out" if line.left_out else _safe(line.source)
            rows.append(f"{indent}{line.line:>5}  {source}" + f"  [{line.index}]" * numbered)
            yield [*rows, *(f"{indent}         {fact}" for fact in _facts(line, recording))]


def change_text(change: Change) -> str:
    if change.after is None:
        return _safe(f"{change.path} is gone")
    return _safe(f"{change.path} = {change.after}" + (f" (was {change.before})" if change.before else ""))


def logs_text(logs: Iterable[LogEntry]) -> Iterator[str]:
    for entry in logs:
        if entry.left_out:
            yield terminal.dim(f"… {entry.left_out:,} entries left out")
        yield (
            terminal.dim(terminal.line(f"{entry.level} {entry.logger}")) + " " + terminal.plain(entry.message)
        )


def _facts(line: Line, recording: RecordedRun) -> Iterator[str]:
    for step in filter(None, map(recording.get, line.steps)):
        yield f"calls {label(step.name, recording.visits[step.id], 0)} ({step.kind} {step.id})"
    yield from (f"wrote {terminal.line(message, 400)}" for message in line.logs)
    yield from (click.style(f"→ {change_text(change)}", fg="green") for change in line.changed)
    if line.left_out_inside:
        yield f"… {line.left_out_inside:,} lines left out of its calls"
    if line.yielded is not None:
        yield f"yields {_safe(line.yielded)}"
    if line.raised is not None:
        yield click.style(f"raises {_safe(line.raised)}", fg="red")
    if line.returned is not None:
        yield f"returns {_safe(line.returned)}"


def _safe(text: str) -> str:
    return terminal.plain(text.replace("\n", " "))
