"""The search index: which runs hold a word. FTS5 on SQLite, and a GIN index on Postgres.

A word that ends in `*` stands for every word that starts with it. Words hold only letters and
digits, so neither database's query syntax can be reached through them.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple, Protocol

from sqlalchemy import (
    ColumnElement,
    Connection,
    Select,
    SelectBase,
    and_,
    case,
    cast,
    column,
    delete,
    func,
    intersect,
    select,
    table,
    true,
)
from sqlalchemy.dialects.postgresql import TSQUERY

from flightreel_collector.storage.bulk import among
from flightreel_collector.storage.database import Database
from flightreel_collector.storage.direct import Direct, Target
from flightreel_collector.storage.frames import FrameReader
from flightreel_collector.storage.tables import runs
from flightreel_collector.storage.words import words_of

_FEW = 2000
"""Up to this many matches are fetched and sorted. With more, walking the runs by time finds them sooner."""
_SAMPLE = 200
_COMMON = 0.1
_ABOUT_ROWS = "SELECT reltuples FROM pg_class WHERE oid = 'run_words'::regclass"
_BLOCK, _MOST_BLOCKS = 50_000, 16
_WORDS_SAMPLED = 64
_Query = ColumnElement[Any]


class Entry(NamedTuple):
    run_id: str
    serial: int | None
    frame: int
    words: Collection[str]


class Index(Protocol):
    def bytes_for(self, words: Collection[str]) -> int:
        """About how much room they take in the index."""

    def number(self, direct: Direct, new_runs: Sequence[dict[str, Any]]) -> None:
        """Gives each a `serial`, if this index needs one."""

    def add(self, direct: Direct, entries: Iterable[Entry]) -> None: ...
    def holding(self, connection: Connection, words: Sequence[str], every: bool) -> ColumnElement[bool]:
        """A condition on `runs`: it holds all of these words. `every`: no limit will cut the query short."""

    def remove(self, connection: Connection, run_ids: Collection[str]) -> None:
        """Call it while the runs and their frames are still there."""


def index_of(db: Database) -> Index:
    return _Sqlite() if db.is_sqlite else _Postgres()


class _Sqlite:
    """Every frame of a run adds its words to one FTS5 row, which keeps no copy of them."""

    _table = table("run_words", column("rowid"), column("run_words"))
    _ROWS = Target("run_words", ("rowid", "words"))

    def bytes_for(self, words: Collection[str]) -> int:
        return 3 * len(words) + _unshared_bytes(words)

    def number(self, direct: Direct, new_runs: Sequence[dict[str, Any]]) -> None:
        if new_runs:
            [(last,)] = direct.query("SELECT max(serial) FROM runs WHERE serial IS NOT NULL")
            for serial, run in enumerate(new_runs, (last or 0) + 1):
                run["serial"] = serial

    def add(self, direct: Direct, entries: Iterable[Entry]) -> None:
        # FTS5 writes a segment whenever a row id fails to grow, so each comes once, and in order.
        texts = defaultdict(list)
        for entry in entries:
            texts[entry.serial or 0].append(" ".join(entry.words))
        direct.add(self._ROWS, [(serial, " ".join(texts[serial])) for serial in sorted(texts)])

    def holding(self, connection: Connection, words: Sequence[str], every: bool) -> ColumnElement[bool]:
        query = " ".join(f'"{word[:-1]}"*' if word.endswith("*") else f'"{word}"' for word in words)
        matches = select(self._table.c.rowid).where(self._table.c.run_words.op("MATCH")(query))
        count = connection.scalar(select(func.count()).select_from(matches.limit(_FEW + 1).subquery())) or 0
        serial = runs.c.serial
        if count <= _FEW:
            return serial.in_(matches)
        # SQLite fetches a list when it first needs it, so a page reads only the blocks that its runs are in.
        last = connection.scalar(select(func.max(serial)).where(serial.is_not(None))) or 0
        size, rowid = max(_BLOCK, last // _MOST_BLOCKS), self._table.c.rowid
        blocks, below = [], matches
        for first in range(last - size, 0, -size):
            blocks.append((serial >= first, serial.in_(below.where(rowid >= first))))
            below = matches.where(rowid < first)
        # Adding zero hides the column's index from the planner.
        rest = (serial + 0).in_(below)
        return case(*blocks, else_=rest) if blocks else rest

    def remove(self, connection: Connection, run_ids: Collection[str]) -> None:
        indexed = select(runs.c.id, runs.c.serial).where(runs.c.id.in_(run_ids)).order_by(runs.c.serial)
        removal = "INSERT INTO run_words (run_words, rowid, words) VALUES ('delete', ?, ?)"
        for run_id, serial in connection.execute(indexed).all():
            for added in FrameReader(connection, run_id).texts():
                if words := words_of(added):
                    connection.exec_driver_sql(removal, (serial, " ".join(words)))


class _Postgres:
    """A row for each frame, so the words of one query may lie in different rows."""

    _WORDS_PER_ROW = 3500  # A tsvector holds 1 MB, and a word takes up to 256 bytes.
    _table = table("run_words", column("run_id"), column("frame"), column("part"), column("words"))
    _ROWS = Target.of(_table)

    def bytes_for(self, words: Collection[str]) -> int:
        return 18 * len(words) + 3 * _unshared_bytes(words)  # in the row, and in half-filled pages of the GIN

    def number(self, direct: Direct, new_runs: Sequence[dict[str, Any]]) -> None:
        pass

    def add(self, direct: Direct, entries: Iterable[Entry]) -> None:
        direct.add(self._ROWS, (row for entry in entries for row in self._rows(entry)))

    def _rows(self, entry: Entry) -> Iterator[tuple[str, int, int, str]]:
        words = list(entry.words)
        for part, start in enumerate(range(0, len(words), self._WORDS_PER_ROW)):
            yield entry.run_id, entry.frame, part, " ".join(words[start : start + self._WORDS_PER_ROW])

    def holding(self, connection: Connection, words: Sequence[str], every: bool) -> ColumnElement[bool]:
        # The planner takes every rare word for a common one, and would read the whole table for it.
        connection.exec_driver_sql(
            "SET LOCAL citus.propagate_set_commands = 'local'; SET LOCAL enable_seqscan = off"
        )
        rare, common = [], []
        queries = [cast(f"'{word[:-1]}':*" if word.endswith("*") else f"'{word}'", TSQUERY) for word in words]
        shares = self._shares(connection, queries)
        for query, share in zip(queries, shares, strict=True):
            # Even with a limit, the index lists all of a word's rows before it gives the first.
            if (
                share < _COMMON
                and len(first := self._ids(connection, self._matches(query).limit(_FEW + 1))) <= _FEW
            ):
                rare.append(set(first))
            else:
                common.append(query)
        if not rare and not every and (sparse := self._sparse(connection, common, shares)):
            rare.append(set(self._ids(connection, intersect(*map(self._matches, sparse)))))
            common = [query for query in common if not any(query is other for other in sparse)]
        connection.exec_driver_sql("SET LOCAL enable_seqscan = on")
        if every and not rare:
            # A word that the planner cannot see counts as rare, so it uses the index. IS TRUE has it hash
            # the matches once, where a join would do so twice.
            unseen = (self._matches(select(query).scalar_subquery()) for query in common)
            return and_(*(runs.c.id.in_(matches).is_(true()) for matches in unseen))
        narrowed = []
        if rare:
            run_ids = set.intersection(*rare)
            # Hiding the key makes it walk by time, and probe only until the page is full.
            key = runs.c.id.concat("") if common and len(run_ids) > _SAMPLE else runs.c.id
            narrowed.append(among(connection, key, run_ids))
        of_the_run = self._table.c.run_id == runs.c.id
        return and_(
            *narrowed, *(select(self._found(query)).where(of_the_run).scalar_subquery() for query in common)
        )

    def _shares(self, connection: Connection, queries: Sequence[_Query]) -> Sequence[float]:
        """For each, about what share of all rows holds it. Run ids are random, so the first are a sample."""
        sample = select(self._table.c.words).order_by(self._table.c.run_id).limit(_SAMPLE).subquery()
        counts = (func.count().filter(func.ts_match_vq(sample.c.words, query)) for query in queries)
        return [count / _SAMPLE for count in connection.execute(select(*counts)).one()]

    def _sparse(
        self, connection: Connection, queries: Sequence[_Query], shares: Sequence[float]
    ) -> list[_Query]:
        """Words that are each common may seldom meet. If so, these narrow the runs better than a walk.

        The more rows they would fetch, the longer a walk may be, and so the larger the sample is.
        """
        share = sum(each for each in shares if each < _COMMON)
        stored = connection.exec_driver_sql(_ABOUT_ROWS).scalar_one() if share else 0
        size = min(max(_SAMPLE, int(share * stored) // 30), 10 * _SAMPLE)
        newest = select(runs.c.id).where(runs.c.start_ns.is_not(None)).order_by(runs.c.start_ns.desc())
        sampled = among(connection, self._table.c.run_id, self._ids(connection, newest.limit(size)))
        sample = select(*map(self._found, queries)).where(sampled).group_by(self._table.c.run_id)
        rows = connection.execute(sample).all()
        if sum(map(all, rows)) > _SAMPLE // 40:
            return []
        counts = [sum(row[position] for row in rows) for position in range(len(queries))]
        most = max(min(counts), size // 2)
        return [query for query, count in zip(queries, counts, strict=True) if count <= most]

    def _matches(self, query: _Query) -> Select[Any]:
        return select(self._table.c.run_id).where(self._table.c.words.op("@@")(query))

    def _found(self, query: _Query) -> ColumnElement[Any]:
        """For the rows of one run. As a function, the match cannot use the index."""
        return func.bool_or(func.ts_match_vq(self._table.c.words, query))

    @staticmethod
    def _ids(connection: Connection, query: SelectBase) -> list[str]:
        return connection.scalar(select(func.array_agg(query.subquery().c[0]))) or []

    def remove(self, connection: Connection, run_ids: Collection[str]) -> None:
        connection.execute(delete(self._table).where(self._table.c.run_id.in_(run_ids)))


def _unshared_bytes(words: Collection[str]) -> int:
    """Runs share the entries of a language's words. An id or a hash needs one of its own.

    Only sums over many runs matter, so a sample does.
    """
    stride = 1 + len(words) // _WORDS_SAMPLED
    some = islice(words, 0, None, stride)
    own = [size + 3 for word in some if (size := len(word)) > 12 or (size > 4 and not word.isalpha())]
    return stride * sum(own)
