"""Text for a terminal. Recorded text goes through `plain`, so that it cannot carry escapes."""

import json
import re
import shutil
import sys
import time
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import click
from pydantic_core import to_json

from flightreel import values
from flightreel.core.spanformat import Json

# Control characters but tab and newline, surrogates, and the marks that reorder a line.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_COLOURS = {
    "green": ("ok", "fixed", "reproduced", "unchanged"),
    "red": ("failed", "refused", "unfinished", "newly failing", "still failing", "fails the same way"),
    "yellow": ("paused", "held", "cancelled", "diverged", "changed", "inconclusive"),
    "blue": ("running", "queued", "executed", "rehearsed"),
    "magenta": ("edited", "stubbed"),
    "bright_black": ("recorded", "set apart"),
}
_PIPE_WIDTH = 200
_LOG_SECONDS = 10
_COLOUR_OF = {word: colour for colour, words in _COLOURS.items() for word in words}

json_option = click.option("--json", "as_json", is_flag=True, help="Print the API's object and nothing else.")


def print_json(value: Any) -> None:
    click.echo(to_json(value).decode().translate(_JSON_ESCAPES))


# JSON leaves these control characters as they are.
_JSON_ESCAPES = {code: f"\\u{code:04x}" for code in range(0x7F, 0xA0)}


def plain(text: str) -> str:
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def line(text: str | None, width: int = 200) -> str:
    """One safe line, cut to fit."""
    flat = plain(" ".join((text or "")[: width * 8].split()))
    if columns(flat) <= width:
        return flat
    while flat and columns(flat) >= width:
        flat = flat[: min(width, len(flat) - 1)]
    return flat + "…"


def columns(text: str) -> int:
    bare = click.unstyle(text)
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else not unicodedata.combining(c) for c in bare)


def screen_width() -> int:
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else _PIPE_WIDTH


def word(status: str) -> str:
    """A status, an origin or a verdict, in its colour."""
    text = status.replace("_", " ")
    return click.style(text, fg=_COLOUR_OF.get(text))


def dim(text: str) -> str:
    return click.style(text, dim=True)


def brief(value: Json, width: int = 100) -> str:
    return line(json.dumps(values.untagged(value), ensure_ascii=False), width)


def block(value: Json, indent: str = "  ", longest: int = 60) -> str:
    """Tagged JSON on several lines, as it can be edited and sent back."""
    lines = json.dumps(value, ensure_ascii=False, indent=2).split("\n")
    shown = [indent + plain(text[:400]) + "…" * (len(text) > 400) for text in lines[:longest]]
    if len(lines) > longest:
        shown.append(dim(f"{indent}… {len(lines) - longest} more lines"))
    return "\n".join(shown)


def duration(milliseconds: float) -> str:
    if milliseconds < 1000:
        return f"{milliseconds:.0f} ms"
    return f"{milliseconds / 1000:.1f} s" if milliseconds < 120_000 else f"{milliseconds / 60_000:.0f} min"


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Cells must be safe already. The last column takes the room that is left."""
    every = [[click.style(title, bold=True) for title in header], *rows]
    widths = [max(columns(row[at]) for row in every) + 2 for at in range(len(header) - 1)]
    room = max(20, screen_width() - sum(widths))

    def laid_out(row: Sequence[str]) -> str:
        padded = [cell + " " * (width - columns(cell)) for cell, width in zip(row, widths, strict=False)]
        last = row[-1] if columns(row[-1]) <= room else line(click.unstyle(row[-1]), room)
        return "".join([*padded, last]).rstrip()

    return "\n".join(map(laid_out, every))


def can_ask() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


def progress(text: str) -> None:
    """Rewrite the status line, or with no text, clear it."""
    if sys.stderr.isatty():
        click.echo(f"\r\x1b[K{line(text, shutil.get_terminal_size().columns - 1)}", nl=False, err=True)


@contextmanager
def showing_progress() -> Iterator[Callable[[str], None]]:
    """As a status line. A log, such as a CI job's, gets a line now and then."""
    logged = time.monotonic()

    def show(text: str) -> None:
        nonlocal logged
        progress(text)
        if not sys.stderr.isatty() and time.monotonic() - logged > _LOG_SECONDS:
            logged = time.monotonic()
            click.echo(line(text), err=True)

    try:
        yield show
    finally:
        progress("")
