"""The value viewer: tagged JSON as a tree that folds.

With a `source` URL, what is large or far down stays on the server until someone asks for it, and
`pages.values.value_response` answers that URL. Without one, everything is in the page, folded.
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice
from urllib.parse import urlencode

from markupsafe import Markup, escape

from flightreel.core.spanformat import Json
from flightreel.values import paths
from flightreel.values.markers import CLASS, CUT, CYCLE, MASK, MASKED, OPAQUE, TYPE, UNSET, VALUE, tag_of
from flightreel_collector.errors import NotFound
from flightreel_web.views import images
from flightreel_web.views.formats import plural, shorten, size
from flightreel_web.views.previews import is_empty, peek, pretty, type_name, visible

Pointer = Sequence[str | int]

LONG_TEXT = 600
LONG_PROSE = 3000
FIELDS_PER_PAGE = 100
FIELDS_PER_RESPONSE = 500
OPEN_LEVELS = 2
OPEN_UP_TO = 8
LEVELS_PER_RESPONSE = 16
LONGEST_EXCERPT = 20_000

NUMBERS = ("int", "float", "decimal")
"""Tags of numbers that travel as text, because JSON would round them."""
LOSSY = {
    MASKED: "Hidden before it left the application",
    OPAQUE: "An object that cannot be recorded",
    CUT: "Too large to record whole",
    CYCLE: "Refers to a value that contains it",
}


def tree(
    value: Json,
    source: str | None = None,
    *,
    follow: Callable[[str], str | None] | None = None,
    at: Pointer = (),
    offset: int = 0,
) -> Markup:
    """`follow` gives the URL that follows a path. `at` is where `value` lies in its source."""
    return Markup(_Tree(source, follow).content(value, tuple(at), depth=0, offset=offset))


def excerpt(value: Json) -> Markup:
    """A value among many others: on one line until it is opened, and cut short if it is huge."""
    inner, _, label = _unwrapped(value, ())
    viewer = _Tree(None, None, abridged=True)
    html = viewer.content(value, (), OPEN_LEVELS - 1, 0, heading=False)
    if _has_fields(inner):
        html = _branch(f'{label}<span class="peek">{escape(peek(value, 200))}</span>', html)
    return Markup(f'<div class="tree">{html}</div>')


def prose(text: str, source: str, at: Pointer) -> Markup:
    """A message's text: much more of it than a tree shows, and then the rest on request."""
    if len(text) <= LONG_PROSE:
        return Markup(marked(text))
    rest = _Tree(source, None).load_button(f"Show all {plural(len(text), 'character')}", at, view="prose")
    return Markup(f"<span data-part>{marked(text[: LONG_PROSE // 2])}… {rest}</span>")


def part_at(value: Json, pointer: Pointer) -> Json:
    try:
        for key in pointer:
            value = value[key]
    except (LookupError, TypeError) as error:
        raise NotFound("The value has no such part.") from error
    return value


def part_url(source: str, at: Pointer, **query: str | int) -> str:
    return source + ("&" if "?" in source else "?") + urlencode({"at": json.dumps(at), **query})


def _unwrapped(value: Json, at: Pointer) -> tuple[Json, Pointer, str]:
    """The value inside its tag, where that lies, and the tag as a label."""
    tag = tag_of(value)
    if tag is None:
        return value, at, ""
    if tag in LOSSY:
        label = _lossy_label(tag)
    else:
        label = f'<span class="type" title="{escape(tag)}">{escape(type_name(tag))}</span>'
    if tag == OPAQUE:
        return {}, at, f'{label} <span class="type">{escape(peek(value.get(CLASS, "")))}</span>'
    if tag in NUMBERS and isinstance(digits := value.get(VALUE), str) and len(digits) <= LONG_TEXT:
        return {}, at, f'<span class="number">{escape(visible(digits))}</span> {label}'
    if VALUE in value and len(value) == 2:
        return value[VALUE], (*at, VALUE), label
    return {key: item for key, item in value.items() if key not in (TYPE, UNSET)}, at, label


def _lossy_label(tag: str) -> str:
    return f'<span class="badge warn" title="{LOSSY[tag]}">{tag}</span>'


def _branch(summary: str, fields: str, attributes: str = "", beside: str = "") -> str:
    return (
        f'<div class="branch"><details {attributes}><summary>{summary}</summary>'
        f'<div class="fields">{fields}</div></details>{beside}</div>'
    )


def _has_fields(value: Json) -> bool:
    return isinstance(value, dict | list) and bool(value)


