"""Hashes passwords with argon2id, and limits guessing across all collectors."""

import math
import secrets
import threading
import time
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from ipaddress import IPv6Address, ip_address, ip_network

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError
from sqlalchemy import Connection, delete, select, update

from flightreel_collector.collector import Collector
from flightreel_collector.errors import Invalid, Throttled
from flightreel_collector.storage.access_tables import attempts
from flightreel_collector.storage.rows import id_of

MIN_LENGTH, MAX_LENGTH = 12, 1024
WINDOW_SECONDS = 15 * 60
PER_ACCOUNT_AND_ADDRESS, PER_ACCOUNT, PER_ADDRESS = 10, 50, 200
"""Wrong passwords in a window. The first is the lowest, so that one address cannot lock a person out."""

_hasher = PasswordHasher()
# A hash takes 64 MiB, and a waiting one takes a thread that pages need.
_hashing, _waiting = threading.Semaphore(2), threading.Semaphore(12)


def hashed(password: str) -> str:
    if not MIN_LENGTH <= len(password) <= MAX_LENGTH:
        raise Invalid(
            f"A password has {MIN_LENGTH} to {MAX_LENGTH:,} characters, and this has {len(password):,}."
        )
    with _turn():
        return _hasher.hash(_encoded(password))


def matches(stored: str | None, password: str) -> bool:
    """Takes as long without a stored hash, so that the time does not tell who has an account."""
    with _turn():
        try:
            return _hasher.verify(stored or _decoy(), _encoded(password))
        except VerificationError:
            return False


def count_attempt(collector: Collector, email: str, address: str) -> None:
    """Before the password is checked, so that guesses sent all at once are counted too."""
    now = time.time()
    with collector.db.write() as connection:
        for bucket, limit in _buckets(email, address):
            connection.execute(delete(attempts).where(attempts.c.id == bucket, attempts.c.expires_at <= now))
            first = collector.db.insert(attempts).values(
                id=bucket, attempts=1, expires_at=now + WINDOW_SECONDS
            )
            counted = first.on_conflict_do_update(
                index_elements=["id"], set_={"attempts": attempts.c.attempts + 1}
            )
            row = connection.execute(counted.returning(attempts)).one()
            if row.attempts > limit:
                minutes = math.ceil((row.expires_at - now) / 60)
                raise Throttled(f"Too many wrong passwords. Try again in {minutes} min.")


def forgive_attempt(connection: Connection, email: str, address: str) -> None:
    for bucket, _ in _buckets(email, address):
        counted = update(attempts).where(attempts.c.id == bucket, attempts.c.attempts > 0)
        connection.execute(counted.values(attempts=attempts.c.attempts - 1))


def lift_lockout(connection: Connection, email: str) -> None:
    """The guesses were at a password that is gone."""
    own = select(attempts.c.id).where(attempts.c.id.startswith(id_of(email))).order_by(attempts.c.id)
    connection.execute(delete(attempts).where(attempts.c.id.in_(own.with_for_update())))


def _buckets(email: str, address: str) -> list[tuple[str, int]]:
    """In one order for all writers, so that none deadlocks."""
    source = _network(address)
    limits = {
        id_of(email) + id_of(source): PER_ACCOUNT_AND_ADDRESS,
        id_of(email): PER_ACCOUNT,
        id_of(None, source): PER_ADDRESS,
    }
    return sorted(limits.items())


def _network(address: str) -> str:
    """One IPv6 subscriber has a whole /64."""
    try:
        parsed = ip_address(address)
    except ValueError:
        return address
    if isinstance(parsed, IPv6Address):
        return str(parsed.ipv4_mapped or ip_network((parsed.packed, 64), strict=False))
    return address


def _encoded(password: str) -> bytes:
    # Keyboards differ in how they compose the same accented letter.
    return unicodedata.normalize("NFKC", password).encode(errors="surrogatepass")


@cache
def _decoy() -> str:
    return _hasher.hash(secrets.token_bytes(32))


@contextmanager
def _turn() -> Iterator[None]:
    if not _waiting.acquire(blocking=False):
        raise Throttled("Many people are signing in at once. Try again in a moment.")
    try:
        with _hashing:
            yield
    finally:
        _waiting.release()
