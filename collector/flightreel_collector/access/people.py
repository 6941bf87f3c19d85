"""The people who may sign in, and the one-time links that let them choose a password."""

import re
import time
from datetime import datetime, timedelta

from pydantic import BaseModel, Field
from sqlalchemy import Connection, delete, select, update

from flightreel_collector.access import audit, identity, tokens
from flightreel_collector.access.audit import Action
from flightreel_collector.access.tokens import Kind
from flightreel_collector.collector import Collector
from flightreel_collector.errors import Conflict, Invalid, NotFound
from flightreel_collector.roles import LOCAL_USER, ROLES_OF_PEOPLE, Principal, Role
from flightreel_collector.storage.access_tables import credentials, people, stamps
from flightreel_collector.storage.rows import Row

INVITATION_LIFETIME = timedelta(days=7)
FIRST_LINK_LIFETIME = timedelta(days=1)
FIRST_ADMIN_LINKS = (credentials.c.kind == Kind.LINK) & credentials.c.person.is_(None)

# ASCII only: lower-casing other letters can turn two addresses into one.
_EMAIL = re.compile(r"[\w.!#$%&'*+/=?^`{|}~-]{1,64}@[a-zA-Z0-9.-]{1,189}", re.ASCII)
_IS_LINK = credentials.c.kind == Kind.LINK
_PRESENT = people.c.role.is_not(None)


class Person(BaseModel):
    email: str
    role: Role
    created_at: datetime
    signed_in_at: datetime | None = Field(description="Null until they first sign in.")
    has_password: bool
    awaited: bool = Field(description="They have no way in yet: they were invited, or reset.")
    has_link: bool = Field(False, description="In a list: a link of theirs still works.")


class RoleChange(Person):
    ended_links: list[str] = Field(description="Whose unused links, made by this person, have ended.")


class Invitation(Person):
    link: str = Field(description="Lets them choose a password, once, within seven days.")


def clean_email(typed: str) -> str:
    if not _EMAIL.fullmatch(email := typed.strip()):
        raise Invalid(f"{email[:80]!r} is not an email address in ASCII, such as kim@example.com.")
    return email.lower()


def list_people(collector: Collector) -> list[Person]:
    with collector.db.read() as connection:
        linked = set(connection.scalars(select(credentials.c.person).where(_IS_LINK, tokens.unexpired())))
        rows = connection.execute(select(people).where(_PRESENT).order_by("email"))
        return [_person(row).model_copy(update={"has_link": row.email in linked}) for row in rows]


def get_person(collector: Collector, email: str) -> Person:
    with collector.db.read() as connection:
        return _person(
            _found(connection.execute(select(people).where(people.c.email == email)).first(), email)
        )


def has_admin(connection: Connection) -> bool:
    return connection.scalar(select(people.c.email).where(people.c.role == Role.ADMIN).limit(1)) is not None


def invite(collector: Collector, who: Principal, email: str, role: Role, base_url: str) -> Invitation:
    with collector.db.write() as connection:
        return _invitation(connection, who, add(collector, connection, who.name, email, role), base_url)


def add(
    collector: Collector, connection: Connection, actor: str, email: str, role: Role, **facts: object
) -> Row:
    email, fresh = clean_email(email), {"role": _checked(role), "created_at": time.time()}
    new = collector.db.insert(people).values(email=email, **fresh)
    new = new.on_conflict_do_update(index_elements=["email"], set_=fresh, where=~_PRESENT)
    if (row := connection.execute(new.returning(people)).first()) is None:
        raise Conflict(f"{email} is already here. Change their role, or reset their sign-in for a new link.")
    _close_setup(connection, role)
    audit.record(connection, actor, Action.PERSON_ADDED, email, role=role, **facts)
    return row


def change_role(collector: Collector, who: Principal, email: str, role: Role) -> RoleChange:
    with identity.withdrawing(collector) as connection:
        before = _step_down(connection, who, email) if role != Role.ADMIN else locked(connection, email)
        ended = void_links_by(connection, before.email) if role != Role.ADMIN else []
        row = _update(connection, before.email, role=_checked(role))
        _close_setup(connection, role)
        if role != before.role:
            facts = {"role": role, "was": before.role, "ended_links": ended}
            audit.record(connection, who, Action.ROLE_CHANGED, row.email, **facts)
    return RoleChange(**dict(_person(row)), ended_links=ended)


