"""The one guard. Every route declares its rule by taking one of the parameter types below."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated

from fastapi import Depends


class Permission(StrEnum):
    PUBLIC = "public"
    INGEST = "ingest"
    READ = "read"
    DEVELOP = "develop"
    RUN = "run"
    ADMINISTER = "administer"


@dataclass(frozen=True)
class Principal:
    name: str
    permissions: frozenset[Permission]
    owner: str | None = None
    """The person behind a login or a personal key."""

    def may(self, permission: Permission) -> bool:
        return permission in self.permissions


LOCAL_USER = Principal("local", frozenset(Permission))


@dataclass(frozen=True)
class Rule:
    permission: Permission

    async def __call__(self) -> Principal:
        return LOCAL_USER


Anyone = Annotated[Principal, Depends(Rule(Permission.PUBLIC))]
Producer = Annotated[Principal, Depends(Rule(Permission.INGEST))]
Viewer = Annotated[Principal, Depends(Rule(Permission.READ))]
Developer = Annotated[Principal, Depends(Rule(Permission.DEVELOP))]
Runner = Annotated[Principal, Depends(Rule(Permission.RUN))]
Admin = Annotated[Principal, Depends(Rule(Permission.ADMINISTER))]