@dataclass
class _Tree:
    source: str | None
    follow: Callable[[str], str | None] | None
    abridged: bool = False
    """Leaves out what a tree with a source would load on request."""
    fields_left: int = FIELDS_PER_RESPONSE

    def content(self, value: Json, at: Pointer, depth: int, offset: int, heading: bool = True) -> str:
        heading = heading and not at and not offset
        inner, at, label = _unwrapped(value, at)
        if not _has_fields(inner):
            return f'<div class="field">{self._leaf(inner, at, label)}</div>'
        title = f'<div class="field">{label}</div>' if label and heading else ""
        return title + self._fields(inner, at, depth, offset, record=bool(label))

    def _fields(self, value: Json, at: Pointer, depth: int, offset: int = 0, record: bool = False) -> str:
        entries = value.items() if isinstance(value, dict) else enumerate(value)
        end = offset + FIELDS_PER_PAGE if self.source or self.abridged else len(value)
        crowded = isinstance(value, list) and len(value) > 2
        filled: list[str] = []
        empty: list[str] = []
        page = list(islice(entries, offset, end))
        # A message has more empty fields than filled ones, and they would bury its text.
        tidy = record and isinstance(value, dict) and sum(is_empty(item) for _, item in page) > 2
        for key, item in page:
            (empty if tidy and is_empty(item) else filled).append(
                self._field(key, item, (*at, key), depth, crowded)
            )
        html = "".join(filled)
        if empty:
            html += _branch(f'<span class="nothing">{len(empty)} empty fields</span>', "".join(empty))
        if end < len(value) and self.abridged:
            html += f'<div class="field nothing">and {len(value) - end:,} more</div>'
        elif end < len(value):
            html += self.load_button(f"Show more ({len(value) - end:,} left)", at, offset=end)
        return html

    def _field(self, key: str | int, value: Json, at: Pointer, depth: int, crowded: bool) -> str:
        self.fields_left -= 1
        name = escape(visible(shorten(str(key), LONG_TEXT)))
        style = "key index" if isinstance(key, int) else "key"
        target = self.follow(paths.join(tuple(part for part in at if part != VALUE))) if self.follow else None
        link = (
            f'href="{escape(target)}" data-pane title="Follow this value through the run"' if target else ""
        )
        inner, at, label = _unwrapped(value, at)
        if not _has_fields(inner):
            title = (
                f'<a class="{style}" {link}>{name}</a>' if link else f'<span class="{style}">{name}</span>'
            )
            return f'<div class="field">{title}{self._leaf(inner, at, label)}</div>'

        count = f'<span class="type">{plural(len(inner), "item")}</span>' if isinstance(inner, list) else ""
        glimpse = f'<span class="peek">{escape(peek(value))}</span>'
        summary = f'<span class="{style}">{name}</span>{label}{count}{glimpse}'
        follow = f'<a class="follow" {link} aria-label="Follow {name}">follow</a>' if link else ""
        too_deep = depth >= LEVELS_PER_RESPONSE
        if self.source and (too_deep or self.fields_left <= 0):
            part = escape(part_url(self.source, at))
            lazily = f'hx-get="{part}" hx-trigger="toggle once" hx-target="find .fields"'
            return _branch(summary, "", lazily, follow)
        if self.abridged and (too_deep or self.fields_left <= 0):
            return f'<div class="field">{summary}</div>'
        if too_deep:
            return _branch(summary, f"<pre>{escape(pretty(inner))}</pre>", "", follow)
        roomy = isinstance(inner, list) or (len(inner) <= OPEN_UP_TO and not crowded)
        fields = self._fields(inner, at, depth + 1, record=bool(label))
        return _branch(summary, fields, "open" if depth < OPEN_LEVELS and roomy else "", follow)

    def _leaf(self, value: Json, at: Pointer, label: str) -> str:
        if isinstance(value, str):
            return f'<div class="leaf">{self._text(value, at)} {label}</div>'
        if label and value == {}:
            return f'<div class="leaf">{label}</div>'
        style = "number" if isinstance(value, int | float) else "nothing"
        return f'<div class="leaf"><span class="{style}">{escape(pretty(value))}</span> {label}</div>'

    def _text(self, text: str, at: Pointer) -> str:
        if self.source and (kind := images.media_type(text)):
            return self.load_button(f"Show image ({kind}, {size(len(text) * 3 // 4)})", at, view="figure")
        if len(text) <= LONG_TEXT:
            return whole_text(text)
        start = text[:48] if images.is_base64(text) else text[: LONG_TEXT // 2]
        shown = f'<span class="string">{escape(visible(start))}…</span> '
        caption = f"Show all {plural(len(text), 'character')}"
        if self.source:
            return f"<span data-part>{shown}{self.load_button(caption, at, view='text')}</span>"
        if self.abridged and len(text) > LONGEST_EXCERPT:
            return f'{shown}<span class="type">{plural(len(text), "character")}</span>'
        summary = f"<summary>{shown}<b>{caption}</b></summary>"
        return f'<details class="long-text">{summary}{whole_text(text)}</details>'

    def load_button(self, caption: str, at: Pointer, **query: str | int) -> str:
        part = escape(part_url(self.source or "", at, **query))
        target = "closest [data-part]" if query.get("view") in ("text", "prose") else "this"
        return (
            f'<button type="button" class="more" hx-get="{part}" hx-target="{target}" hx-swap="outerHTML">'
            f"{caption}</button>"
        )


def whole_text(text: str) -> str:
    return f'<span class="string">{marked(text)}</span>'


def marked(text: str) -> str:
    """Text as HTML, with a label where a secret was."""
    return str(escape(visible(text))).replace(MASK, _lossy_label(MASKED))
