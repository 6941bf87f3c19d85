"""Alembic's entry point. `storage.schema.migrate` supplies the connection and its transaction."""

from alembic import context

from flightreel_collector.storage.schema import VERSION_TABLE, all_tables

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=all_tables(),
    version_table=VERSION_TABLE,
    render_as_batch=True,
)
context.run_migrations()
