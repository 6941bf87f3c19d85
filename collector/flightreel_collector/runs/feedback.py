"""Scores on runs, from the API and the page."""

from datetime import UTC, datetime

from pydantic import BaseModel, ConfigDict, Field, model_validator
from sqlalchemy import delete

from flightreel.core.external_ids import key_of
from flightreel.core.scores import checked_name
from flightreel.schema.scores import Feedback, Score
from flightreel_collector.access import audit
from flightreel_collector.access.audit import Action
from flightreel_collector.collector import Collector
from flightreel_collector.errors import Conflict, Forbidden, NotFound
from flightreel_collector.roles import Permission, Principal
from flightreel_collector.runs.annotations import lock_run
from flightreel_collector.runs.lookup import find_run
from flightreel_collector.runs.score_tests import ScoreTest
from flightreel_collector.storage import scores
from flightreel_collector.storage.feedback_tables import score_rules
from flightreel_collector.storage.tables import scores as score_rows


class ScoreRule(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: str
    bad: str = Field(max_length=300, description="Which values are bad, such as `<3`, `>0.7` or `=rude`.")

    @model_validator(mode="after")
    def _is_a_test(self) -> "ScoreRule":
        self.name, self.bad = checked_name(self.name), self.bad.strip()
        if not self.bad.startswith(("<", ">", "=", "!=")):
            raise ValueError("Write which values are bad, such as <3, >0.7 or =rude")
        ScoreTest.of(self.name + self.bad)
        return self


def author_of(who: Principal) -> str:
    """A key that cannot read is an application's, as is any caller where there is no sign-in."""
    return who.name if who.role and who.may(Permission.READ) else scores.APPLICATION


def add_score(collector: Collector, author: str, given: Feedback) -> Score:
    """It tells nothing of the run, not even whether it has arrived."""
    score = Score(**given.model_dump(exclude={"run"}), author=author, created_at=datetime.now(UTC))
    if scores.accept(collector.db, [(key_of(given.run), score)]):
        raise Conflict(f"{scores.FULL.capitalize()}. Delete one first.")
    collector.changes.poke()
    return score


def list_scores(collector: Collector, run_id: str) -> list[Score]:
    with collector.db.read() as connection:
        return scores.of_run(connection, find_run(connection, run_id).id)


def delete_score(collector: Collector, who: Principal, run_id: str, name: str, author: str) -> None:
    with collector.db.write() as connection:
        run = lock_run(connection, run_id)
        if author != who.name and not who.may(Permission.ADMINISTER):
            raise Forbidden("Only its author or an admin may delete a score.")
        this = score_rows.c.run_id == run.id, score_rows.c.name == name, score_rows.c.author == author
        if not connection.execute(delete(score_rows).where(*this)).rowcount:
            raise NotFound(f"The run has no score {name[:80]!r} by {author[:80]!r}.")
        scores.note_change(connection, run.id)
        audit.record(connection, who, Action.SCORE_DELETED, name, author=author, graph=run.name, run=run.id)


def set_rule(collector: Collector, who: Principal, rule: ScoreRule) -> ScoreRule:
    row = collector.db.insert(score_rules).values(rule.model_dump())
    with collector.db.write() as connection:
        connection.execute(row.on_conflict_do_update(index_elements=["name"], set_={"bad": rule.bad}))
        audit.record(connection, who, Action.SCORE_RULE_SET, rule.name, bad=rule.bad)
    return rule
