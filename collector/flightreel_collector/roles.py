"""Roles and what they permit. It imports without the server's packages."""

from dataclasses import dataclass
from enum import StrEnum


class Permission(StrEnum):
    PUBLIC = "public"
    IDENTIFY = "identify"
    INGEST = "ingest"
    READ = "read"
    DEVELOP = "develop"
    RUN = "run"
    ADMINISTER = "administer"


class Role(StrEnum):
    INGEST = "ingest"
    VIEWER = "viewer"
    DEVELOPER = "developer"
    RUNNER = "runner"
    ADMIN = "admin"

    @property
    def permissions(self) -> frozenset[Permission]:
        return _GRANTS[self] | {Permission.PUBLIC, Permission.IDENTIFY}


_GRANTS = {
    Role.INGEST: frozenset({Permission.INGEST}),
    Role.VIEWER: frozenset({Permission.READ}),
    Role.RUNNER: frozenset({Permission.INGEST, Permission.RUN}),
    Role.DEVELOPER: frozenset({Permission.INGEST, Permission.RUN, Permission.READ, Permission.DEVELOP}),
    Role.ADMIN: frozenset(Permission),
}
ROLES_OF_PEOPLE = (Role.VIEWER, Role.DEVELOPER, Role.ADMIN)


@dataclass(frozen=True)
class Principal:
    name: str
    """No two people or keys share one."""
    permissions: frozenset[Permission]
    owner: str | None = None
    """Whose replays its runners take: the person behind a login or a personal key, or else a
    developer's or an admin's key itself. A team's runner has none, and takes everyone's."""
    role: Role | None = None
    """None where there is no sign-in."""
    in_person: bool = False
    """Whether this is a person's login, not a key."""

    def may(self, permission: Permission) -> bool:
        return permission in self.permissions


LOCAL_USER = Principal("local", frozenset(Permission))
"""Whoever reaches a collector that has no sign-in, or opens its database from the command line."""
ANONYMOUS = Principal("anonymous", frozenset({Permission.PUBLIC}))
SPOOL = Principal("spool", Role.INGEST.permissions, role=Role.INGEST)
"""The server itself, delivering what dead processes on its machine left behind."""
