"""The recording of an exported test: one JSON document, laid out to be read in a review."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from flightreel.core.spanformat import Json
from flightreel.runfiles import VERSION, BadFile, check_header
from flightreel.runfiles.documents import documents
from flightreel.schema.recorded_run import RecordedRun
from flightreel.schema.replays import Action, PauseReason, ReplayRequest, When
from flightreel.schema.runs import Run, StepDetail


class Ruling(BaseModel):
    """What a person decided at a breakpoint or an interrupt."""

    reason: PauseReason
    name: str
    when: When
    action: Action
    value: Json = None


class Fact(BaseModel):
    """A value of the good replay, without its tags."""

    step: str | None = None
    """None stands for the result."""
    path: str
    value: Json = None
    absent: bool = False


class Part(BaseModel):
    run: Run
    steps: list[StepDetail] = Field(min_length=1)


class Case(BaseModel):
    flightreel: Literal["test"]
    version: int
    request: ReplayRequest
    fails: bool = False
    """The good replay ended with the application's error."""
    failed_steps: list[str] | None = None
    """The names of the good replay's steps that failed. Any other that does fails the test."""
    rulings: list[Ruling] = []
    facts: list[Fact] = []
    """They explain a replay that stops early. The test's own assertions decide."""
    parts: list[Part] = Field(min_length=1)
    """The run, then the runs that resume it."""

    @classmethod
    def new(cls, **fields: Json) -> "Case":
        return cls(flightreel="test", version=VERSION, **fields)

    @classmethod
    def read(cls, path: Path) -> "Case":
        found = [document for _, document in documents(path)]
        if not found or not isinstance(found[0], dict):
            raise BadFile(f"{path} is not a recording: it holds no JSON object.")
        check_header(found[0], "test", path)
        try:
            return cls.model_validate(found[0])
        except ValidationError as error:
            raise BadFile.invalid(path, error) from None

    def text(self) -> str:
        return self.model_dump_json(indent=1, exclude_defaults=True) + "\n"

    def recording(self) -> RecordedRun:
        first, *later = self.parts
        return RecordedRun.of(first.run, first.steps, [(part.run, part.steps) for part in later])
