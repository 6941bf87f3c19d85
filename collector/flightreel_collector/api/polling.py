"""What the control routes share: paging parameters, and long polls that notice a dead caller."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Annotated, TypeVar

import anyio
from fastapi import Query, Request

from flightreel.schema.replays import POLL_SECONDS
from flightreel_collector.collector import Collector
from flightreel_collector.debugger.leases import Lease, cut_short

Result = TypeVar("Result")

Wait = Annotated[float, Query(ge=0, le=POLL_SECONDS, description="Seconds to wait for a change.")]


async def leased(
    collector: Collector,
    request: Request,
    renew: Callable[[], Lease],
    wait: Callable[[], Awaitable[Result | None]],
) -> Result | None:
    """Renew the caller's lease and wait. A killed process hangs up, so its lease can be cut short."""
    lease = await anyio.to_thread.run_sync(renew)
    waiting = asyncio.ensure_future(wait())
    hang_up = asyncio.ensure_future(_hung_up(request))
    try:
        await asyncio.wait([waiting, hang_up], return_when=asyncio.FIRST_COMPLETED)
        if waiting.done():
            return waiting.result()
    finally:
        waiting.cancel()
        hang_up.cancel()
    await anyio.to_thread.run_sync(cut_short, collector.db, lease)
    return None


async def _hung_up(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
