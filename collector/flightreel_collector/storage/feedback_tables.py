"""Early scores, prices, the states of failures, and alerts. On Citus these stay on the coordinator.

A time is seconds since the epoch, or nanoseconds where its name says so.
"""

from sqlalchemy import BigInteger, Double, Index, Text
from sqlmodel import Field, SQLModel

from flightreel_collector.storage.columns import Label


class EarlyScoreRow(SQLModel, table=True):
    """A score whose run has not arrived. See `ScoreRow`."""

    __tablename__ = "early_scores"

    key: str = Field(primary_key=True, sa_type=Label)
    """The run's id, or the key of an external id."""
    name: str = Field(primary_key=True, sa_type=Label)
    author: str = Field(primary_key=True, sa_type=Label)
    number: float | None = Field(sa_type=Double)
    label: str | None = Field(sa_type=Label)
    comment: str | None = Field(sa_type=Label)
    created_ns: int = Field(sa_type=BigInteger)
    received_ns: int = Field(index=True, sa_type=BigInteger)


class ScoreRuleRow(SQLModel, table=True):
    __tablename__ = "score_rules"

    name: str = Field(primary_key=True, sa_type=Label)
    bad: str = Field(sa_type=Label)
    """Which values are bad, such as `<3`."""


class PriceRow(SQLModel, table=True):
    """US dollars for a million tokens."""

    __tablename__ = "prices"

    model: str = Field(primary_key=True, sa_type=Label)
    input: float = Field(sa_type=Double)
    output: float = Field(sa_type=Double)
    cache_read: float | None = Field(sa_type=Double)
    cache_write: float | None = Field(sa_type=Double)


class FailureStateRow(SQLModel, table=True):
    """What a person last decided about a group of failures."""

    __tablename__ = "failure_states"

    id: str = Field(primary_key=True, sa_type=Label)
    state: str = Field(sa_type=Label)
    changed_ns: int = Field(sa_type=BigInteger)
    changed_by: str = Field(sa_type=Label)
    old_versions: str = Field(sa_type=Text)
    """A JSON array of the code versions that may go on failing, since they lack the fix."""


class SightingRow(SQLModel, table=True):
    """A group of failures in one environment and code version. It outlasts its runs."""

    __tablename__ = "failure_sightings"

    group_id: str = Field(primary_key=True, sa_type=Label)
    environment: str = Field(primary_key=True, sa_type=Label)
    code_version: str = Field(primary_key=True, sa_type=Label)
    key: str = Field(sa_type=Text)
    """The group's `Key`, as a JSON array."""
    run_id: str = Field(sa_type=Label)
    noticed_ns: int = Field(index=True, sa_type=BigInteger)
    regressed_ns: int | None = Field(index=True, sa_type=BigInteger)
    regressed_run_id: str | None = Field(sa_type=Label)


class AlertRow(SQLModel, table=True):
    __tablename__ = "alerts"

    id: str = Field(primary_key=True, sa_type=Label)
    rule: str = Field(sa_type=Text)
    url: str = Field(sa_type=Text)
    secret: str | None = Field(sa_type=Text)
    """What a webhook is signed with. Signing needs it whole, so it cannot be kept as a hash."""
    firing: str = Field(sa_type=Text)
    """A JSON array of the limits that are still exceeded since they were reported."""
    created_at: float = Field(sa_type=Double)
    created_by: str = Field(sa_type=Label)


class DeliveryRow(SQLModel, table=True):
    """One message, and how sending it went."""

    __tablename__ = "alert_deliveries"
    __table_args__ = (Index("alert_deliveries_by_subject", "alert_id", "subject", "created_at"),)

    id: str = Field(primary_key=True, sa_type=Label)
    """A hash of its alert and its event, so that an event has one row."""
    alert_id: str = Field(sa_type=Label)
    subject: str = Field(sa_type=Label)
    event: str = Field(sa_type=Text)
    created_at: float = Field(index=True, sa_type=Double)
    status: str = Field(sa_type=Label)
    attempts: int
    due_at: float | None = Field(index=True, sa_type=Double)
    """When to try next, also if the collector that is trying now dies."""
    answer: str | None = Field(sa_type=Label)


early_scores = SQLModel.metadata.tables["early_scores"]
score_rules = SQLModel.metadata.tables["score_rules"]
prices = SQLModel.metadata.tables["prices"]
failure_states = SQLModel.metadata.tables["failure_states"]
sightings = SQLModel.metadata.tables["failure_sightings"]
alerts = SQLModel.metadata.tables["alerts"]
deliveries = SQLModel.metadata.tables["alert_deliveries"]
