"""The first schema. It is spelled out, so that it stays the same when the models change."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    label = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
    _tables_of_runs(label)
    _tables_of_replays(label)
    _tables_of_access(label)
    _add_what_the_databases_do_differently()


def _index(name: str, table: str, columns: str, where: str | None = None) -> None:
    condition: Any = sa.text(where) if where else None
    op.create_index(name, table, columns.split(), sqlite_where=condition, postgresql_where=condition)


def _tables_of_runs(label: sa.Text) -> None:
    op.create_table(
        "runs",
        sa.Column("id", label, primary_key=True),
        sa.Column("start_ns", sa.BigInteger),
        sa.Column("duration_ns", sa.BigInteger, nullable=False, server_default=sa.text("0")),
        sa.Column("status", label),
        sa.Column("is_replay", sa.Boolean, nullable=False, server_default=sa.false()),
        sa.Column("pinned", sa.Boolean, nullable=False, server_default=sa.false()),
        sa.Column("marked_wrong", sa.Boolean, nullable=False, server_default=sa.false()),
        sa.Column("resumes", sa.Boolean, nullable=False, server_default=sa.false()),
        sa.Column("step_count", sa.BigInteger, nullable=False, server_default=sa.text("0")),
        sa.Column("failed_steps", sa.BigInteger, nullable=False, server_default=sa.text("0")),
        sa.Column("prompt_tokens", sa.BigInteger, nullable=False, server_default=sa.text("0")),
        sa.Column("completion_tokens", sa.BigInteger, nullable=False, server_default=sa.text("0")),
        sa.Column("created_ns", sa.BigInteger, nullable=False, server_default=sa.text("0")),
        sa.Column("seen_ns", sa.BigInteger, nullable=False, server_default=sa.text("0")),
        sa.Column("version", sa.BigInteger, nullable=False, server_default=sa.text("0")),
        sa.Column("stored_bytes", sa.BigInteger, nullable=False, server_default=sa.text("0")),
        sa.Column("serial", sa.BigInteger),
        sa.Column("name", label),
        sa.Column("service", label),
        sa.Column("environment", label),
        sa.Column("code_version", label),
        sa.Column("graph_id", label),
        sa.Column("thread_id", label),
        sa.Column("user_id", label),
        sa.Column("replay_id", label),
        sa.Column("replay_of", label),
        sa.Column("cause_step_id", label),
        sa.Column("cause_name", label),
        sa.Column("cause_node", label),
        sa.Column("error_type", label),
        sa.Column("error_message", label),
        sa.Column("tags", label),
        sa.Column("input_preview", label),
        sa.Column("ranks", label),
    )
    _index("runs_by_arrival", "runs", "created_ns")
    _index("runs_by_original", "runs", "replay_of", where="replay_of IS NOT NULL")
    _index("runs_by_serial", "runs", "serial", where="serial IS NOT NULL")
    if op.get_bind().dialect.name == "postgresql":
        _index("runs_by_start", "runs", "start_ns id", where="start_ns IS NOT NULL")
    _index("runs_by_thread", "runs", "thread_id start_ns", where="thread_id IS NOT NULL")
    _index("runs_by_user", "runs", "user_id start_ns", where="user_id IS NOT NULL")
    _index("runs_in_trouble", "runs", "start_ns", where="failed_steps > 0 OR marked_wrong")
    if op.get_bind().dialect.name == "sqlite":
        _index(
            "runs_to_filter",
            "runs",
            "start_ns id is_replay status failed_steps duration_ns prompt_tokens completion_tokens "
            "serial name service environment code_version graph_id pinned marked_wrong error_type",
            where="start_ns IS NOT NULL",
        )
    op.create_table(
        "steps",
        sa.Column("run_id", label, primary_key=True),
        sa.Column("id", label, primary_key=True),
        sa.Column("parent_id", label),
        sa.Column("name", label, nullable=False),
        sa.Column("kind", label, nullable=False),
        sa.Column("status", label, nullable=False),
        sa.Column("start_ns", sa.BigInteger, nullable=False),
        sa.Column("end_ns", sa.BigInteger),
        sa.Column("frame", sa.Integer, nullable=False),
        sa.Column("byte_offset", sa.Integer, nullable=False),
        sa.Column("error_type", label),
        sa.Column("error_message", label),
        sa.Column("model", label),
        sa.Column("prompt_tokens", sa.Integer, nullable=False),
        sa.Column("completion_tokens", sa.Integer, nullable=False),
        sa.Column("cached_tokens", sa.Integer, nullable=False),
        sa.Column("response_id", label),
        sa.Column("duplicate", sa.Boolean, nullable=False),
        sa.Column("superstep", sa.Integer),
        sa.Column("key", label),
        sa.Column("origin", label),
        sa.Column("edited", sa.Boolean, nullable=False),
        sa.Column("held", sa.Boolean, nullable=False),
        sa.Column("replays_step", label),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "frames",
        sa.Column("run_id", label, primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("base", sa.Integer),
        sa.Column("data", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "large_values",
        sa.Column("run_id", label, primary_key=True),
        sa.Column("hash", label, primary_key=True),
        sa.Column("frame", sa.Integer, nullable=False),
        sa.Column("byte_offset", sa.Integer, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "drops",
        sa.Column("run_id", label, primary_key=True),
        sa.Column("span_id", label, primary_key=True),
        sa.Column("service", label),
        sa.Column("steps", sa.Integer, nullable=False),
        sa.Column("time_ns", sa.BigInteger, nullable=False),
    )
    op.create_table(
        "notes",
        sa.Column("run_id", label, primary_key=True),
        sa.Column("id", label, primary_key=True),
        sa.Column("step_id", label, nullable=False),
        sa.Column("author", label, nullable=False),
        sa.Column("body", label, nullable=False),
        sa.Column("created_ns", sa.BigInteger, nullable=False),
    )


def _tables_of_replays(label: sa.Text) -> None:
    op.create_table(
        "graphs",
        sa.Column("id", label, primary_key=True),
        sa.Column("service", label),
        sa.Column("name", label, nullable=False),
        sa.Column("module", label, nullable=False),
        sa.Column("recorded_shape", sa.Text),
        sa.Column("announced", sa.Text),
        sa.Column("nested", sa.Boolean),
    )
    op.create_table(
        "graph_versions",
        sa.Column("graph_id", label, primary_key=True),
        sa.Column("code_version", label, primary_key=True),
        sa.Column("first_seen", sa.Double, nullable=False),
    )
    op.create_table(
        "runners",
        sa.Column("id", label, primary_key=True),
        sa.Column("principal", label, nullable=False),
        sa.Column("owner", label),
        sa.Column("shared", sa.Boolean, nullable=False),
        sa.Column("private", sa.Boolean, nullable=False),
        sa.Column("name", label, nullable=False),
        sa.Column("app", label, nullable=False),
        sa.Column("service", label),
        sa.Column("builds_more", sa.Boolean, nullable=False),
        sa.Column("code_version", label),
        sa.Column("error", label),
        sa.Column("started_at", sa.Double, nullable=False),
        sa.Column("alive_until", sa.Double, nullable=False),
    )
    op.create_table(
        "runner_graphs",
        sa.Column("runner_id", label, primary_key=True),
        sa.Column("graph_id", label, primary_key=True),
        sa.Column("name", label, nullable=False),
        sa.Column("module", label, nullable=False),
        sa.Column("info", sa.Text, nullable=False),
    )
    op.create_table(
        "replays",
        sa.Column("id", label, primary_key=True),
        sa.Column("status", label, nullable=False),
        sa.Column("run_id", label, nullable=False),
        sa.Column("original_id", label),
        sa.Column("step_id", label),
        sa.Column("graph_id", label, nullable=False),
        sa.Column("request", sa.Text, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("created_by", label, nullable=False),
        sa.Column("owner", label),
        sa.Column("runner_id", label),
        sa.Column("claimed_by", label),
        sa.Column("alive_until", sa.Double, nullable=False),
        sa.Column("cancelled_by", label),
        sa.Column("outcome", sa.Text),
        sa.Column("error", label),
        sa.Column("ended_at", sa.Double),
        sa.Column("batch_id", label),
        sa.Column("position", sa.Integer),
        sa.Column("next_id", label),
        sa.Column("tokens", sa.BigInteger, nullable=False),
        sa.Column("finding", sa.Text),
    )
    _index("ix_replays_created_at", "replays", "created_at")
    _index("ix_replays_original_id", "replays", "original_id")
    _index("ix_replays_run_id", "replays", "run_id")
    _index("replays_by_batch", "replays", "batch_id status position")
    _index("replays_by_status", "replays", "status created_at")
    op.create_table(
        "pauses",
        sa.Column("id", label, primary_key=True),
        sa.Column("run_id", label, nullable=False),
        sa.Column("replay_id", label),
        sa.Column("principal", label, nullable=False),
        sa.Column("question", sa.Text, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("alive_until", sa.Double, nullable=False),
        sa.Column("expires_at", sa.Double),
        sa.Column("on_timeout", label),
        sa.Column("closed", sa.Boolean, nullable=False),
        sa.Column("decision", sa.Text),
        sa.Column("decided_at", sa.Double),
    )
    _index("ix_pauses_replay_id", "pauses", "replay_id")
    _index("ix_pauses_run_id", "pauses", "run_id")
    _index("pauses_inbox", "pauses", "closed created_at")
    op.create_table(
        "breakpoints",
        sa.Column("id", label, primary_key=True),
        sa.Column("request", sa.Text, nullable=False),
        sa.Column("hit_limit", sa.Integer),
        sa.Column("hits", sa.Integer, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("created_by", label, nullable=False),
    )
    op.create_table(
        "batches",
        sa.Column("id", label, primary_key=True),
        sa.Column("request", sa.Text, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("created_by", label, nullable=False),
        sa.Column("tokens", sa.BigInteger, nullable=False),
        sa.Column("stopped", label),
    )
    _index("ix_batches_created_at", "batches", "created_at")
    op.create_table(
        "saved_inputs",
        sa.Column("graph_id", label, primary_key=True),
        sa.Column("id", label, primary_key=True),
        sa.Column("saved", sa.Text, nullable=False),
    )


def _tables_of_access(label: sa.Text) -> None:
    op.create_table(
        "people",
        sa.Column("email", label, primary_key=True),
        sa.Column("role", label),
        sa.Column("password_hash", label),
        sa.Column("subject", label),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("signed_in_at", sa.Double),
    )
    op.create_table(
        "credentials",
        sa.Column("hash", label, primary_key=True),
        sa.Column("kind", label, nullable=False),
        sa.Column("person", label),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("created_by", label, nullable=False),
        sa.Column("expires_at", sa.Double),
        sa.Column("id", label),
        sa.Column("name", label),
        sa.Column("principal", label),
        sa.Column("role", label),
        sa.Column("used_at", sa.Double),
        sa.UniqueConstraint("id"),
        sa.UniqueConstraint("principal"),
    )
    _index("ix_credentials_person", "credentials", "person")
    op.create_table(
        "access_stamp",
        sa.Column("id", label, primary_key=True),
        sa.Column("stamp", label, nullable=False),
    )
    op.create_table(
        "password_attempts",
        sa.Column("id", label, primary_key=True),
        sa.Column("attempts", sa.Integer, nullable=False),
        sa.Column("expires_at", sa.Double, nullable=False),
    )
    _index("ix_password_attempts_expires_at", "password_attempts", "expires_at")
    op.create_table(
        "audit_log",
        sa.Column("id", label, primary_key=True),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("actor", label, nullable=False),
        sa.Column("action", label, nullable=False),
        sa.Column("target", label, nullable=False),
        sa.Column("detail", label, nullable=False),
    )
    _index("ix_audit_log_created_at", "audit_log", "created_at")


def _add_what_the_databases_do_differently() -> None:
    if op.get_bind().dialect.name == "sqlite":
        op.execute(
            "CREATE VIRTUAL TABLE run_words USING"
            " fts5(words, content='', tokenize='ascii', detail=none, columnsize=0)"
        )
        return
    op.execute(
        'CREATE TABLE run_words (run_id text COLLATE "C" NOT NULL, frame integer NOT NULL,'
        " part integer NOT NULL, words tsvector NOT NULL, PRIMARY KEY (run_id, frame, part))"
    )
    op.execute("CREATE INDEX run_words_by_word ON run_words USING gin (words)")
    # Compressing these again would cost time and gain little.
    op.execute("ALTER TABLE run_words ALTER words SET STORAGE EXTERNAL")
    op.execute("ALTER TABLE frames ALTER data SET STORAGE EXTERNAL")
