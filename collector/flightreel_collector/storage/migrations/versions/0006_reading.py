"""The indexes that keep pages quick with millions of spans."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

_STARTED = sa.text("start_ns IS NOT NULL")
_USAGE = (
    "start_ns is_replay serial status service environment calls prompt_tokens completion_tokens cached_tokens"
    " cache_write_tokens cache_write_1h_tokens input_audio_tokens output_audio_tokens web_searches"
)


def upgrade() -> None:
    if op.get_bind().dialect.name == "sqlite":
        op.drop_index("runs_to_filter", "runs")
        filtered = (
            "start_ns id is_replay status failed_steps duration_ns prompt_tokens completion_tokens serial"
            " name service environment code_version graph_id pinned marked_wrong error_type"
            " step_count cause_node"
        )
        op.create_index("runs_to_filter", "runs", filtered.split(), sqlite_where=_STARTED)
        is_open = sa.text("status IN ('running', 'unfinished')")
        op.create_index("runs_open", "runs", ["start_ns"], sqlite_where=is_open)
        op.create_index("usage_by_tariff", "usage", f"tariff name day {_USAGE}".split())
        op.create_index("usage_by_user", "usage", f"user_id tariff day name {_USAGE}".split())
        return
    op.drop_index("runs_by_start", "runs")
    labels = ("name", "service", "environment", "code_version", "graph_id", "error_type", "cause_node")
    keys = ["start_ns", "id", "is_replay", "pinned", "marked_wrong", "duration_ns"]
    keys += ["(prompt_tokens + completion_tokens)"] + [f"hashtext({label})" for label in labels]
    op.create_index("runs_by_start", "runs", list(map(sa.text, keys)), postgresql_where=_STARTED)
    op.create_index("runs_not_ok", "runs", ["status", "start_ns"], postgresql_where=sa.text("status <> 'ok'"))
    op.create_index("usage_by_start", "usage", ["start_ns"])
    if op.get_bind().scalar(sa.text("SELECT id FROM runs LIMIT 1")):  # autovacuum would take days to do it
        op.execute("ANALYZE runs, usage")
