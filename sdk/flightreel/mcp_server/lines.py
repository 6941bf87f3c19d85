"""A step's lines for a coding agent: around the failure first, and then page by page."""

import click

from flightreel.mcp_server.sizing import ANSWER, cut
from flightreel.schema.line_reading import StepLines
from flightreel.schema.lines import Line
from flightreel.schema.recorded_run import RecordedRun
from flightreel.text import lines as text

_ROOM = ANSWER - 3200
_LONGEST_ROW = 300
_LONGEST_ENTRY = 2000


def lines_text(read: StepLines, recording: RecordedRun, start: int | None, variable: str) -> str:
    lines = read.listed()
    head = [cut(row, 400) for row in list(text.heading(read.step, lines, recording))[:4]]
    items = [line for line in lines.items if _changes(line, variable)] if variable else lines.items
    if lines.raised_at is not None and start is None and not variable:
        raised = items[lines.raised_at]
        error = raised.raised or read.step.exception_type
        known = [f"  {name} = {read.previews[n]}" for name, n in read.variables_at(raised.index).items()]
        head.append(
            cut(
                f"It raised {error} at {raised.file}:{raised.line} [{raised.index}], with:",
                400,
            )
        )
        head.append(cut("\n".join(cut(row, _LONGEST_ROW) for row in known), 1400))
        start = _start_before(items[: raised.index + 1], recording)
    wanted = [line for line in items if line.index >= (start or 0)]
    body = [f"[{len(items) - len(wanted)} earlier: call again with start=0]"] * (len(wanted) < len(items))
    room = _ROOM
    for line, rows in zip(wanted, text.entries(wanted, recording, numbered=True), strict=True):
        entry = _fitted(rows)
        if (room := room - len(entry) - 1) < 0:
            body.append(f"[more: call again with start={line.index}]")
            break
        body.append(entry)
    return click.unstyle(
        "\n".join([*head, *(body or [f"No line changed {variable or 'anything'} from there."])])
    )


def _changes(line: Line, variable: str) -> bool:
    paths = [change.path for change in line.changed] + list(line.arguments or ())
    return any(path == variable or path.startswith((f"{variable}[", f"{variable}.")) for path in paths)


def _start_before(lines: list[Line], recording: RecordedRun) -> int:
    """The earliest line from which one answer still reaches the last."""
    lines = lines[-200:]
    room = _ROOM - _LONGEST_ROW
    sizes = [len(_fitted(rows)) + 1 for rows in text.entries(lines, recording, numbered=True)]
    start = lines[-1].index
    for line, size in zip(reversed(lines), reversed(sizes), strict=True):
        if (room := room - size) < 0:
            break
        start = line.index
    return start


def _fitted(rows: list[str]) -> str:
    return cut("\n".join(cut(click.unstyle(row), _LONGEST_ROW) for row in rows), _LONGEST_ENTRY)
