"""Finds runs by what their steps hold. The index offers candidates, and the stored text confirms them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, Select, select

from flightreel.core.external_ids import key_of
from flightreel.core.spanformat import Kind
from flightreel.schema.large_values import hashes_in
from flightreel_collector.collector import Collector
from flightreel_collector.conventions.attributes import label
from flightreel_collector.errors import Damaged, Invalid
from flightreel_collector.runs.filters import RunFilters, row_conditions
from flightreel_collector.runs.walk import walk
from flightreel_collector.storage.bulk import rows_of
from flightreel_collector.storage.frames import FrameReader, StoredFrame, small_runs
from flightreel_collector.storage.index import index_of
from flightreel_collector.storage.phrases import Phrase, phrase, phrases_in
from flightreel_collector.storage.spans import SpanReader, searchable
from flightreel_collector.storage.tables import aliases, runs, steps
from flightreel_collector.storage.words import SEPARATOR, NewStrings, decoded, facet, folded

MAX_TERMS = 16
_VALUES_WITHIN_VALUES = 3
"""Passes over a run's large values. One is enough where they arrived in the order in which they were sent."""
_WORDS_PER_PHRASE = 4
"""The longest words of a phrase are looked up. The check sees to the rest."""
_CHECKED_TOGETHER = 32
_Row = Row[*tuple[Any, ...]]
_ID_PREFIX = re.compile(r"[0-9a-f]{4,32}")
_KEYED = re.compile(r"([\w.$-]+)\s*=\s*(.+)", re.DOTALL)


class Search:
    """Runs that meet `conditions` are candidates. If `needs_check`, `checked` has the last word."""

    def __init__(
        self, collector: Collector, connection: Connection, filters: RunFilters, *, every: bool = False
    ) -> None:
        """`every` says that all matches will be read, not just a page of them."""
        self._connection = connection
        self._filters = filters
        phrases = phrases_in(filters.q or "")
        if len(phrases) > MAX_TERMS:
            raise Invalid(f"A search takes at most {MAX_TERMS} words. Put a longer phrase in quotes.")
        self._unconfirmed = [each for each in phrases if each.needs_check]
        self.needs_check = bool(self._unconfirmed or filters.argument)

        def holding(words: list[str]) -> ColumnElement[bool]:
            return index_of(collector.db).holding(connection, list(dict.fromkeys(words)), every)

        self.conditions = row_conditions(filters)
        words = [word for each in phrases for word in _telling_words(each)]
        facts = self._facts()
        self._named = _named(connection, filters.q) if filters.q else set()
        if self._named:
            by_id = runs.c.id.in_(self._named)
            self.conditions.append(by_id | holding(words) if words else by_id)
            words = []
        if words or facts:
            self.conditions.append(holding(words + facts))

    def walk(
        self,
        query: Select[*tuple[Any, ...]],
        wanted: int,
        position: tuple[int, str] | None = None,
        newer: bool = False,
    ) -> Iterator[tuple[_Row, bool]]:
        """As `checked`, for the candidates beyond a position. About `wanted` matches will be taken."""
        # A check takes its runs together, and must not start another portion only to fill up.
        size = wanted + -wanted % _CHECKED_TOGETHER if self.needs_check else wanted
        return self.checked(walk(self._connection, query.where(*self.conditions), size, position, newer))

    def checked(self, candidates: Iterable[_Row]) -> Iterator[tuple[_Row, bool]]:
        """Each row, which has a run's `id`, and whether that run is a match."""
        if not self.needs_check:
            yield from ((row, True) for row in candidates)
            return
        candidates = iter(candidates)
        while portion := list(islice(candidates, _CHECKED_TOGETHER)):
            ids = [row.id for row in portion]
            fetched, calls = small_runs(self._connection, ids), self._tool_calls(ids)
            for row, run_id in zip(portion, ids, strict=True):
                has_phrases = run_id in self._named or self._has_phrases(run_id, fetched[run_id])
                yield row, has_phrases and self._has_argument(run_id, fetched[run_id], calls[run_id])

    def _facts(self) -> list[str]:
        filters = self._filters
        exact = {
            Kind.TOOL: filters.tool,
            Kind.MODEL: filters.model,
            "tag": filters.tag,
        }
        words = [facet(name, label(value) or "") for name, value in exact.items() if value]
        visited = f"{filters.node or ''}|{filters.erring_node or ''}".split("|")
        words += [facet(Kind.NODE, label(node) or "") for node in visited if node]
        if filters.argument:
            keyed = _KEYED.fullmatch(filters.argument.strip())
            value = phrase((keyed[2] if keyed else filters.argument).rstrip("*"))
            words += _telling_words(value) if value else []
        return words

    def _has_phrases(self, run_id: str, fetched: Sequence[StoredFrame]) -> bool:
        missing = self._unconfirmed
        if not missing:
            return True
        for text in map(folded, FrameReader(self._connection, run_id, fetched).texts()):
            if not (missing := [each for each in missing if not each.pattern.search(text)]):
                return True
        return False

    def _tool_calls(self, run_ids: list[str]) -> dict[str, list[_Row]]:
        """By run: those that may have the argument."""
        by_run = defaultdict(list)
        if self._filters.argument:
            calls = select(*steps.c["run_id", "frame", "byte_offset"])
            calls = calls.where(steps.c.run_id.in_(run_ids), steps.c.kind == Kind.TOOL.value)
            if self._filters.tool:
                calls = calls.where(steps.c.name == label(self._filters.tool))
            for call in rows_of(self._connection, calls):
                by_run[call.run_id].append(call)
        return by_run

    def _has_argument(self, run_id: str, fetched: Sequence[StoredFrame], calls: list[_Row]) -> bool:
        if not (wanted := self._filters.argument):
            return True
        found = SpanReader(self._connection, run_id, fetched).summaries(calls)
        try:
            return any(_is_argument(wanted, call.arguments or "") for _, call in found)
        except Damaged:  # one such run must not stop the search of the others
            return False


