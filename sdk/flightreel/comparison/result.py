"""What a comparison says, as the API shows it."""

from typing import Literal

from pydantic import BaseModel

from flightreel.core.spanformat import Kind, Status
from flightreel.schema.replays import Verdict
from flightreel.schema.runs import Step
from flightreel.values.diff import Change

RowState = Literal["same", "changed", "added", "missing", "earlier", "skipped", "pending"]


class Row(BaseModel):
    """One step of either run, beside its partner in the other."""

    name: str
    kind: Kind
    visit: int
    depth: int
    original: Step | None
    replay: Step | None
    """Carries the origin, and the flags `edited` and `held`."""
    state: RowState
    """`added` and `missing` steps are only in the replay and only in the original. Not compared are
    `earlier` (before the chosen step), `skipped` (out of scope, or inside a served step) and
    `pending` (the replay has not got that far)."""
    input_changes: list[Change] = []
    output_changes: list[Change] = []
    more_changes: int = 0
    """How many changes the two lists leave out."""
    original_error: str | None = None
    replay_error: str | None = None

    @property
    def differs(self) -> bool:
        return self.state in ("changed", "added", "missing")

    @property
    def label(self) -> str:
        return self.name if self.visit == 1 else f"{self.name}, visit {self.visit}"


class CodeChange(BaseModel):
    node: str
    """Inside a subgraph, `outer/inner`."""
    kind: Literal["changed", "added", "removed"]


class Doubt(BaseModel):
    """Why a verdict is `inconclusive`."""

    kind: Literal["todays_data", "chance", "lost_value", "unexplained", "not_compared"]
    cause: str
    advice: str


class Comparison(BaseModel):
    verdict: Verdict
    summary: str
    """The verdict in a sentence or two, naming the first divergence and every live read."""
    doubt: Doubt | None = None
    fails: bool = False
    """The replay failed, or code in one of its inner steps did."""
    new_code: bool = False
    """Code that the replay ran has changed since the original."""
    original_status: Status
    replay_status: Status
    """Both of the chosen step in scope `node`, else of the run."""
    rows: list[Row]
    """Parents before their children."""
    first_divergence: int | None
    """An index into `rows`."""
    result_changes: list[Change]
    """Of the chosen step's output in scope `node`, else of the run's."""
    live_reads: list[str]
    original_code: str | None
    replay_code: str | None
    code_changes: list[CodeChange]
