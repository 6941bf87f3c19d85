"""The HTTP API. Every module here that has a `router` is included.

Work that lasts as long as the server belongs in its router's lifespan: see `background`.
"""

from typing import Annotated

from fastapi import Depends, Query
from starlette.requests import HTTPConnection

from flightreel_collector.collector import Collector

PREFIX = "/api/v1"
MAX_LIMIT = 1000


async def _collector(connection: HTTPConnection) -> Collector:
    collector: Collector = connection.app.state.collector
    return collector


CollectorDep = Annotated[Collector, Depends(_collector)]
Limit = Annotated[int, Query(ge=1, le=MAX_LIMIT)]
Cursor = Annotated[str | None, Query(max_length=2000, description="The `next` of the page before.")]