def steps_matching(collector: Collector, run_id: str, query: str) -> list[str]:
    """The steps of one run that hold every word and phrase, in start order."""
    patterns = [each.pattern for each in phrases_in(query)]
    with collector.db.read() as connection:
        reader = SpanReader(connection, run_id)
        large: dict[str, set[int]] = {}

        def matched(text: str, raw: Iterable[str]) -> set[int]:
            """The patterns that it holds, itself or in the large values that it refers to."""
            own = {at for at, pattern in enumerate(patterns) if pattern.search(text)}
            return own.union(*(large.get(each, ()) for part in raw for each in hashes_in(part)))

        outer = []
        for row, value in reader.summaries(reader.value_rows()):
            large[row.hash] = matched(_text_of(value.texts), ())
            outer.append((row.hash, hashes_in(value.value or "")))
        for _ in range(_VALUES_WITHIN_VALUES):
            for value_hash, inner in outer:
                large[value_hash].update(*(large.get(each, ()) for each in inner))
        places = select(*steps.c["id", "start_ns", "frame", "byte_offset"]).where(steps.c.run_id == run_id)
        found = [
            (row.start_ns, row.id)
            for row, summary in reader.summaries(connection.execute(places).all())
            if len(matched(_text_of([row.id, *searchable(summary)]), summary.texts)) == len(patterns)
        ]
    return [step_id for _, step_id in sorted(found)]


def _named(connection: Connection, query: str) -> set[str]:
    """The runs that have it as an external id, or whose id starts with it."""
    found = set(connection.scalars(select(aliases.c.run_id).where(aliases.c.key == key_of(query)).limit(100)))
    if _ID_PREFIX.fullmatch(prefix := query.strip().lower()):
        starts = (runs.c.id >= prefix) & (runs.c.id <= prefix.ljust(32, "f"))
        found.update(connection.scalars(select(runs.c.id).where(starts).limit(100)))
    return found


def _text_of(texts: Iterable[str]) -> str:
    return folded(SEPARATOR.join(NewStrings().within(texts)))


def _telling_words(of: Phrase) -> list[str]:
    if len(of.words) <= _WORDS_PER_PHRASE:
        return of.words
    # Every other pair of an unspaced text covers twice as much of it.
    return sorted(of.words[::2] + of.words[1::2], key=len, reverse=True)[:_WORDS_PER_PHRASE]


def _is_argument(wanted: str, arguments: str) -> bool:
    parsed = decoded(arguments)
    if not isinstance(parsed, dict | list):
        # Some producers send arguments as a Python repr, or as one bare value.
        loose = phrase(wanted.rstrip("*"))
        return bool(loose and loose.pattern.search(folded(parsed or arguments)))
    keyed = _KEYED.fullmatch(wanted.strip())
    forms = {folded(wanted), folded(f"{keyed[1]}={keyed[2]}" if keyed else wanted.strip())}
    return any(forms & {folded(value), folded(f"{key}={value}")} for key, value in _leaves(parsed))


def _leaves(arguments: Any) -> Iterator[tuple[str, str]]:
    """Each value at any depth, with the nearest key that is not one of our tags."""
    pending = [("", arguments)]
    for key, value in pending:
        if isinstance(value, dict):
            pending += [(key if name == "$value" else name, item) for name, item in value.items()]
        elif isinstance(value, list):
            pending += [(key, item) for item in value]
        elif isinstance(value, str) and (inner := decoded(value)) is not None:
            pending.append((key, inner))
        elif value is not None and key != "$type":
            yield key, str(value)
            if isinstance(value, float) and value.is_integer():
                yield key, str(int(value))
