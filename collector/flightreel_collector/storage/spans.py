"""Reads a run's stored spans back."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from opentelemetry.proto.trace.v1.trace_pb2 import Span
from sqlalchemy import Connection, Row, bindparam, select

from flightreel.core.spanformat import Kind
from flightreel_collector.conventions import Summary, summarise
from flightreel_collector.conventions.attributes import label
from flightreel_collector.storage.frames import FrameReader, StoredFrame
from flightreel_collector.storage.source import Source
from flightreel_collector.storage.tables import large_values
from flightreel_collector.storage.words import facet

_VALUES = select(large_values).where(large_values.c.run_id == bindparam("run"))
_SOME_VALUES = _VALUES.where(large_values.c.hash.in_(bindparam("hashes", expanding=True)))


class SpanReader:
    def __init__(self, connection: Connection, run_id: str, fetched: Sequence[StoredFrame] = ()) -> None:
        self._connection = connection
        self._frames = FrameReader(connection, run_id, fetched)
        self._sources: dict[bytes, Source] = {}
        self._run_id = run_id

    def spans(self, rows: Iterable[Row[*tuple[Any, ...]]]) -> Iterator[tuple[Any, Span, Source]]:
        """Each row with the span at its `frame` and `byte_offset`, in the order in which they lie."""
        for row in sorted(rows, key=lambda row: (row.frame, row.byte_offset)):
            span, stored = self._frames.record(row.frame, row.byte_offset)
            if stored not in self._sources:
                with self._frames.decoding():
                    self._sources[stored] = Source(stored)
            yield row, span, self._sources[stored]

    def summaries(self, rows: Iterable[Row[*tuple[Any, ...]]]) -> Iterator[tuple[Any, Summary]]:
        for row, span, source in self.spans(rows):
            yield row, summarise(span, source.attributes, source.scope_name)

    def value_rows(self) -> Iterable[Row[*tuple[Any, ...]]]:
        return self._connection.execute(_VALUES, {"run": self._run_id}).all()

    def large_texts(self, hashes: Sequence[str]) -> dict[str, str]:
        """By hash: the JSON of those large values that the run has."""
        wanted = [each for each in hashes if each == label(each)]  # as they are stored
        rows = self._connection.execute(_SOME_VALUES, {"run": self._run_id, "hashes": wanted}).all()
        return {row.hash: summary.value for row, summary in self.summaries(rows) if summary.value}


def searchable(summary: Summary) -> list[str]:
    """The texts by which search and filters find a step."""
    texts = [*summary.texts, summary.name, facet(summary.kind, summary.name)]
    texts += filter(None, (summary.thread_id, summary.user_id, summary.error_type))
    if summary.arguments and summary.arguments not in texts:
        texts.append(summary.arguments)
    if summary.model:
        texts += summary.model, facet(Kind.MODEL, summary.model)
    for tag in summary.tags:
        texts += tag, facet("tag", tag)
    return texts
