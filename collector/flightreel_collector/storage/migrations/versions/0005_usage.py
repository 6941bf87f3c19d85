"""Sums each run's model calls for the Costs page."""

import sqlalchemy as sa
from alembic import op

from flightreel_collector.storage.migrations.citus import distribute_beside_runs

revision = "0005"
down_revision = "0004"

_LABEL = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
_AMOUNTS = (
    *("calls", "prompt_tokens", "completion_tokens", "cached_tokens"),
    *("cache_write_tokens", "cache_write_1h_tokens", "input_audio_tokens", "output_audio_tokens"),
    "web_searches",
)
_OF_THE_RUN = "r.start_ns, r.serial, r.is_replay, r.status, r.name, r.service, r.environment, r.user_id"
# The last five amounts are zero, since no earlier release stored them.
_FILL = f"""
    INSERT INTO usage
    SELECT r.id, row_number() OVER (PARTITION BY r.id) - 1, tariff, day, count(*), sum(s.prompt_tokens),
        sum(s.completion_tokens), sum(cached), 0, 0, 0, 0, 0, {_OF_THE_RUN}
    FROM runs r JOIN (
        SELECT run_id, prompt_tokens, completion_tokens, start_ns / 86400000000000 AS day,
            CASE WHEN cached_tokens > prompt_tokens THEN prompt_tokens ELSE cached_tokens END AS cached,
            CAST(
                CASE WHEN prompt_tokens > 32000
                THEN (CAST(prompt_tokens AS bigint) + 3999) / 4000 * 4000 ELSE 32000 END AS text
            ) || '\x1f' || coalesce(provider, '') || '\x1f' || coalesce(host, '')
                || '\x1f' || coalesce(model, '') AS tariff
        FROM steps WHERE kind = 'model' AND NOT duplicate AND (prompt_tokens > 0 OR completion_tokens > 0)
    ) s ON s.run_id = r.id
    WHERE r.status <> 'running'
    GROUP BY {_OF_THE_RUN}, r.id, tariff, day
"""


def upgrade() -> None:
    op.create_table(
        "usage",
        sa.Column("run_id", _LABEL, primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("tariff", _LABEL, nullable=False),
        sa.Column("day", sa.Integer, nullable=False),
        *(sa.Column(name, sa.BigInteger, nullable=False) for name in (*_AMOUNTS, "start_ns")),
        sa.Column("serial", sa.BigInteger),
        sa.Column("is_replay", sa.Boolean, nullable=False),
        *(sa.Column(name, _LABEL) for name in ("status", "name", "service", "environment", "user_id")),
    )
    distribute_beside_runs("usage")
    op.execute(_FILL)
