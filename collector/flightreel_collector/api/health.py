"""Probes for a load balancer or an orchestrator."""

import logging

from fastapi import APIRouter

from flightreel_collector.api import CollectorDep
from flightreel_collector.api.guard import Anyone
from flightreel_collector.errors import Unavailable
from flightreel_collector.storage.readiness import require_ready

router = APIRouter(tags=["health"])
_log = logging.getLogger(__name__)


@router.get("/healthz")
async def alive(who: Anyone) -> dict[str, str]:
    """Answers as long as the process runs."""
    return {"status": "ok"}


@router.get("/readyz")
def ready(collector: CollectorDep, who: Anyone) -> dict[str, str]:
    """Answers 503 while the database cannot be read, or cannot store spans."""
    try:
        require_ready(collector.db)
    except Unavailable as error:
        # Anyone may ask, so the database's address stays in the log.
        _log.warning("%s", error)
        raise Unavailable("The database is unavailable.") from error
    return {"status": "ok"}
