"""What tells groups of failures apart, and which runs each one holds."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, FromClause, Select, func, select

from flightreel_collector.runs.filters import IS_OPEN, TROUBLES, Trouble
from flightreel_collector.runs.score_tests import BadScores
from flightreel_collector.storage.bulk import rows_of
from flightreel_collector.storage.rows import Row, id_of
from flightreel_collector.storage.tables import runs, scores

Conditions = Sequence[ColumnElement[bool]]

IN_ANY_GROUP = (runs.c.failed_steps > 0) | IS_OPEN | runs.c.marked_wrong | runs.c.scores.is_not(None)
"""No other run can be."""


class Key(NamedTuple):
    graph: str | None
    service: str | None
    trouble: Trouble
    node: str | None = None
    error_type: str | None = None
    score: str | None = None

    @property
    def id(self) -> str:
        return id_of(*self)


class _Source(NamedTuple):
    rows: FromClause
    having: Sequence[Any]
    causes: dict[str, ColumnElement[Any]]
    """By the field of `Key` that each fills."""


class Groups:
    def __init__(self, connection: Connection, among: Collection[str] | None = None) -> None:
        """`among` spares reading the scores of all other runs."""
        self._connection = connection
        self.bad_scores = BadScores(connection)
        # DISTINCT, since several people may give a run one score.
        bad = select(scores.c.run_id, scores.c.name.label("score")).where(self.bad_scores.condition())
        low = (bad if among is None else bad.where(scores.c.run_id.in_(among))).distinct().subquery()
        node = {"node": runs.c.cause_node}
        self._sources: dict[Trouble, _Source] = {
            "error": _Source(runs, TROUBLES["error"], node | {"error_type": runs.c.error_type}),
            "died": _Source(runs, TROUBLES["died"], dict(node)),
            "marked_wrong": _Source(runs, TROUBLES["marked_wrong"], {}),
            "bad_score": _Source(runs.join(low, low.c.run_id == runs.c.id), (), {"score": low.c.score}),
        }

    def totals(
        self, matching: Conditions, *aggregates: ColumnElement[Any], troubles: Collection[Trouble] = ()
    ) -> list[tuple[Key, Sequence[Any]]]:
        found: list[tuple[Key, Sequence[Any]]] = []
        for trouble in troubles or self._sources:
            rows, having, causes = self._sources[trouble]
            columns = *runs.c["name", "service"], *causes.values()
            query = (
                select(*columns, *aggregates).select_from(rows).where(*having, *matching).group_by(*columns)
            )
            found += [
                (self._key(row, trouble), row[len(columns) :]) for row in rows_of(self._connection, query)
            ]
        return found

    def runs(self, matching: Conditions) -> Iterator[tuple[Key, Row]]:
        """Each run with each of its groups. Within a group, oldest first."""
        for trouble, (rows, having, causes) in self._sources.items():
            query = select(runs, *[causes["score"]] if "score" in causes else []).select_from(rows)
            query = query.where(*having, *matching).order_by(runs.c.start_ns, runs.c.id)
            yield from [(self._key(run, trouble), run) for run in rows_of(self._connection, query)]

    def select(self, key: Key, *columns: ColumnElement[Any]) -> Select[*tuple[Any, ...]]:
        """From the runs of one group, without replays."""
        rows, having, causes = self._sources[key.trouble]
        labels: list[tuple[ColumnElement[Any], str | None]] = [
            (runs.c.name, key.graph),
            (runs.c.service, key.service),
        ]
        labels += [(column, getattr(key, field)) for field, column in causes.items()]
        same = (func.coalesce(column, "") == (value or "") for column, value in labels)
        return select(*columns).select_from(rows).where(*having, *same, ~runs.c.is_replay)

    def _key(self, row: Row, trouble: Trouble) -> Key:
        causes = {
            field: row._mapping[str(column.key)] for field, column in self._sources[trouble].causes.items()
        }
        return Key(row.name, row.service, trouble, **causes)
