"""The figures that every page's header shows."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from fastapi import Request

from flightreel_collector.debugger import pauses
from flightreel_collector.runs import runs


@dataclass(frozen=True)
class Counts:
    approvals: int
    dropped: list[runs.Dropped]
    """In the last week: an old loss should not warn for ever."""


def counts_for(request: Request) -> Counts:
    collector = request.app.state.collector
    dropped = runs.dropped(collector, since=datetime.now(UTC) - timedelta(days=7))
    return Counts(approvals=pauses.waiting_count(collector), dropped=dropped)
