"""Who holds a key or a login.

A collector remembers holders for as long as a stamp in the database stays the same, and reads that
stamp at most twice a second. Whatever takes access away changes the stamp, and waits half a second
before it answers: by then, every collector knows.
"""

from __future__ import annotations

import base64
import logging
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

from anyio import to_thread
from sqlalchemy import Connection, select, update

from flightreel_collector.access import tokens
from flightreel_collector.access.tokens import KEY_PREFIX, Kind
from flightreel_collector.errors import Forbidden, Unauthenticated, Unavailable
from flightreel_collector.roles import SPOOL, Permission, Principal, Role
from flightreel_collector.storage.access_tables import credentials, people, stamps
from flightreel_collector.storage.notifier import Probe, Topic
from flightreel_collector.storage.rows import Row, new_id

if TYPE_CHECKING:
    from flightreel_collector.collector import Collector

TRUSTED_SECONDS = 0.5

_log = logging.getLogger(__name__)
_STAMP = select(stamps.c.stamp).where(stamps.c.id == "")
_ACTIVITIES = {
    Permission.INGEST: "send spans",
    Permission.READ: "read recordings",
    Permission.DEVELOP: "replay, decide or annotate",
    Permission.RUN: "act as a runner",
    Permission.ADMINISTER: "manage access or delete runs",
}


class _Held(NamedTuple):
    who: Principal
    stamp: str | None
    expires_at: float


class _Seen(dict[str, _Held]):
    """By hash."""

    lease: tuple[str | None, float] = (None, 0)
    """The stamp last read, and until when it may be trusted."""


def key_in(authorization: str | None) -> str | None:
    """The hash of the key in this header. A Basic password that is no key is a proxy's, and ignored."""
    scheme, _, secret = (authorization or "").strip().partition(" ")
    if scheme.lower() == "bearer":
        return tokens.digest(Kind.KEY, secret.strip())
    if scheme.lower() == "basic":  # as Langfuse's SDKs send it
        try:
            password = base64.b64decode(secret).decode().partition(":")[2]
        except ValueError:
            return None
        return tokens.digest(Kind.KEY, password) if password.startswith(KEY_PREFIX) else None
    return None


def look_up(collector: Collector, digest: str) -> Principal | None:
    """Asks the database."""
    seen, asked = collector.shared(_Seen), time.monotonic()
    if digest == tokens.digest(Kind.KEY, collector.settings.spool_key):
        return SPOOL
    try:
        with collector.db.read() as connection:
            stamp, held = _stamp(connection), seen.get(digest)
            if held is None or held.stamp != stamp:
                held = _read(connection, digest, stamp)
    except Unavailable as error:
        # The caller may be anyone, so the database's address stays in the log.
        _log.warning("%s", error)
        raise Unavailable("The database is unavailable.") from error
    seen.lease = stamp, asked + TRUSTED_SECONDS
    if held is None or held.expires_at <= time.time():
        seen.pop(digest, None)
        return None
    seen[digest] = held
    return held.who


def remembered(collector: Collector, digest: str) -> Principal | None:
    seen = collector.shared(_Seen)
    (stamp, until), held = seen.lease, seen.get(digest)
    if held and held.stamp == stamp and time.monotonic() < until and time.time() < held.expires_at:
        return held.who
    return None


async def holder(collector: Collector, digest: str) -> Principal | None:
    return remembered(collector, digest) or await to_thread.run_sync(look_up, collector, digest)


def require(who: Principal | None, permission: Permission, *, key_given: bool) -> Principal:
    if who is None:
        if key_given:
            raise Unauthenticated("This key is wrong, revoked or expired.")
        raise Unauthenticated("Sign in, or send a key as `Authorization: Bearer KEY`.")
    if not who.may(permission):
        *others, last = (role for role in Role if permission in role.permissions)
        able = f"{', '.join(others)} or {last}" if others else last
        raise Forbidden(f"The {who.role} role may not {_ACTIVITIES[permission]}: that takes {able}.")
    return who


@contextmanager
def withdrawing(collector: Collector) -> Iterator[Connection]:
    """A write that takes access away. When the block has ended, no collector grants that access."""
    with collector.db.write() as connection:
        yield connection
        fresh = {"stamp": new_id()}
        first = collector.db.insert(stamps).values(id="", **fresh)
        connection.execute(first.on_conflict_do_update(index_elements=["id"], set_=fresh))
    time.sleep(TRUSTED_SECONDS)


def note_use(collector: Collector) -> None:
    """Stores which keys were used since the last call, and empties the cache."""
    seen = collector.shared(_Seen)
    entries = [(digest, seen.pop(digest, None)) for digest in sorted(seen.copy())]
    if used := [digest for digest, entry in entries if entry and not entry.who.in_person]:
        with collector.db.write() as connection:
            connection.execute(
                update(credentials).where(credentials.c.hash.in_(used)).values(used_at=time.time())
            )


def _stamp(connection: Connection) -> str | None:
    stamp: str | None = connection.scalar(_STAMP)
    return stamp


def _read(connection: Connection, digest: str, stamp: str | None) -> _Held | None:
    query = (
        select(credentials, people.c.role.label("person_role"))
        .outerjoin(people, people.c.email == credentials.c.person)
        .where(credentials.c.hash == digest)
    )
    row = connection.execute(query).first()
    if row is None or (who := _principal(row)) is None:
        return None
    return _Held(who, stamp, row.expires_at or math.inf)


def _principal(row: Row) -> Principal | None:
    if row.person is None:
        role = Role(row.role)
        owner = row.principal if Permission.DEVELOP in role.permissions else None
        return Principal(row.principal, role.permissions, owner, role)
    if row.person_role is None:
        return None
    own_role = Role(row.person_role)
    if row.kind == Kind.LOGIN:
        return Principal(row.person, own_role.permissions, row.person, own_role, in_person=True)
    # A personal key never does more than its owner may do today.
    role = Role(row.role) if Role(row.role).permissions <= own_role.permissions else own_role
    return Principal(row.principal, Role(row.role).permissions & own_role.permissions, row.person, role)


WITHDRAWALS: Topic = (Probe(lambda connection, _: {"": _stamp(connection)}, every=0.25, gap=0.25), "")
