import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from flightreel_collector.storage.schema import VERSION_TABLE, all_tables


@pytest.mark.filterwarnings("ignore:.*expression-based index 'runs_by_start'")  # which SQLite lacks
def test_the_migrations_make_the_tables_that_the_models_describe(collector):
    def described(item, name, kind, reflected, twin):
        for_another_database = (
            kind == "index" and item._ddl_if and item._ddl_if.dialect != connection.dialect.name
        )
        # The search index differs by database, so it has no model.
        return not for_another_database and not (name or "").startswith(("run_words", "citus_"))

    with collector.db.read() as connection:
        options = {"version_table": VERSION_TABLE, "include_object": described}
        assert compare_metadata(MigrationContext.configure(connection, opts=options), all_tables()) == []
