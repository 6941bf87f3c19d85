"""Batches of replays, as they pass between people and the collector."""

from datetime import datetime
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, model_validator

from flightreel.core.errors import UserError
from flightreel.core.spanformat import Json
from flightreel.schema.replays import (
    Caveat,
    Given,
    Outcome,
    ReplayRequest,
    ReplayStatus,
    Scope,
    StoredRequest,
)
from flightreel.schema.runner_api import Id

MAX_BATCH = 1000
Verdict = Literal[
    "fixed", "still_failing", "newly_failing", "changed", "unchanged", "held", "inconclusive", "set_apart",
]  # fmt: skip
"""`set_apart` is a run that the base commit does not reproduce, so that it can show nothing."""
Ground = Verdict | Literal["unjudged", "unreached", "lower_score"]
"""What a batch can be told to fail on."""
FAIL_ON: tuple[Ground, ...] = ("newly_failing", "held", "inconclusive", "unjudged")
"""By default. A held run may be a new payment, an inconclusive one a crash, an unjudged one a hang."""
BatchStatus = Literal["running", "done", "cancelled", "over_budget"]
SAME_FAILURE = "fails the same way"
"""How people read a failure that repeats exactly: `reproduced` of one replay, `still_failing` in a batch."""


class BatchRequest(StoredRequest):
    """Many replays: one repeated (`repeat`), one step on many recorded inputs (`node`), or `whole` runs.

    `check` and `field` are JMESPath, on `{input, output, path, calls: [{name, arguments}]}`.
    """

    model_config = ConfigDict(extra="forbid")

    repeat: ReplayRequest | None = None
    times: int = Field(default=10, ge=1, le=MAX_BATCH)
    allow_each_time: bool = False
    """Confirms that the calls which are allowed may run for real in each replay."""
    node: str | None = None
    """The name of a node or a tool."""
    whole: bool = False
    """Replays each run from its start."""
    filters: dict[str, Any] = Field(default={})
    """The parameters of the runs list, which choose the runs."""
    run_ids: list[str] = Field(default=[], max_length=MAX_BATCH)
    """These runs, in place of a filter."""
    last: int = Field(default=20, ge=1, le=MAX_BATCH)
    scope: Scope = "node"
    live_models: bool = False
    stubs: dict[str, Given] = Field(default={})
    allow: list[str] = Field(default=[])
    check: str | None = Field(default=None, max_length=2000)
    """True of a run that is right. Without it, right means that no error was raised."""
    field: str | None = Field(default=None, max_length=2000)
    """The value by which outcomes are grouped, beside path and tool calls."""
    parallel: int = Field(default=4, ge=1, le=16)
    token_budget: int | None = Field(default=None, ge=1, le=2_000_000_000)
    runner_id: str | None = None
    fail_on: list[Ground] = Field(default=list(FAIL_ON))

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if (self.repeat is not None) + (self.node is not None) + self.whole != 1:
            raise ValueError(
                "give either repeat, to repeat one replay, or node or whole, to try code on recorded runs"
            )
        return self

    def repeated(self) -> ReplayRequest:
        """Each replay of a batch that has `repeat`."""
        assert self.repeat
        if self.repeat.breakpoints:
            raise UserError("Nobody attends the replays of a batch, so they cannot have breakpoints.")
        if self.repeat.allow and self.times > 1 and not self.allow_each_time:
            raise UserError(
                f"{', '.join(self.repeat.allow)} would run for real in each of the {self.times} repeats. "
                "Stub it instead, or say that you mean it: tick the box in the panel, pass "
                "--allow-each-time, or send allow_each_time."
            )
        settings = {
            "attended": False,
            "live_models": True,
            "stubs": self.repeat.stubs | self.stubs,
            "runner_id": self.runner_id or self.repeat.runner_id,
        }
        return self.repeat.model_copy(update=settings)

    def replay_of(self, run_id: str | None, step_id: str | None, *, tool: bool = False) -> ReplayRequest:
        """A tool that is tried is rehearsed: its code runs, and what it would do is served or held."""
        return ReplayRequest(
            run_id=run_id,
            step_id=step_id,
            scope="downstream" if self.whole else self.scope,
            stubs=self.stubs,
            recording_first=True,
            allow=self.allow,
            rehearse=[self.node] if tool and self.node else [],
            live_models=self.live_models,
            runner_id=self.runner_id,
            attended=False,
        )


class Example(BaseModel):
    """One changed value, as short text. A side that is absent is None."""

    path: str
    before: str | None = None
    after: str | None = None


