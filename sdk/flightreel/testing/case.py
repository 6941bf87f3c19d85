"""The recording of an exported test: one JSON document, laid out to be read in a review."""

from pathlib import Path
from typing import Literal

import orjson
from pydantic import BaseModel, Field, ValidationError

from flightreel.core.spanformat import Json
from flightreel.runfiles import VERSION, BadFile, check_header
from flightreel.runfiles.documents import documents
from flightreel.schema.large_values import TO_REPLAY, LargeValues, among, payloads_of, with_payloads
from flightreel.schema.recorded_run import RecordedRun
from flightreel.schema.replays import Action, PauseReason, ReplayRequest, When
from flightreel.schema.runs import Run, StepDetail
from flightreel.values.splitting import Splitter

_IN_PLACE = 64 * 1024
"""Bytes. A longer value is written once, after the steps."""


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
    values: dict[str, Json] = {}
    """Only in the file: the large values that its steps refer to, by name."""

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
            case = cls.model_validate(found[0])
        except ValidationError as error:
            raise BadFile.invalid(path, error) from None
        if case.values:
            texts = {name: orjson.dumps(json).decode() for name, json in case.values.items()}
            large, case.values = LargeValues(among(texts), TO_REPLAY), {}
            for part in case.parts:
                part.steps = large.in_steps(part.steps)
        return case

    def text(self) -> str:
        splitter = Splitter(_IN_PLACE)

        def outlined(step: StepDetail) -> StepDetail:
            given, output, entry, exit = payloads_of(step)
            own = ({name: splitter.outline(json) for name, json in each.items()} for each in (entry, exit))
            return with_payloads(step, [splitter.outline(given), splitter.outline(output), *own])

        parts = [Part(run=part.run, steps=list(map(outlined, part.steps))) for part in self.parts]
        values = {name: orjson.loads(text) for name, text in splitter.new}
        written = self.model_copy(update={"parts": parts, "values": values})
        return written.model_dump_json(indent=1, exclude_defaults=True) + "\n"

    def recording(self) -> RecordedRun:
        first, *later = self.parts
        return RecordedRun.of(first.run, first.steps, [(part.run, part.steps) for part in later])
