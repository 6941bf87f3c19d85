"""One storage layer for SQLite, Postgres and Citus."""
