"""Batches of replays, as they pass between people and the collector."""

from datetime import datetime
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from flightreel.core.spanformat import Json
from flightreel.schema.replays import Given, ReplayRequest, ReplayStatus, Scope, StoredRequest

MAX_BATCH = 1000
Verdict = Literal["fixed", "still_failing", "newly_failing", "changed", "unchanged", "held", "inconclusive"]
SAME_FAILURE = "fails the same way"
"""How people read a failure that repeats exactly: `reproduced` of one replay, `still_failing` in a batch."""


class BatchRequest(StoredRequest):
    """Many replays: one of them repeated (`repeat`), or one node on many recorded inputs (`node`).

    `check` and `field` are JMESPath, on `{input, output, path, calls: [{name, arguments}]}`.
    """

    model_config = ConfigDict(extra="forbid")

    repeat: ReplayRequest | None = None
    times: int = Field(default=10, ge=1, le=MAX_BATCH)
    allow_each_time: bool = False
    """Confirms that the calls which `repeat` allows may run for real `times` times."""
    node: str | None = None
    filters: dict[str, Any] = Field(default={})
    """The parameters of the runs list, which choose the runs."""
    run_ids: list[str] = Field(default=[], max_length=MAX_BATCH)
    """These runs, in place of a filter."""
    last: int = Field(default=20, ge=1, le=MAX_BATCH)
    scope: Scope = "node"
    live_models: bool = False
    stubs: dict[str, Given] = Field(default={})
    check: str | None = Field(default=None, max_length=2000)
    """True of a run that is right. Without it, right means that no error was raised."""
    field: str | None = Field(default=None, max_length=2000)
    """The value by which outcomes are grouped, beside path and tool calls."""
    parallel: int = Field(default=4, ge=1, le=16)
    token_budget: int | None = Field(default=None, ge=1, le=2_000_000_000)
    runner_id: str | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if (self.repeat is None) == (self.node is None):
            raise ValueError("give either repeat, to repeat one replay, or node, to try it on recorded runs")
        return self


class Finding(BaseModel):
    """What one replay of a batch showed."""

    verdict: Verdict | None = None
    """None where it was refused or cut off, or has no original."""
    same_failure: bool = False
    doubt: str | None = None
    """Of an `inconclusive` one: its cause, and what to do."""
    right: bool = False
    path: list[str] = []
    tools: list[str] = []
    value: Json = None
    """Of the batch's `field`."""

    @property
    def wording(self) -> str | None:
        return SAME_FAILURE if self.same_failure else self.verdict and self.verdict.replace("_", " ")


class BatchItem(BaseModel):
    replay_id: str
    status: ReplayStatus
    run_id: str
    """The new run. Comparing it with `original_id` gives the diff."""
    original_id: str | None = None
    step_id: str | None = None
    error: str | None = None
    tokens: int = 0
    finding: Finding = Finding()


class OutcomeGroup(BaseModel):
    status: ReplayStatus
    path: list[str]
    tools: list[str]
    value: Json = None
    right: bool
    count: int
    replay_ids: list[str]


class Batch(BaseModel):
    id: str
    status: Literal["running", "done", "cancelled", "over_budget"]
    request: BatchRequest
    created_at: datetime
    created_by: str | None = None
    total: int
    done: int
    tokens: int
    """Spent on live model calls."""
    verdicts: dict[Verdict, int]
    unjudged: int
    """Replays that ended without a verdict, because they were refused, cancelled or cut off."""
    groups: list[OutcomeGroup] = []
    """Largest first."""
    items: list[BatchItem] = []

    @property
    def regressed(self) -> bool:
        return self.verdicts["newly_failing"] > 0
