"""The guard: in a replay, SQL writes, subprocesses and mail from node code are held.

It is installed only in a process that replays, and does nothing there between replays.
"""

import importlib
from functools import cache, partial

import wrapt

from flightreel.calls import fresh_ids

_GUARDS = {
    "sqlite3": "sqlite",
    "psycopg": "psycopg",
    "asyncpg": "asyncpg",
    "sqlalchemy": "sqlalchemy",
    "subprocess": "processes",
    "smtplib": "mail",
    "http.client": "raw_http",
}


@cache
def install() -> None:
    fresh_ids.install()
    for library, guard in _GUARDS.items():
        wrapt.register_post_import_hook(partial(_install, guard), library)


def _install(guard: str, library: object) -> None:
    importlib.import_module(f"{__name__}.{guard}").install(library)
