"""What people and applications say about a run."""

from datetime import datetime
from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from flightreel.core import scores


class ScoreValue(BaseModel):
    name: Annotated[str, AfterValidator(scores.checked_name)]
    value: Annotated[bool | float | str, BeforeValidator(scores.checked_value)]
    """A truth, a number or a label."""

    def __str__(self) -> str:
        return f"{self.name}: {scores.written(self.value)}"


class Feedback(ScoreValue):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    run: str = Field(max_length=2000, pattern=r"\S", description="The run's whole id, or an external id.")
    comment: str | None = Field(default=None, max_length=scores.LONGEST_COMMENT)


class Score(ScoreValue):
    """A run keeps the latest score of each name from each author."""

    comment: str | None = Field(default=None, max_length=scores.LONGEST_COMMENT)
    author: str = Field(max_length=1000)
    created_at: datetime
