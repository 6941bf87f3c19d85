"""These tables belong to no run, so on Citus they stay on the coordinator. Times are epoch seconds."""

from sqlalchemy import Double
from sqlmodel import Field, SQLModel

from flightreel_collector.storage.columns import Label


class PersonRow(SQLModel, table=True):
    __tablename__ = "people"

    email: str = Field(primary_key=True, sa_type=Label)
    role: str | None = Field(sa_type=Label)
    """None once removed. The row stays, or an allowed domain would let them back in."""
    password_hash: str | None = Field(sa_type=Label)
    subject: str | None = Field(sa_type=Label)
    """The identity provider's account that first signed in with this address."""
    created_at: float = Field(sa_type=Double)
    signed_in_at: float | None = Field(sa_type=Double)


class CredentialRow(SQLModel, table=True):
    """A key, a browser's login or a one-time link. Only a hash of its secret is kept."""

    __tablename__ = "credentials"

    hash: str = Field(primary_key=True, sa_type=Label)
    kind: str = Field(sa_type=Label)
    person: str | None = Field(index=True, sa_type=Label)
    """None for a team's key, and for the link that makes the first admin."""
    created_at: float = Field(sa_type=Double)
    created_by: str = Field(sa_type=Label)
    expires_at: float | None = Field(sa_type=Double)

    # Of a key only.
    id: str | None = Field(unique=True, sa_type=Label)
    name: str | None = Field(sa_type=Label)
    principal: str | None = Field(unique=True, sa_type=Label)
    role: str | None = Field(sa_type=Label)
    used_at: float | None = Field(sa_type=Double)


class StampRow(SQLModel, table=True):
    """The row without an id changes whenever access is taken away. `address` is where links lead."""

    __tablename__ = "access_stamp"

    id: str = Field(primary_key=True, sa_type=Label)
    stamp: str = Field(sa_type=Label)


class AttemptRow(SQLModel, table=True):
    """How many passwords were tried lately for an account, from an address, or both."""

    __tablename__ = "password_attempts"

    id: str = Field(primary_key=True, sa_type=Label)
    attempts: int
    expires_at: float = Field(index=True, sa_type=Double)


class AuditRow(SQLModel, table=True):
    __tablename__ = "audit_log"

    id: str = Field(primary_key=True, sa_type=Label)
    created_at: float = Field(index=True, sa_type=Double)
    actor: str = Field(sa_type=Label)
    action: str = Field(sa_type=Label)
    target: str = Field(sa_type=Label)
    detail: str = Field(sa_type=Label)


people = SQLModel.metadata.tables["people"]
credentials = SQLModel.metadata.tables["credentials"]
stamps = SQLModel.metadata.tables["access_stamp"]
attempts = SQLModel.metadata.tables["password_attempts"]
audit_log = SQLModel.metadata.tables["audit_log"]
