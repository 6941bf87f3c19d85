"""Signing in and out. What signs someone in returns the secret for their browser's cookie."""

import time
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import ColumnElement, Connection, Update, delete, select, update

from flightreel_collector.access import audit, identity, passwords, people, tokens
from flightreel_collector.access.audit import Action
from flightreel_collector.access.tokens import Kind
from flightreel_collector.collector import Collector
from flightreel_collector.errors import Forbidden, NotFound, Unauthenticated
from flightreel_collector.roles import Principal, Role
from flightreel_collector.storage.access_tables import credentials
from flightreel_collector.storage.access_tables import people as people_table
from flightreel_collector.storage.rows import Row

LIFETIME = timedelta(days=7)

_WRONG = "The email address or the password is wrong."
_DEAD_LINK = "This link has been used, has expired or is incomplete. Ask an admin for a new one."


@dataclass(frozen=True)
class Vouched:
    """What an identity provider says of someone."""

    subject: str
    email: str


def with_password(collector: Collector, email: str, password: str, address: str) -> str:
    email = people.clean_email(email)
    stored = _check_password(collector, email, password, address)
    with collector.db.write() as connection:
        _confirm(connection, email, stored, address)
        return _begin(connection, email, "password", address)


def change_password(collector: Collector, who: Principal, current: str, new: str, address: str) -> str:
    """Ends the person's other logins."""
    if not who.in_person:
        raise Forbidden("A key has no password.")
    password_hash = passwords.hashed(new)
    stored = _check_password(collector, who.name, current, address)
    with identity.withdrawing(collector) as connection:
        _confirm(connection, who.name, stored, address)
        _set_password(connection, who.name, password_hash)
        return _begin(connection, who.name, "password", address)


def invited_by(collector: Collector, link: str) -> str | None:
    """Whom a link is for, or None if it makes the first admin. Looking does not use it up."""
    with collector.db.read() as connection:
        row = connection.execute(select(credentials.c.person).where(_is_link(link))).first()
    if row is None:
        raise NotFound(_DEAD_LINK)
    email: str | None = row.person
    return email


def with_link(collector: Collector, link: str, email: str, password: str, address: str) -> str:
    """`email` counts only for the first admin."""
    invited = invited_by(collector, link)
    email = invited or people.clean_email(email)
    password_hash = passwords.hashed(password)
    with collector.db.write() as connection:
        # Every collector prints a link for the first admin, and using one uses up all.
        spent = delete(credentials).where(_is_link(link) if invited else people.FIRST_ADMIN_LINKS)
        if (
            tokens.digest(Kind.LINK, link)
            not in connection.scalars(spent.returning(credentials.c.hash)).all()
        ):
            raise NotFound(_DEAD_LINK)
        if not invited:
            if people.has_admin(connection):
                raise NotFound(_DEAD_LINK)
            people.add(collector, connection, email, email, Role.ADMIN, first_admin=True)
        _set_password(connection, people.locked(connection, email).email, password_hash)
        return _begin(connection, email, "link", address)


def add_with_password(collector: Collector, who: Principal, email: str, role: Role, password: str) -> None:
    password_hash = passwords.hashed(password)
    with collector.db.write() as connection:
        _set_password(
            connection, people.add(collector, connection, who.name, email, role).email, password_hash, who
        )


def with_provider(collector: Collector, vouched: Vouched, address: str) -> str:
    """Lets in only those who were invited, or are new and on an allowed domain."""
    email, settings = people.clean_email(vouched.email), collector.settings
    with collector.db.write() as connection:
        row = _anyone(connection, email)
        if row is None and email.partition("@")[2] in settings.oidc_domains:
            row = people.add(collector, connection, email, email, settings.oidc_role, allowed_domain=True)
        if row is None or row.role is None:
            refusal = f"{email} has no access to this flightreel. Ask an admin for an invitation."
        elif row.subject not in (None, vouched.subject):
            refusal = f"Another account at the provider has signed in as {email}. Ask an admin to reset it."
        else:
            connection.execute(_of(email).values(subject=vouched.subject))
            _end(connection, email, Kind.LINK)
            return _begin(connection, email, "provider", address)
        audit.record(connection, email, Action.SIGN_IN_REFUSED, email, by="provider", address=address)
    raise Forbidden(refusal)


def sign_out(collector: Collector, login: str) -> None:
    with identity.withdrawing(collector) as connection:
        connection.execute(delete(credentials).where(credentials.c.hash == tokens.digest(Kind.LOGIN, login)))


def _check_password(collector: Collector, email: str, password: str, address: str) -> str:
    """Returns the hash that it matched. No transaction is open while it hashes."""
    passwords.count_attempt(collector, email, address)
    with collector.db.read() as connection:
        row = connection.execute(select(people_table).where(people_table.c.email == email)).first()
    stored: str | None = row.password_hash if row else None
    if passwords.matches(stored, password) and stored:
        return stored
    if row:
        with collector.db.write() as connection:
            audit.record(
                connection, "anonymous", Action.SIGN_IN_REFUSED, email, by="password", address=address
            )
    raise Unauthenticated(_WRONG)


def _confirm(connection: Connection, email: str, stored: str, address: str) -> None:
    """The person may have been removed or reset while the password was being checked."""
    row = _anyone(connection, email)
    if row is None or row.password_hash != stored:
        raise Unauthenticated(_WRONG)
    passwords.forgive_attempt(connection, email, address)


def _anyone(connection: Connection, email: str) -> Row | None:
    """Locked, and even if removed."""
    return connection.execute(
        select(people_table).where(people_table.c.email == email).with_for_update()
    ).first()


def _set_password(
    connection: Connection, email: str, password_hash: str, who: Principal | None = None
) -> None:
    connection.execute(_of(email).values(password_hash=password_hash))
    _end(connection, email, Kind.LOGIN, Kind.LINK)
    passwords.lift_lockout(connection, email)
    audit.record(connection, who or email, Action.PASSWORD_SET, email)


def _begin(connection: Connection, email: str, way: str, address: str) -> str:
    connection.execute(_of(email).values(signed_in_at=time.time()))
    audit.record(connection, email, Action.SIGNED_IN, email, by=way, address=address)
    return tokens.issue(connection, Kind.LOGIN, email, email, LIFETIME)


def _end(connection: Connection, email: str, *kinds: Kind) -> None:
    connection.execute(
        delete(credentials).where(credentials.c.person == email, credentials.c.kind.in_(kinds))
    )


def _of(email: str) -> Update:
    return update(people_table).where(people_table.c.email == email)


def _is_link(link: str) -> ColumnElement[bool]:
    return (credentials.c.hash == tokens.digest(Kind.LINK, link)) & tokens.unexpired()
