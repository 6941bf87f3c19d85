"""Delivers what other processes have left in the spool, for the command line, a runner and the server."""

import os
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from flightreel.core import settings
from flightreel.recording import folders, frames, refused
from flightreel.recording.exporter import preload

_POLL_SECONDS = 0.1
_SHORTEST_TIMEOUT = 0.5


@dataclass
class Delivery:
    delivered: int = 0
    """Spans."""
    remaining: int = 0
    """Runs that still wait."""
    refused: int = 0
    """Spans that are still set aside."""
    problem: str | None = None


def deliver_orphans(
    endpoint: str, api_key: str | None = None, timeout: float = 30.0, *, by_server: bool = False
) -> Delivery:
    """Deliver what dead processes recorded for this endpoint. Cheap when there is nothing.

    The server needs no key, so it leaves alone what it has refused a key for.
    """
    area, result = folders.area_of(endpoint), Delivery()
    if not any(folder.names(1) for folder in folders.orphans(area)):
        return result
    preload()
    from flightreel.recording.delivery import Courier, deliver_round
    from flightreel.recording.transport import Transport, Undelivered

    with closing(Transport(settings.clean_endpoint(endpoint), api_key, timeout)) as transport:
        courier = Courier(transport.send)
        for folder in folders.orphans(area):
            if by_server and folder.was_key_refused():
                continue
            try:
                while not result.problem and not deliver_round(folder, courier):
                    pass
            except (Undelivered, OSError) as problem:
                result.problem = str(problem)
            result.remaining += len(folder.names())
    result.delivered = courier.delivered
    return result


def empty_spool(endpoint: str, api_key: str | None, timeout: float) -> Delivery:
    """Also sends again what was set aside, and waits for the runs that another process is delivering."""
    area, total, deadline = folders.area_of(endpoint), Delivery(), time.monotonic() + timeout
    if os.path.exists(area) and not folders.is_ours(area):
        return Delivery(problem=f"The spool in {area} belongs to another user: run this as that user.")
    _send_again(endpoint, api_key, max(timeout, _SHORTEST_TIMEOUT), total)
    waiting = None
    while True:
        result = deliver_orphans(endpoint, api_key, max(deadline - time.monotonic(), _SHORTEST_TIMEOUT))
        total.delivered += result.delivered
        # Only those that wait now: a busy application always has newer ones.
        waiting = _ended_runs(area) if waiting is None else [path for path in waiting if path.exists()]
        if not waiting or result.problem or time.monotonic() >= deadline:
            break
        time.sleep(_POLL_SECONDS)
    total.remaining, total.refused = len(waiting), len(refused.files_in(area))
    if waiting:
        total.problem = result.problem or "Another process holds them, and has not delivered them in time."
    elif total.refused and not total.problem:
        total.problem = f"The collector refuses them. To give them up, delete {refused.folder_of(area)}."
    return total


def waiting_elsewhere(endpoint: str) -> int:
    """Runs in this spool that were recorded for other endpoints."""
    area = folders.area_of(endpoint)
    return sum(len(_ended_runs(other)) for other in area.parent.glob("v1-*") if other != area)


def _send_again(endpoint: str, api_key: str | None, timeout: float, result: Delivery) -> None:
    if not (files := refused.files_in(folders.area_of(endpoint))):
        return
    from flightreel.recording.transport import Transport, Undelivered

    with closing(Transport(settings.clean_endpoint(endpoint), api_key, timeout)) as transport:
        try:
            for path in files:
                with suppress(FileNotFoundError):  # another flush was quicker
                    if transport.send_again(path.read_bytes()):
                        result.delivered += 1
                        path.unlink()
        except (Undelivered, OSError) as problem:
            result.problem = str(problem)


def _ended_runs(area: Path) -> list[Path]:
    """All but the runs that a living process is still recording."""
    return [
        folder.path / name
        for folder in folders.folders_in(area)
        for name in folder.names()
        if folder.is_adopted() or _has_ended(folder.path / name)
    ]


def _has_ended(run: Path) -> bool:
    kinds = []
    with suppress(OSError), run.open("rb") as file:
        while len(header := file.read(frames.HEADER.size)) == frames.HEADER.size:
            kind, *sizes = frames.HEADER.unpack(header)
            kinds.append(kind)
            file.seek(sum(sizes), os.SEEK_CUR)
    return frames.SCORE in kinds or kinds.count(frames.START) == kinds.count(frames.END) > 0
