"""A batch's report, and two batches side by side, for a terminal or a coding agent."""

from collections.abc import Iterator, Sequence

import click

from flightreel.schema.batches import Batch, BatchComparison, DifferenceGroup, Figure
from flightreel.text import batch_words as words
from flightreel.text import terminal
from flightreel.text.steps import SHORT_ID

_MOST_GROUPS, _MOST_LINES, _MOST_IDS = 15, 20, 3


def report_text(batch: Batch) -> str:
    if batch.request.repeat:
        return _spread(batch)
    trial = batch.trial
    counts = ", ".join(f"{number} {terminal.word(name)}" for number, name in words.counts(batch))
    heading = [f"{words.count(batch.total, 'run')}: {counts or 'none replayed'}."]
    if trial and trial.base:
        heading.append(
            terminal.dim(
                terminal.line(
                    f"Base: {trial.base} ({(trial.base_commit or '')[:12]}). {words.choice(batch) or ''}"
                )
            )
        )
    parts = [
        "\n".join(heading),
        *("\n".join(_group(group)) for group in batch.differences[:_MOST_GROUPS]),
        _more(len(batch.differences) - _MOST_GROUPS, "rarer difference"),
        _listed("Changed code that runs reached:", words.reached(batch)),
        _listed("Changed code that no run reached:", words.unreached(batch)),
        _listed(
            "Caveats:",
            [
                f"{each.label}: {each.name}, in {words.count(each.count, 'run')}. {each.detail}"
                for each in batch.caveats
            ],
        ),
        terminal.line(trial.unfenced if trial else None, 400),
        _figures(words.FIGURE_HEADER, batch.figures),
        click.style(
            terminal.line(words.conclusion(batch), 600), bold=True, fg="green" if batch.passed else "red"
        ),
    ]
    return "\n\n".join(filter(None, parts))


def comparison_text(both: BatchComparison) -> str:
    sides = [
        terminal.line(f"{name}: {batch.id[:SHORT_ID]}, {words.title(batch)}. {words.conclusion(batch)}")
        for name, batch in (("First", both.first), ("Second", both.second))
    ]
    rows = [
        [
            run.original_id[:SHORT_ID],
            *(terminal.line(words.outcome(item), 50) for item in (run.first, run.second)),
            terminal.line(found.title if (found := run.second.finding.difference) else None),
        ]
        for run in both.runs[: 2 * _MOST_LINES]
    ]
    parts = [
        "\n".join(
            [
                *sides,
                f"{words.count(both.shared, 'run')} in both, of which {len(both.runs)} came out otherwise.",
            ]
        ),
        _figures(("Mean per run", "First", "Second", "Change"), both.figures),
        terminal.table(("RUN", "FIRST", "SECOND", "IN THE SECOND"), rows) if rows else "",
        _more(len(both.runs) - len(rows), "run"),
    ]
    return "\n\n".join(filter(None, parts))


def _group(group: DifferenceGroup) -> Iterator[str]:
    difference, width = group.difference, terminal.screen_width() - 8
    verdict = terminal.word(words.verdict(group.verdict))
    yield f"{group.count} {verdict}: {terminal.line(difference.title, 400)}"
    if said := " ".join(filter(None, (difference.error, difference.advice))):
        yield f"  {terminal.line(said, 900)}"
    for example in difference.examples:
        yield f"  {terminal.line(example.path)}"
        for sign, text, colour in (("-", example.before, "red"), ("+", example.after, "green")):
            if text is not None:
                yield click.style(f"    {sign} {terminal.line(text, width)}", fg=colour)
    ids = ", ".join(run_id[:SHORT_ID] for run_id in group.original_ids[:_MOST_IDS])
    yield terminal.dim(f"  runs {ids}{', …' * (group.count > _MOST_IDS)}")


def _listed(title: str, lines: Sequence[str]) -> str:
    shown = [f"  {terminal.line(line, 300)}" for line in lines[:_MOST_LINES]]
    return "\n".join(filter(None, [title, *shown, _more(len(lines) - len(shown), "line")])) if lines else ""


def _more(left: int, noun: str) -> str:
    return f"… and {words.count(left, 'more ' + noun)}." if left > 0 else ""


def _figures(header: Sequence[str], figures: Sequence[Figure]) -> str:
    rows = [[terminal.line(cell, 60) for cell in words.figure(each)] for each in figures]
    return terminal.table([title.upper() for title in header], rows) if rows else ""


def _spread(batch: Batch) -> str:
    rows = [
        [
            f"{group.count} of {batch.total}",
            terminal.word(group.status),
            terminal.brief(group.value, 50) if batch.request.field else "",
            terminal.line(", ".join(group.tools), 50),
            terminal.line(" → ".join(group.path)),
        ]
        for group in batch.groups
    ]
    errors = dict.fromkeys(terminal.line(item.error, 400) for item in batch.items if item.error)
    header = ("REPLAYS", "STATUS", terminal.line(batch.request.field, 50), "TOOLS", "PATH")
    lines = [terminal.table(header, rows), *list(errors)[:5]]
    if not batch.request.field:
        lines.append("Results are not compared. To group by one, add --field, such as output.address.")
    return "\n".join(lines)
