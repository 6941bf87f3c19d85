"""A comparison and a replay's caveats, as text."""

from collections.abc import Iterator, Sequence

import click

from flightreel.comparison import Comparison, Row
from flightreel.schema.replays import Caveat
from flightreel.text import terminal
from flightreel.text.steps import label, marks
from flightreel.values.diff import Change

_MOST_CHANGES = 12


def comparison_text(comparison: Comparison) -> str:
    shown = [row for row in comparison.rows if row.state not in ("earlier", "skipped")]
    parts = [
        click.style(terminal.line(comparison.summary, 1200), bold=True),
        terminal.table(("STEP", "ORIGINAL", "REPLAY", "ORIGIN", ""), [_row(row) for row in shown]),
    ]
    if comparison.first_divergence is not None:
        first = comparison.rows[comparison.first_divergence]
        lines = [*_changes(first.input_changes, "input."), *_changes(first.output_changes, "output.")]
        if first.original_error != first.replay_error:
            lines += _changes([Change("error", first.original_error, first.replay_error)])
        if lines:
            parts.append("\n".join([f"At {terminal.line(first.label)}:", *lines]))
    if comparison.result_changes:
        parts.append("\n".join(["In the result:", *_changes(comparison.result_changes)]))
    code = [f"{change.node} {change.kind}" for change in comparison.code_changes]
    if comparison.original_code != comparison.replay_code:
        code.insert(0, f"{comparison.original_code or 'unknown'} → {comparison.replay_code or 'unknown'}")
    if code:
        parts.append(terminal.line(f"Code: {'; '.join(code)}", 600))
    return "\n\n".join(parts)


def caveats_text(caveats: Sequence[Caveat]) -> str:
    """Each part is cut by itself, so that a long detail does not push out what to do."""
    parts = ((f"{caveat.label}: {caveat.name}. {caveat.detail}", caveat.advice) for caveat in caveats)
    lines = (" ".join(terminal.line(part, 300) for part in each).rstrip() for each in parts)
    return "\n".join(dict.fromkeys(lines))


def _row(row: Row) -> list[str]:
    return [
        label(row.name, row.visit, row.depth),
        terminal.word(row.original.status) if row.original else "-",
        terminal.word(row.replay.status) if row.replay else "-",
        marks(row.replay) if row.replay else "",
        terminal.word(row.state) if row.differs else "",
    ]


def _changes(changes: Sequence[Change], prefix: str = "") -> Iterator[str]:
    width = terminal.screen_width() - 8
    for change in changes[:_MOST_CHANGES]:
        yield "  " + terminal.line(f"{prefix}{change.path}".removesuffix(".") or "(whole value)")
        if change.kind != "added":
            yield click.style(f"    - {terminal.brief(change.before, width)}", fg="red")
        if change.kind != "removed":
            yield click.style(f"    + {terminal.brief(change.after, width)}", fg="green")
    if len(changes) > _MOST_CHANGES:
        yield terminal.dim(f"  … {len(changes) - _MOST_CHANGES} more changes")
