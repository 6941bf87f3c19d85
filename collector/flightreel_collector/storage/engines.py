"""From a database URL to an engine that is set up for durability."""

import re
import sqlite3
import time
from contextlib import closing
from pathlib import Path
from urllib.parse import unquote, urlencode

from sqlalchemy import URL, Engine, QueuePool, create_engine, exc, make_url

from flightreel_collector.errors import Invalid

WAIT_SECONDS = 20
"""For a connection or the write lock, before the caller is told to try again."""

_FORMS = "use sqlite:///PATH or postgresql://USER:PASSWORD@HOST/NAME"
_OLDEST_SQLITE = (3, 35)  # for RETURNING
_POSTGRES_URL = re.compile(
    r"(postgres[\w+]*://(?:[^:/?]*(?::[^@]*)?@)?+)([^/?@]*[,%][^/?@]*)(/[^?]*|)(?:\?(.*))?"
)
"""One whose hosts only libpq's syntax allows: several of them, or the folder of a socket."""
_HOST = re.compile(r"\[?(.*?)\]?(?::(\d+))?")
_POOL = {"pool_size": 8, "max_overflow": 8, "pool_timeout": WAIT_SECONDS, "pool_use_lifo": True}
_POSTGRES_DEFAULTS = {
    "application_name": "flightreel",
    "client_encoding": "utf8",
    "connect_timeout": "5",
    # A host that vanishes must fail its requests, not hang them.
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "keepalives_count": "3",
    "tcp_user_timeout": "30000",
}


def open_engine(address: str) -> Engine:
    url = parse_url(address)
    return _sqlite(url) if url.get_backend_name() == "sqlite" else _postgres(url)


def parse_url(address: str) -> URL:
    try:
        url = make_url(_with_hosts_in_query(address.strip()))
    except (exc.ArgumentError, ValueError):
        # The text is not repeated: it may hold a password.
        raise Invalid(f"The database address is not a URL: {_FORMS}.") from None
    if url.get_backend_name() not in ("sqlite", "postgresql", "postgres"):
        raise Invalid(f"flightreel cannot store runs in {url.get_backend_name()}: {_FORMS}.")
    return url


def _with_hosts_in_query(address: str) -> str:
    if not (parts := _POSTGRES_URL.fullmatch(address)):
        return address
    start, listed, database, query = parts.groups("")
    found = [host.groups("5432") for each in listed.split(",") if (host := _HOST.fullmatch(each))]
    hosts, ports = (",".join(column) for column in zip(*found, strict=True))
    return f"{start}{database or '/'}?{urlencode({'host': unquote(hosts), 'port': ports})}&{query}"


def sqlite_path(url: URL) -> Path:
    if not url.database or url.database == ":memory:" or url.host:
        raise Invalid("An SQLite database needs a file: use sqlite:///PATH, with three slashes.")
    return Path(url.database).expanduser().absolute()


def _postgres(url: URL) -> Engine:
    hosts = ",".join(url.normalized_query.get("host", ()))
    # Of several hosts, the first that answers may be a standby.
    primary = {"target_session_attrs": "read-write"} if "," in hosts else {}
    return create_engine(
        url.set(drivername="postgresql+psycopg", query={**_POSTGRES_DEFAULTS, **primary, **url.query}),
        # `Database` begins each transaction itself, and only `direct` prepares statements.
        connect_args={"autocommit": True, "prepare_threshold": None},
        hide_parameters=True,
        **_POOL,
    )


def _sqlite(url: URL) -> Engine:
    path = sqlite_path(url)
    _require_capable_sqlite()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if not path.exists():
            path.touch(0o600)  # It will hold conversations. SQLite gives its side files the same mode.
        _use_write_ahead_log(path)
    except (OSError, sqlite3.Error) as error:
        reason = getattr(error, "strerror", error)
        raise Invalid(f"Cannot open the database {path} ({reason}): choose another with --db.") from error
    return create_engine(
        url.set(drivername="sqlite", database=str(path)),
        creator=lambda: _connect(path),
        poolclass=QueuePool,
        hide_parameters=True,
        **_POOL,
    )


def _require_capable_sqlite() -> None:
    with closing(sqlite3.connect(":memory:")) as connection:
        (has_search,) = connection.execute("SELECT sqlite_compileoption_used('ENABLE_FTS5')").fetchone()
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE or not has_search:
        raise Invalid(
            f"This Python has SQLite {sqlite3.sqlite_version}{'' if has_search else ' without FTS5'}, and "
            "flightreel needs 3.35 or later with FTS5: use a Python that brings its own, as those of uv and "
            "conda do, or Postgres with --db."
        )


def _connect(path: Path) -> sqlite3.Connection:
    connection = sqlite3.connect(path, timeout=WAIT_SECONDS, isolation_level=None, check_same_thread=False)
    connection.executescript(
        """
        PRAGMA synchronous = FULL;
        PRAGMA secure_delete = ON;
        PRAGMA cache_size = -8000;
        PRAGMA wal_autocheckpoint = 4000;
        PRAGMA journal_size_limit = 33554432;
        """
    )
    return connection


def _use_write_ahead_log(path: Path) -> None:
    """The switch does not wait for its lock, so servers that start together must retry."""
    deadline = time.monotonic() + WAIT_SECONDS
    while True:
        try:
            with closing(sqlite3.connect(path, timeout=WAIT_SECONDS)) as connection:
                if not connection.execute("PRAGMA page_count").fetchone()[0]:
                    connection.execute("PRAGMA auto_vacuum = INCREMENTAL")  # only a new file takes it
                connection.execute("PRAGMA journal_mode = WAL")
                return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.02)
