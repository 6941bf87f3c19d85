"""The figures that every page's header shows."""

from dataclasses import dataclass

from fastapi import Request

from flightreel_collector.services import pauses


@dataclass(frozen=True)
class Counts:
    approvals: int
    dropped: int


def counts_for(request: Request) -> Counts:
    collector = request.app.state.collector
    return Counts(approvals=pauses.waiting_count(collector), dropped=0)
