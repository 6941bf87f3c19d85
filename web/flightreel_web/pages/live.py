"""The one event stream that a page keeps open. It says what to look at again, and carries no content."""

from collections.abc import AsyncIterator
from contextlib import aclosing, suppress
from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import StreamingResponse
from starlette.concurrency import run_in_threadpool

from flightreel_collector.access.guard import Viewer
from flightreel_collector.api import CollectorDep
from flightreel_collector.errors import Unavailable
from flightreel_collector.services import changes, pauses, replays

router = APIRouter()
Id = Annotated[str | None, Query(pattern=r"^[\w-]{1,64}$")]


@router.get("/live")
async def live(
    collector: CollectorDep, who: Viewer, runs: bool = False, run: Id = None, replay: Id = None
) -> StreamingResponse:
    """Sends `approvals` and each event that was asked for: at once, and after any change."""
    topics = {"approvals": pauses.INBOX}
    if runs:
        topics["runs"] = changes.new_runs()
    if run:
        topics["run"] = changes.run(run)
    if replay:
        topics["replay"] = replays.topic(replay)

    async def events() -> AsyncIterator[str]:
        # Without a database the stream ends, and the page shows that it has lost its connection.
        with suppress(Unavailable):
            async with aclosing(collector.changes.watch(*topics.values())) as watched:
                async for changed in watched:
                    if not changed:
                        yield "event: quiet\ndata: 0\n\n"
                        continue
                    waiting = await run_in_threadpool(pauses.waiting_count, collector)
                    yield "".join(f"event: {name}\ndata: {waiting}\n\n" for name in topics)

    headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
    return StreamingResponse(events(), headers=headers, media_type="text/event-stream")
