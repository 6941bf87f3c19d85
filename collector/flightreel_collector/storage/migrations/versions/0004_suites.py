"""Named sets of runs, and what a batch that ran beside the code knows about it."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    label = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
    op.add_column("batches", sa.Column("trial", sa.Text))
    op.create_table(
        "suites",
        sa.Column("name", label, primary_key=True),
        sa.Column("description", sa.Text, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("created_by", label, nullable=False),
    )
    op.create_table(
        "suite_runs",
        sa.Column("run_id", label, primary_key=True),
        sa.Column("suite", label, primary_key=True),
    )
    op.create_index("ix_suite_runs_suite", "suite_runs", ["suite"])
