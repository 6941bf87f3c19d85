"""Changes as a reader wants them: by path, then by word."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import groupby
from os.path import commonprefix

from markupsafe import Markup, escape

from flightreel.core.spanformat import Json
from flightreel.values.diff import Change
from flightreel_web.views import images
from flightreel_web.views.formats import plural, size
from flightreel_web.views.previews import peek, visible
from flightreel_web.views.trees import excerpt

MOST_CHANGES = 200
MOST_WORDS = 1500
"""Aligning words takes quadratic time, so longer passages are shown as replaced whole."""
CONTEXT = 120
LONGEST_EDIT = 20_000

# Scripts that are written without spaces are compared character by character.
_WORD = re.compile(r"[^\W\u0e00-\u0eff\u2e80-\u9fff\U00020000-\U0003ffff]+|\s+|.")
_WORD_END = re.compile(r"\w{1,40}\Z", re.ASCII)


@dataclass(frozen=True)
class Row:
    path: str
    before: Markup | None
    after: Markup | None
    """None where the value is absent."""


def diff_rows(changes: Sequence[Change]) -> Iterator[Row]:
    """The first MOST_CHANGES."""
    for change in changes[:MOST_CHANGES]:
        before, after = change.before, change.after
        if _is_prose(before) and _is_prose(after):
            yield Row(change.path, *_by_word(before, after))
        else:
            yield Row(
                change.path,
                None if change.kind == "added" else _whole(before),
                None if change.kind == "removed" else _whole(after),
            )


def _is_prose(value: Json) -> bool:
    return isinstance(value, str) and bool(value) and not images.is_base64(value)


def _whole(value: Json) -> Markup:
    if isinstance(value, str) and images.is_base64(value):
        return _skipped(f"{peek(value, 32)} {size(len(value))} of base64")
    return excerpt(value)


def _by_word(before: str, after: str) -> tuple[Markup, Markup]:
    head = _WORD_END.sub("", _common_start(before, after))
    before, after = before[len(head) :], after[len(head) :]
    tail = _WORD_END.sub("", _common_start(before[::-1], after[::-1]))[::-1]
    old, new = (_WORD.findall(text[: len(text) - len(tail)][: LONGEST_EDIT + 1]) for text in (before, after))

    removed, added = [_unchanged(head)], [_unchanged(head)]
    alignable = max(len(old), len(new)) <= MOST_WORDS
    edits = SequenceMatcher(None, old, new).get_opcodes() if alignable else [("replace", 0, None, 0, None)]
    pieces = [(action, "".join(old[a:b]), "".join(new[c:d])) for action, a, b, c, d in edits]
    # A space between two edits joins them, so that a changed phrase reads as one.
    for same, group in groupby(pieces, key=lambda piece: piece[0] == "equal" and piece[1] != " "):
        _, was, now = map("".join, zip(*group, strict=True))
        removed.append(_unchanged(was) if same else _edited("del", was))
        added.append(_unchanged(now) if same else _edited("ins", now))
    for side, text in ((removed, before), (added, after)):
        if len(text) - len(tail) > LONGEST_EDIT:
            side.append(_skipped("the rest is not compared"))
        side.append(_unchanged(tail))
    return Markup().join(removed), Markup().join(added)


def _common_start(one: str, other: str) -> str:
    return commonprefix([one, other])  # noqa: RUF071 (these are not paths)


def _unchanged(text: str) -> Markup:
    if len(text) <= 3 * CONTEXT:
        return escape(visible(text))
    middle = _skipped(f"{plural(len(text) - 2 * CONTEXT, 'character')} unchanged")
    return visible(text[:CONTEXT]) + middle + visible(text[-CONTEXT:])


def _edited(tag: str, text: str) -> Markup:
    return Markup("<{0}>{1}</{0}>").format(tag, visible(text)) if text else Markup()


def _skipped(note: str) -> Markup:
    return Markup('<span class="skipped"> … {} … </span>').format(note)
