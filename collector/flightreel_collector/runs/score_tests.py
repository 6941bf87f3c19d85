"""Conditions on scores, such as `helpful<0.5`, and which scores count as bad."""

import operator
import re
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, or_, select

from flightreel.core.scores import Value, parsed
from flightreel_collector.storage.feedback_tables import score_rules
from flightreel_collector.storage.tables import runs, scores

BAD_BY_DEFAULT = "<0.5"
"""False counts as 0, and true as 1."""

_FORM = re.compile(r"([^<>=!|]+)(?:(<=|>=|!=|<|>|=)([^<>=|][^|]*))?")
_COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
    "!=": operator.ne,
}


class ScoreTest(NamedTuple):
    name: str
    sign: str | None
    text: str

    @classmethod
    def of(cls, written: str) -> "ScoreTest":
        found = _FORM.fullmatch(written.strip())
        if not found:
            raise ValueError(
                "Write a score's name, or a test such as helpful<0.5, correct=false or tone=rude"
            )
        test = cls(found[1].strip(), found[2], (found[3] or "").strip())
        if test.sign not in (None, "=", "!=") and isinstance(test.value, str):
            raise ValueError(f"{test.sign} takes a number. A label takes = or !=")
        return test

    @property
    def value(self) -> Value:
        return parsed(self.text)

    def of_value(self) -> ColumnElement[bool]:
        """On a row of `scores`. A label that looks like a number is still found as it was written."""
        compare = _COMPARISONS[self.sign or "="]
        as_label: ColumnElement[bool] = scores.c.number.is_(None) & compare(scores.c.label, self.text)
        if isinstance(self.value, str):
            return as_label
        as_number: ColumnElement[bool] = compare(scores.c.number, float(self.value))
        return as_number | as_label if self.sign in ("=", "!=") else as_number

    def of_score(self) -> ColumnElement[bool]:
        named = scores.c.name == self.name
        return named & self.of_value() if self.sign else named


def scored(written: str) -> list[ColumnElement[bool]]:
    """On `runs`: for each of `one|other`, it has a score that passes."""
    tests = map(ScoreTest.of, written.split("|"))
    return [runs.c.id.in_(select(scores.c.run_id).where(test.of_score())) for test in tests]


class BadScores:
    """The team's rules, and the default for every other name."""

    def __init__(self, connection: Connection) -> None:
        self.rules: dict[str, str] = {row.name: row.bad for row in connection.execute(select(score_rules))}

    def rule(self, name: str) -> str:
        return self.rules.get(name, BAD_BY_DEFAULT)

    def condition(self) -> ColumnElement[bool]:
        """On a row of `scores`."""
        others = scores.c.name.not_in(self.rules) & ScoreTest.of(f"any{BAD_BY_DEFAULT}").of_value()
        return or_(others, *(ScoreTest.of(name + bad).of_score() for name, bad in self.rules.items()))
