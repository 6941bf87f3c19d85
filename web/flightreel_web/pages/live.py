"""The one event stream that a page keeps open. It says what to look at again, and carries no content."""

from collections.abc import AsyncIterator
from contextlib import aclosing, suppress
from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import StreamingResponse

from flightreel.schema.runs import Run
from flightreel_collector.api import CollectorDep
from flightreel_collector.api.guard import Viewer
from flightreel_collector.collector import Collector
from flightreel_collector.debugger import pauses, replays
from flightreel_collector.errors import NotFound, Unavailable
from flightreel_collector.runs.annotations import Note, list_notes
from flightreel_collector.runs.runs import get_run
from flightreel_collector.storage import notifier
from flightreel_collector.storage.rows import id_of

router = APIRouter()
Id = Annotated[str | None, Query(pattern=r"^[\w-]{1,64}$")]


def version_of(run: Run, notes: list[Note]) -> str:
    """Differs when a page that shows a finished run is out of date."""
    noted = id_of(*(note.id for note in notes))
    judged = id_of(run.pinned, run.marked_wrong, *map(str, run.scores))
    return f"{run.status}.{run.step_count}.{run.duration_ms}.{judged}.{noted}"


def _look(collector: Collector, run: str | None) -> dict[str, object]:
    data: dict[str, object] = {"approvals": pauses.waiting_count(collector)}
    if run:
        data["run"] = "absent"  # deleted, or a replay's run that has not begun
        with suppress(NotFound):
            data["run"] = version_of(get_run(collector, run), list_notes(collector, run))
    return data


@router.get("/live")
async def live(
    collector: CollectorDep, who: Viewer, runs: bool = False, run: Id = None, replay: Id = None
) -> StreamingResponse:
    """Sends `approvals` and each event that was asked for: at once, and after any change."""
    topics = {"approvals": pauses.INBOX}
    if runs:
        topics["runs"] = notifier.new_runs()
    if run:
        topics["run"] = notifier.run(run)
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
                    data = await collector.changes.look_together(_look, collector, run)
                    yield "".join(f"event: {name}\ndata: {data.get(name, 0)}\n\n" for name in topics)

    headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
    return StreamingResponse(events(), headers=headers, media_type="text/event-stream")
