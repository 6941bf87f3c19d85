"""Suites: named sets of runs, which retention leaves alone."""

from datetime import datetime
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from flightreel.schema.replays import StoredRequest

MAX_SUITE = 1000
"""As many runs as one batch takes."""
NAME = r"^\w([\w .-]{0,98}[\w.-])?$"
SuiteName = Annotated[str, StringConstraints(pattern=NAME)]


class Suite(BaseModel):
    name: str
    description: str = ""
    runs: int
    """How many. `GET /runs?suite=NAME` lists them."""
    created_at: datetime
    created_by: str


class SuiteRuns(StoredRequest):
    """Runs to add: some by id, or the newest that meet the runs list's filters."""

    model_config = ConfigDict(extra="forbid")

    run_ids: list[str] = Field(default=[], max_length=MAX_SUITE)
    filters: dict[str, Any] | None = None
    last: int = Field(default=MAX_SUITE, ge=1, le=MAX_SUITE)


class NewSuite(SuiteRuns):
    name: str
    description: str = Field(default="", max_length=1000, pattern=r"^[^\x00]*$")