def remove(collector: Collector, who: Principal, email: str) -> None:
    """Their logins and personal keys end too. The team's keys that they made go on."""
    with identity.withdrawing(collector) as connection:
        row = _step_down(connection, who, email)
        ended = void_links_by(connection, row.email)
        _update(connection, row.email, role=None, password_hash=None, subject=None, signed_in_at=None)
        connection.execute(delete(credentials).where(credentials.c.person == row.email))
        audit.record(connection, who, Action.PERSON_REMOVED, row.email, was=row.role, ended_links=ended)


def reset(collector: Collector, who: Principal, email: str, base_url: str) -> Invitation:
    """For a lost password or a stolen account: ends every way in that they had, and gives a new link."""
    with identity.withdrawing(collector) as connection:
        row = _update(connection, locked(connection, email).email, password_hash=None, subject=None)
        connection.execute(delete(credentials).where(credentials.c.person == row.email))
        void_links_by(connection, row.email)
        audit.record(connection, who, Action.PERSON_RESET, row.email)
        return _invitation(connection, who, row, base_url)


def first_admin_link(collector: Collector, base_url: str) -> str | None:
    """None once there is an admin."""
    with collector.db.write() as connection:
        if has_admin(connection):
            return None
        return _link(
            base_url, tokens.issue(connection, Kind.LINK, None, LOCAL_USER.name, FIRST_LINK_LIFETIME)
        )


def note_address(collector: Collector, base_url: str) -> None:
    """For the commands that make links without asking a server."""
    row = collector.db.insert(stamps).values(id="address", stamp=base_url)
    with collector.db.write() as connection:
        connection.execute(row.on_conflict_do_update(index_elements=["id"], set_={"stamp": base_url}))


def last_address(collector: Collector) -> str:
    with collector.db.read() as connection:
        noted: str | None = connection.scalar(select(stamps.c.stamp).where(stamps.c.id == "address"))
    return noted or collector.settings.local_url


def locked(connection: Connection, email: str) -> Row:
    """The person, who cannot be removed before this transaction ends."""
    query = select(people).where(people.c.email == clean_email(email)).with_for_update()
    return _found(connection.execute(query).first(), email)


def void_links_by(connection: Connection, maker: str) -> list[str]:
    """Whoever made a link has seen it, and could come back as someone else. Gives whose links they were."""
    made_by = credentials.c.created_by
    theirs = (made_by == maker) | made_by.startswith(f"{maker} (key ", autoescape=True)
    voided = connection.scalars(delete(credentials).where(_IS_LINK, theirs).returning(credentials.c.person))
    return sorted(set(filter(None, voided)))


def _step_down(connection: Connection, who: Principal, email: str) -> Row:
    """Makes sure that the team can do without this person as an admin."""
    # Locked, so that two admins cannot remove each other at the same moment.
    every_admin = select(people.c.email).where(people.c.role == Role.ADMIN).order_by("email")
    admins = list(connection.scalars(every_admin.with_for_update()))
    row = locked(connection, email)
    if admins == [row.email] and who != LOCAL_USER:
        raise Conflict(f"{row.email} is the only admin. Make someone else an admin first.")
    return row


def _close_setup(connection: Connection, role: Role) -> None:
    if role == Role.ADMIN:
        connection.execute(delete(credentials).where(FIRST_ADMIN_LINKS))


def _update(connection: Connection, email: str, **columns: object) -> Row:
    return connection.execute(
        update(people).where(people.c.email == email).values(columns).returning(people)
    ).one()


def _found(row: Row | None, email: str) -> Row:
    if row is None or row.role is None:
        raise NotFound(f"Nobody here has the address {email.strip()}.")
    return row


def _checked(role: Role) -> Role:
    if role not in ROLES_OF_PEOPLE:
        raise Invalid(f"The {role} role is for keys. A person is a viewer, a developer or an admin.")
    return role


def _invitation(connection: Connection, who: Principal, row: Row, base_url: str) -> Invitation:
    secret = tokens.issue(connection, Kind.LINK, row.email, who.name, INVITATION_LIFETIME)
    return Invitation(
        **_person(row).model_dump(exclude={"has_link"}), has_link=True, link=_link(base_url, secret)
    )


def _link(base_url: str, secret: str) -> str:
    return f"{base_url.rstrip('/')}/join?token={secret}"


def _person(row: Row) -> Person:
    has_password = row.password_hash is not None
    return Person(**row._mapping, has_password=has_password, awaited=not (has_password or row.subject))
