"""The one guard. Every route declares its rule by taking one of the parameter types below."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends
from fastapi.dependencies.models import Dependant
from starlette.requests import HTTPConnection

from flightreel_collector.roles import LOCAL_USER as LOCAL_USER
from flightreel_collector.roles import Permission as Permission
from flightreel_collector.roles import Principal as Principal

VISIT = "flightreel.visit"
"""Where `gate.Gate` leaves a request's `Visit` in its scope."""


@dataclass(frozen=True)
class Rule:
    permission: Permission

    async def __call__(self, connection: HTTPConnection) -> Principal:
        who: Principal = await connection.scope[VISIT].admit(self.permission)
        return who


def rule_of(route: Dependant) -> Rule | None:
    return next((each.call for each in route.dependencies if isinstance(each.call, Rule)), None)


Anyone = Annotated[Principal, Depends(Rule(Permission.PUBLIC))]
Known = Annotated[Principal, Depends(Rule(Permission.IDENTIFY))]
Producer = Annotated[Principal, Depends(Rule(Permission.INGEST))]
Viewer = Annotated[Principal, Depends(Rule(Permission.READ))]
Developer = Annotated[Principal, Depends(Rule(Permission.DEVELOP))]
Runner = Annotated[Principal, Depends(Rule(Permission.RUN))]
Admin = Annotated[Principal, Depends(Rule(Permission.ADMINISTER))]
