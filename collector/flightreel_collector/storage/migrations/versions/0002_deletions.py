"""Remembers what was deleted, so that late spans do not bring it back."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    label = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
    op.create_table(
        "deletions",
        sa.Column("id", label, primary_key=True),
        sa.Column("deleted_ns", sa.BigInteger, nullable=False),
    )
    op.create_index("ix_deletions_deleted_ns", "deletions", ["deleted_ns"])