class Difference(BaseModel):
    """Where a replay first departs from its original, and what came of that."""

    title: str
    """It names no value, so that runs which differ in the same way have the same."""
    error: str | None = None
    advice: str | None = None
    """What to pass on the command line to get past `error`."""
    examples: list[Example] = []


class Measures(BaseModel):
    """Of an original or its replay. A served model call counts as it did when it was recorded."""

    scores: dict[str, FiniteFloat] = {}
    """By check. A truth is 1 or 0."""
    tokens: int = 0
    cost: FiniteFloat | None = None
    """US dollars. None where a model has no price, or no collector was there to say."""
    latency_ms: FiniteFloat = 0
    """The time that its model calls took."""
    calls: list[tuple[str, str]] = []
    """The ids of the run and the step of each model call, until the collector has priced them."""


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
    difference: Difference | None = None
    caveats: list[Caveat] = []
    before: Measures | None = None
    after: Measures | None = None

    @property
    def is_notable(self) -> bool:
        return self.verdict != "set_apart" and bool(self.difference or self.doubt or not self.verdict)

    @property
    def wording(self) -> str | None:
        return SAME_FAILURE if self.same_failure else self.verdict and self.verdict.replace("_", " ")


class BatchItem(BaseModel):
    replay_id: str
    status: ReplayStatus
    run_id: str
    """The new run. Comparing it with `original_id` gives the diff. Empty if its steps were not kept."""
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


class DifferenceGroup(BaseModel):
    """Runs that differ in the same way. The examples are those of the first."""

    verdict: Verdict | None
    difference: Difference
    count: int
    original_ids: list[str]
    replay_id: str | None = None
    """Of the first, if its steps were kept."""


class CaveatGroup(BaseModel):
    label: str
    name: str
    detail: str
    count: int


class Figure(BaseModel):
    """A mean over the runs that have it on both sides."""

    name: str
    unit: Literal["score", "tokens", "dollars", "ms"]
    before: float
    after: float
    runs: int


class ChangedCode(BaseModel):
    kind: Literal["graph", "node", "tool", "lines", "file"]
    name: str
    """Of `lines`, such as `shop.py:41-43 in quote`."""
    change: Literal["changed", "added", "removed"] = "changed"
    reached: bool = False


class Trial(BaseModel):
    """What only the place where the code is can say about a batch."""

    app: str
    base: str | None = None
    """As it was named."""
    base_commit: str | None = None
    checks: list[str] = []
    changes: list[ChangedCode] = []
    candidates: int = 0
    """How many recorded runs there were to choose from."""
    paths: int = 0
    """How many different paths the chosen ones took."""
    unfenced: str | None = None

    @property
    def unreached(self) -> list[ChangedCode]:
        return [change for change in self.changes if not change.reached]


class Batch(BaseModel):
    id: str
    """Empty if no collector has it."""
    status: BatchStatus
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
    passed: bool = False
    objections: list[str] = []
    """Why it does not pass, once it has ended."""
    trial: Trial | None = None
    differences: list[DifferenceGroup] = []
    """The gravest first, then the largest."""
    caveats: list[CaveatGroup] = []
    figures: list[Figure] = []
    groups: list[OutcomeGroup] = []
    """Largest first."""
    items: list[BatchItem] = []


class EndedReplay(BaseModel):
    id: Id
    run_id: Id | None = None
    """None unless its steps have been sent."""
    request: ReplayRequest
    outcome: Outcome
    tokens: int = Field(default=0, ge=0, le=10**12)
    finding: Finding


class EndedBatch(StoredRequest):
    """A batch that ran where the code is, for the collector to keep."""

    request: BatchRequest
    status: Literal["done", "cancelled", "over_budget"]
    trial: Trial
    replays: list[EndedReplay] = Field(min_length=1, max_length=2 * MAX_BATCH)


class RunInBoth(BaseModel):
    original_id: str
    first: BatchItem
    second: BatchItem


class BatchComparison(BaseModel):
    """Two batches, on the recorded runs that both replayed."""

    first: Batch
    second: Batch
    """Both without their items."""
    shared: int
    figures: list[Figure]
    """`before` is the first batch's."""
    runs: list[RunInBoth]
    """Those whose verdict, difference or scores are not the same in both."""


class RecordedPath(BaseModel):
    """Runs of one graph that took the same steps, and failed in the same ones."""

    graph: str
    module: str = ""
    service: str | None = None
    nodes: list[str]
    tools: list[str]
    graphs: list[str]
    run_ids: list[str]
    """Newest first."""
