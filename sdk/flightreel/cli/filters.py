"""The options that choose runs, shared by `runs` and `try`. They are the API's own filters."""

import functools
import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any

import click

_TEXT_FILTERS = {
    "q": ("--search", 'Words, a "phrase" or a prefix* in names, inputs, outputs and errors.'),
    "status": ("--status", "running, ok, recovered, failed, paused, cancelled or unfinished."),
    "name": ("--name", "The graph's name."),
    "module": ("--module", "The module that builds its graph, which tells unnamed graphs apart."),
    "graph_id": ("--graph-id", "Its graph's id, as `flightreel graphs` lists it."),
    "suite": ("--suite", "It is in this suite."),
    "node": ("--node", "It visited this node."),
    "tool": ("--tool", "It called this tool."),
    "argument": ("--argument", "It called a tool with VALUE, or KEY=VALUE."),
    "failed_node": ("--failed-node", "The node in which its failure began."),
    "error_type": ("--error-type", "The class of the exception that caused its failure."),
    "model": ("--model", None),
    "service": ("--service", None),
    "environment": ("--environment", None),
    "code_version": ("--code-version", None),
    "thread": ("--thread", None),
    "user": ("--user", None),
    "tag": ("--tag", None),
    "external_id": ("--external-id", None),
    "score": ("--score", "It has a score such as 'helpful<0.5' or tone=rude."),
}
_BOUNDS = ("min_duration_ms", "max_duration_ms", "min_tokens", "max_tokens")
_FLAGS = {"wrong": "Only runs marked as wrong.", "pinned": "Only pinned runs."}
_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def _moment(context: click.Context, option: click.Parameter, text: str | None) -> str | None:
    if text is None:
        return None
    if ago := re.fullmatch(r"(\d{1,4}) ?([mhdw])", text):
        return (datetime.now(UTC) - timedelta(**{_UNITS[ago[2]]: int(ago[1])})).isoformat()
    try:
        return datetime.fromisoformat(text).astimezone().isoformat()
    except ValueError:
        raise click.BadParameter(
            "write an age such as 30m, 2h or 7d, or a time such as 2027-01-02T09:00."
        ) from None


def filter_options(command: Callable[..., None]) -> Callable[..., None]:
    """Gives the command one argument, `filters`, holding those that were set."""
    options = [
        *(click.option(flag, name, help=text) for name, (flag, text) in _TEXT_FILTERS.items()),
        click.option("--since", metavar="WHEN", callback=_moment, help="An age such as 2h, or a local time."),
        click.option("--until", metavar="WHEN", callback=_moment),
        *(click.option(f"--{name.replace('_', '-')}", type=click.IntRange(0)) for name in _BOUNDS),
        *(
            click.option(f"--{name}", flag_value="true", default=None, help=text)
            for name, text in _FLAGS.items()
        ),
    ]

    @functools.wraps(command)
    def gathered(**arguments: Any) -> None:
        given = {name: arguments.pop(name) for name in (*_TEXT_FILTERS, "since", "until", *_BOUNDS, *_FLAGS)}
        command(filters={name: value for name, value in given.items() if value is not None}, **arguments)

    decorated: Callable[..., None] = gathered
    for option in reversed(options):
        decorated = option(decorated)
    return decorated
