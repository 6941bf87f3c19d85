"""Turns a step's snapshots into a table of masked values, in which each stands once."""

from typing import Any, NamedTuple

from flightreel import values
from flightreel.lines.readers import LAST_ITEMS, LONGEST_TEXT, Shown
from flightreel.lines.snapshots import Snapshot
from flightreel.values import secret_memory
from flightreel.values.markers import MASK, MASKED, tag_of
from flightreel.values.secret_fields import TELLING

MOST_TEXT = 4 * 2**20
"""Of all the texts of one step. Past it, each is cut short."""
_SHORT_TEXT = 60
_HIDDEN = Shown(MASK)


class _Layout(NamedTuple):
    """What a container's keys mean for masking."""

    keys: tuple[int, ...]
    secret_names: list[tuple[int, str]]
    may_tell: bool
    """Whether one member could say that another is a secret."""


class Table:
    """Values are added first, and texts are masked last, when all the names have given their secrets away."""

    def __init__(self) -> None:
        self._rows: list[Any] = []
        self._numbers: dict[Any, int] = {}
        self._by_identity: dict[int, int] = {}
        self._alive: list[Any] = []
        self._layouts: dict[tuple[Any, ...], _Layout] = {}

    def add_named(self, name: str, value: Any) -> int:
        return self.add(value if values.is_ordinary_key(name) else _masked(name, value))

    def add(self, value: Any) -> int:
        if (number := self._by_identity.get(id(value))) is None:
            kind = type(value)
            if kind is Snapshot:
                row = self._container(value)
            else:  # True equals 1, and 1.0 does too
                row = value if kind is str or kind is int or kind is Shown else Shown(repr(value))
            number = self._by_identity[id(value)] = self._number(row)
            self._alive.append(value)
        return number

    def _add_all(self, items: list[Any]) -> tuple[int, ...]:
        """From one line to the next, most of a container's items stay the same."""
        known: list[Any] = list(map(self._by_identity.get, map(id, items)))
        while None in known:
            at = known.index(None)
            known[at] = self.add(items[at])
        return tuple(known)

    def _number(self, row: Any) -> int:
        if (number := self._numbers.get(row)) is None:
            number = self._numbers[row] = len(self._rows)
            self._rows.append(row)
        return number

    def _container(self, snapshot: Snapshot) -> tuple[Any, ...]:
        keys, items, reader = snapshot.keys, snapshot.items, snapshot.reader
        layout = None if keys is None else self._layout(reader.form, keys)
        if (layout is None or layout.may_tell) and _gives_away_a_member(snapshot):
            items = _without(snapshot, values.encode(_plain(snapshot))).items
        if layout is None:
            return reader.form, reader.name, snapshot.size, None, self._add_all(items)
        if layout.secret_names:
            items = items.copy()
            for at, name in layout.secret_names:
                items[at] = _masked(name, items[at])
        return reader.form, reader.name, snapshot.size, layout.keys, self._add_all(items)

    def _layout(self, form: str, keys: list[Any]) -> _Layout:
        identity = form, *map(id, keys)
        if (layout := self._layouts.get(identity)) is None:
            self._alive.append(keys)
            names = [(at, name) for at, key in enumerate(keys) if (name := _text_in(key))]
            layout = self._layouts[identity] = _Layout(
                self._add_all([Shown(key) for key in keys] if form == "object" else keys),
                [(at, name) for at, name in names if not values.is_ordinary_key(name)],
                not TELLING.isdisjoint(name for _, name in names),
            )
        return layout

    def rows(self) -> list[Any]:
        """As `schema.lines.Trace.values` has them."""
        memory = secret_memory.current()
        assert memory
        memory.settle()
        texts = list(dict.fromkeys(text for row in self._rows if (text := _text_in(row))))
        masked = dict(zip(texts, values.mask_texts(texts), strict=True))
        room, rows = MOST_TEXT, list[Any]()
        for row in self._rows:
            if type(row) is tuple:
                form, name, size, keys, items = row
                container = {"form": form, "type": name, "size": size, "keys": keys, "items": items}
                if items and size > len(items) and form in ("dict", "list", "tuple"):
                    container["last"] = LAST_ITEMS
                rows.append(container)
            elif type(row) is int:
                rows.append(MASK if abs(row) >= 1000 and memory.mask(str(row)) != str(row) else str(row))
            else:
                shown = Shown("", row) if type(row) is str else row
                longest = LONGEST_TEXT if room > 0 else _SHORT_TEXT
                rows.append(_written(shown, masked.get(_text_in(shown), ""), longest))
                room -= len(rows[-1])
        return rows


def _masked(name: str, value: Any) -> Any:
    return _without(value, values.encode({name: _plain(value)}).get(name, MASK))


def _text_in(row: Any) -> str:
    inner = row.inner if type(row) is Shown else row
    return inner.decode("latin-1") if type(inner) is bytes else inner if type(inner) is str else ""


def _written(shown: Shown, masked: str, longest: int) -> str:
    if shown.inner is None:
        return shown.text.encode(errors="backslashreplace").decode()
    if masked == MASK:
        return MASK
    is_binary, length = type(shown.inner) is bytes, shown.length or len(shown.inner)
    start = masked[:longest]
    text = repr(start.encode("latin-1", "replace") if is_binary else start)
    if len(masked) > longest or length > len(shown.inner):
        text += f"… [cut: {length:,} {'bytes' if is_binary else 'characters'}]"
    return f"{shown.text}({text})" if shown.text else text


def _gives_away_a_member(snapshot: Snapshot) -> bool:
    """Whether one member says that another is a secret, as in a header's name and value."""
    keys, items = snapshot.keys, snapshot.items
    if not items or (keys is None and type(items[0]) not in (str, Snapshot, Shown)):
        return False
    if keys is None and type(items[0]) is Snapshot:  # a sheet, whose first row names its columns
        return items[0].keys is None and values.names_a_secret([_plain(row, 1) for row in items[:2]])
    return values.names_a_secret(_plain(snapshot, 2))


def _plain(value: Any, depth: int = 100) -> Any:
    """As data that the rules for payloads can judge."""
    if type(value) is Shown:
        return value.text if value.inner is None else value.inner
    if type(value) is not Snapshot:
        return value
    if depth < 0:
        return None
    items = [_plain(item, depth - 1) for item in value.items]
    if value.keys is None:
        return tuple(items) if value.reader.form == "tuple" else items
    return dict(zip(_names(value.keys), items, strict=True))


def _names(keys: list[Any]) -> list[str]:
    texts = [_text_in(key) for key in keys]
    return [
        text if text and text != "$type" and texts.count(text) == 1 else f"#{at}"
        for at, text in enumerate(texts)
    ]


def _without(value: Any, encoded: Any) -> Any:
    """The snapshot, without what is masked in its encoded twin."""
    tag = tag_of(encoded)
    if tag == MASKED or encoded == MASK:
        return _HIDDEN
    if type(value) is not Snapshot:
        is_altered = type(encoded) is str and MASK in encoded
        return Shown("", encoded) if is_altered else value
    twins = (
        encoded["$value"] if tag == "tuple" else list(encoded.values()) if type(encoded) is dict else encoded
    )
    if type(twins) is not list or len(twins) != len(value.items) or tag not in (None, "tuple"):
        return Snapshot(value.reader, value.keys, [_HIDDEN] * len(value.items), value.size)
    return Snapshot(value.reader, value.keys, list(map(_without, value.items, twins)), value.size)
