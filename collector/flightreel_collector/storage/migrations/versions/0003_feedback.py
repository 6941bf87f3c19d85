"""Adds external ids, scores, links between runs, prices, the states of failures, and alerts."""

from typing import Any

import sqlalchemy as sa
from alembic import op

from flightreel_collector.storage.migrations.citus import distribute_beside_runs

revision = "0003"
down_revision = "0002"

_LABEL = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def _key(name: str, of_type: Any = _LABEL) -> sa.Column[Any]:
    return sa.Column(name, of_type, primary_key=True, autoincrement=False)


def _required(name: str, of_type: Any = _LABEL, index: bool = False) -> sa.Column[Any]:
    return sa.Column(name, of_type, nullable=False, index=index)


def _score() -> list[sa.Column[Any]]:
    return [
        _key("name"),
        _key("author"),
        sa.Column("number", sa.Double),
        sa.Column("label", _LABEL),
        sa.Column("comment", _LABEL),
        _required("created_ns", sa.BigInteger),
        _required("received_ns", sa.BigInteger, index=True),
    ]


def upgrade() -> None:
    for name in ("external_ids", "caller", "scores"):
        op.add_column("runs", sa.Column(name, _LABEL))
    called = sa.text("caller IS NOT NULL")
    op.create_index("runs_by_caller", "runs", ["caller"], sqlite_where=called, postgresql_where=called)
    for name in ("provider", "host", "extra_usage"):
        op.add_column("steps", sa.Column(name, _LABEL))

    op.create_table("aliases", _key("run_id"), _key("key"), sqlite_with_rowid=False)
    op.create_index("aliases_by_key", "aliases", ["key"])
    op.create_table("scores", _key("run_id"), *_score())
    op.create_table("triage_queue", _key("run_id"), _key("version", sa.BigInteger), sqlite_with_rowid=False)

    op.create_table("early_scores", _key("key"), *_score())
    op.create_table("score_rules", _key("name"), _required("bad"))
    op.create_table(
        "prices",
        _key("model"),
        _required("input", sa.Double),
        _required("output", sa.Double),
        sa.Column("cache_read", sa.Double),
        sa.Column("cache_write", sa.Double),
    )
    op.create_table(
        "failure_states",
        _key("id"),
        _required("state"),
        _required("changed_ns", sa.BigInteger),
        _required("changed_by"),
        _required("old_versions", sa.Text),
    )
    op.create_table(
        "failure_sightings",
        _key("group_id"),
        _key("environment"),
        _key("code_version"),
        _required("key", sa.Text),
        _required("run_id"),
        _required("noticed_ns", sa.BigInteger, index=True),
        sa.Column("regressed_ns", sa.BigInteger, index=True),
        sa.Column("regressed_run_id", _LABEL),
    )
    op.create_table(
        "alerts",
        _key("id"),
        _required("rule", sa.Text),
        _required("url", sa.Text),
        sa.Column("secret", sa.Text),
        _required("firing", sa.Text),
        _required("created_at", sa.Double),
        _required("created_by"),
    )
    op.create_table(
        "alert_deliveries",
        _key("id"),
        _required("alert_id"),
        _required("subject"),
        _required("event", sa.Text),
        _required("created_at", sa.Double, index=True),
        _required("status"),
        _required("attempts", sa.Integer),
        sa.Column("due_at", sa.Double, index=True),
        sa.Column("answer", _LABEL),
    )
    op.create_index("alert_deliveries_by_subject", "alert_deliveries", ["alert_id", "subject", "created_at"])

    distribute_beside_runs("aliases", "scores", "triage_queue")
