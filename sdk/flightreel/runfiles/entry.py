"""What follows a run's spans in a file."""

import math
from datetime import datetime
from typing import Annotated

from pydantic import BaseModel, Field, StringConstraints, model_validator

from flightreel.core.scores import MOST as MOST_SCORES
from flightreel.schema.replays import Replay
from flightreel.schema.runs import Run
from flightreel.schema.scores import Score
from flightreel.schema.suites import SuiteName

RunId = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{32}$")]
ShortId = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{16}$")]


class KeptNote(BaseModel):
    id: ShortId
    step_id: ShortId
    author: str = Field(max_length=1000)
    text: str = Field(min_length=1, max_length=10_000)
    created_at: datetime


class Entry(BaseModel):
    """What an installation knows about a run, besides its spans."""

    run: Run
    notes: list[KeptNote] = Field(default=[], max_length=1000)
    scores: list[Score] = Field(default=[], max_length=MOST_SCORES)
    suites: list[SuiteName] = Field(default=[], max_length=1000)
    replay: Replay | None = None
    """If the run is a replay: what was asked for, and how it ended."""
    resumed_by: RunId | None = None
    companion: bool = False
    """It was not asked for, but another run in the file replays it or is resumed by it."""

    @model_validator(mode="after")
    def _is_coherent(self) -> "Entry":
        if not math.isfinite(self.run.duration_ms):
            raise ValueError("duration_ms is not a number")
        if self.replay and (self.replay.run_id, self.replay.id) != (self.run.id, self.run.replay_id):
            raise ValueError("the replay is that of another run")
        return self

    @property
    def is_annotated(self) -> bool:
        return bool(
            self.notes
            or self.scores
            or self.suites
            or self.replay
            or self.run.pinned
            or self.run.marked_wrong
        )
