"""What migrations share."""

from alembic import op
from sqlalchemy import text

_CITUS = "SELECT count(*) FROM pg_extension WHERE extname = 'citus'"
_SPREAD = "SELECT count(*) FROM pg_dist_partition WHERE logicalrelid = 'runs'::regclass AND partmethod = 'h'"


def distribute_beside_runs(*tables: str) -> None:
    """If the runs are distributed. Their new parts are joined with them, and so must lie beside them."""
    connection = op.get_bind()
    if connection.dialect.name == "postgresql" and all(connection.scalar(text(q)) for q in (_CITUS, _SPREAD)):
        for name in tables:
            op.execute(f"SELECT create_distributed_table('{name}', 'run_id', colocate_with => 'runs')")
