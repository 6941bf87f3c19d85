"""The secrets that the collector hands out: keys, logins and one-time links."""

import hashlib
import secrets
import time
from datetime import timedelta
from enum import StrEnum

from sqlalchemy import ColumnElement, Connection, insert

from flightreel_collector.storage.access_tables import credentials

KEY_PREFIX = "frk_"


class Kind(StrEnum):
    KEY = "key"
    LOGIN = "login"
    LINK = "link"


def new_secret(kind: Kind) -> str:
    return (KEY_PREFIX if kind is Kind.KEY else "") + secrets.token_hex(24)


def digest(kind: Kind, secret: str) -> str:
    """A secret has 192 random bits, so a fast hash is enough. With the kind, none passes for another."""
    return hashlib.sha256(f"{kind} {secret}".encode(errors="replace")).hexdigest()


def new_row(
    kind: Kind, secret: str, person: str | None, created_by: str, lifetime: timedelta | None
) -> dict[str, object]:
    now = time.time()
    return {
        "hash": digest(kind, secret),
        "kind": kind,
        "person": person,
        "created_at": now,
        "created_by": created_by,
        "expires_at": now + lifetime.total_seconds() if lifetime else None,
    }


def issue(
    connection: Connection, kind: Kind, person: str | None, created_by: str, lifetime: timedelta
) -> str:
    secret = new_secret(kind)
    connection.execute(insert(credentials).values(new_row(kind, secret, person, created_by, lifetime)))
    return secret


def unexpired() -> ColumnElement[bool]:
    return credentials.c.expires_at.is_(None) | (credentials.c.expires_at > time.time())
