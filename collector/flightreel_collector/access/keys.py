"""Keys for programs. A personal key acts for its owner, and ends with them; a team's key stands alone."""

import re
import secrets
from datetime import datetime, timedelta

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import ColumnElement, delete, func, select

from flightreel_collector.access import audit, identity, people, tokens
from flightreel_collector.access.audit import Action
from flightreel_collector.access.tokens import Kind
from flightreel_collector.collector import Collector
from flightreel_collector.errors import Conflict, Forbidden, Invalid, NotFound
from flightreel_collector.roles import Permission, Principal, Role
from flightreel_collector.storage.access_tables import credentials
from flightreel_collector.storage.access_tables import people as people_table
from flightreel_collector.storage.rows import Row

MAX_KEYS = 1000
"""Of the team, and of each person."""
MAX_DAYS = 3650

_NAME = re.compile(r"\w[\w .,:/'\u2019&+#-]{0,63}")
_IS_KEY = credentials.c.kind == Kind.KEY
_WITH_OWNER = select(credentials, people_table.c.role.label("owner_role")).outerjoin(
    people_table, people_table.c.email == credentials.c.person
)


class KeyRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    role: Role
    name: str = Field("", description="What it is for. By default, its role and id.")
    owner: str | None = Field(None, description="The email address of the person that it acts for.")
    days: int | None = Field(None, ge=1, le=MAX_DAYS, description="How long it lasts. By default, for ever.")


class Key(BaseModel):
    id: str
    name: str
    role: Role = Field(description="What it can do now, which is no more than its owner can.")
    owner: str | None
    created_at: datetime
    created_by: str
    expires_at: datetime | None
    used_at: datetime | None = Field(description="To within a minute.")


class NewKey(Key):
    key: str = Field(description="Shown this once.")


def create_key(collector: Collector, who: Principal, request: KeyRequest) -> NewKey:
    key_id, secret, role = secrets.token_hex(6), tokens.new_secret(Kind.KEY), request.role
    name = request.name.strip() or f"{role}-{key_id}"
    if not _NAME.fullmatch(name):
        raise Invalid(
            "A key's name has up to 64 letters, digits, spaces and . , : / ' & + # _ -, "
            "and starts with no sign."
        )
    owner = people.clean_email(request.owner) if request.owner else None
    # Otherwise a leaked key could make itself a successor.
    if not who.may(Permission.ADMINISTER) and not (who.in_person and owner == who.name):
        raise Forbidden(
            "Only an admin makes keys for the team or for others. Make your own on the Keys page."
        )
    principal = f"{owner} (key {name})" if owner else f"key {name}"
    row = tokens.new_row(Kind.KEY, secret, owner, who.name, timedelta(request.days) if request.days else None)
    row.update(id=key_id, name=name, principal=principal, role=role)
    with collector.db.write() as connection:
        if owner and role not in roles_within(own := Role(people.locked(connection, owner).role)):
            raise Forbidden(f"A personal key does no more than its owner, and a {own} lacks the {role} role.")
        siblings = select(func.count()).where(_IS_KEY, credentials.c.person == owner)
        if (connection.scalar(siblings) or 0) >= MAX_KEYS:
            raise Conflict(
                f"{owner or 'The team'} has {MAX_KEYS:,} keys, which is the limit. Revoke one first."
            )
        new = collector.db.insert(credentials).values(row).on_conflict_do_nothing()
        if (created := connection.execute(new.returning(credentials)).first()) is None:
            raise Conflict(f"There is already a key named {name!r}. Choose another name, or revoke it.")
        audit.record(connection, who, Action.KEY_CREATED, principal, role=role, id=key_id, days=request.days)
    return NewKey(**dict(_key(created)), key=secret)


def list_keys(collector: Collector, who: Principal) -> list[Key]:
    """Newest first: all for an admin, and for anyone else their own."""
    query = _WITH_OWNER.where(_within_reach(who)).order_by(credentials.c.created_at.desc())
    with collector.db.read() as connection:
        return [_key(row) for row in connection.execute(query)]


def get_key(collector: Collector, who: Principal, key_id: str) -> Key:
    with collector.db.read() as connection:
        query = _WITH_OWNER.where(_within_reach(who), credentials.c.id == key_id)
        return _key(_found(connection.execute(query).first(), key_id))


def revoke_key(collector: Collector, who: Principal, key_id: str) -> Key:
    with identity.withdrawing(collector) as connection:
        gone = delete(credentials).where(_within_reach(who), credentials.c.id == key_id)
        row = _found(connection.execute(gone.returning(credentials)).first(), key_id)
        if not (who.in_person or who.may(Permission.ADMINISTER) or row.principal == who.name):
            raise Forbidden("Only an admin's key revokes another key. Revoke your own on the Keys page.")
        people.void_links_by(connection, row.principal)
        audit.record(connection, who, Action.KEY_REVOKED, row.principal, role=row.role, id=row.id)
    return _key(row)


def roles_within(role: Role) -> list[Role]:
    return [each for each in Role if each.permissions <= role.permissions]


def _within_reach(who: Principal) -> ColumnElement[bool]:
    if who.may(Permission.ADMINISTER):
        return _IS_KEY
    return _IS_KEY & (credentials.c.person == (who.owner or ""))


def _found(row: Row | None, key_id: str) -> Row:
    if row is None:
        raise NotFound(f"There is no key with the id {key_id[:12]!r}.")
    return row


def _key(row: Row) -> Key:
    key = Key(**row._mapping, owner=row.person)
    if (limit := row._mapping.get("owner_role")) and key.role not in roles_within(Role(limit)):
        key.role = Role(limit)
    return key
