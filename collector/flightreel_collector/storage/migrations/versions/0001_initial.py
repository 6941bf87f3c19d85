"""The first schema."""

from alembic import op

from flightreel_collector.storage.schema import all_tables

revision = "0001"
down_revision = None


def upgrade() -> None:
    all_tables().create_all(op.get_bind())
    _add_what_the_databases_do_differently()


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
