"""These tables stay small and are read across runs, so on Citus they stay on the coordinator.

Times are seconds since the epoch. A column that holds a model or a value holds it as JSON text.
"""

from sqlalchemy import BigInteger, Double, Index, Text
from sqlmodel import Field, SQLModel

from flightreel_collector.storage.columns import Label


class GraphRow(SQLModel, table=True):
    __tablename__ = "graphs"

    id: str = Field(primary_key=True, sa_type=Label)
    service: str | None = Field(sa_type=Label)
    name: str = Field(sa_type=Label)
    module: str = Field(sa_type=Label)
    recorded_shape: str | None = Field(sa_type=Text)
    announced: str | None = Field(sa_type=Text)
    """A GraphInfo, which has schemas. A recorded shape has none."""
    nested: bool | None
    """Whether it was announced beside a graph that contains it."""


class GraphVersionRow(SQLModel, table=True):
    __tablename__ = "graph_versions"

    graph_id: str = Field(primary_key=True, sa_type=Label)
    code_version: str = Field(primary_key=True, sa_type=Label)
    first_seen: float = Field(sa_type=Double)


class RunnerRow(SQLModel, table=True):
    __tablename__ = "runners"

    id: str = Field(primary_key=True, sa_type=Label)
    principal: str = Field(sa_type=Label)
    owner: str | None = Field(sa_type=Label)
    shared: bool
    private: bool
    name: str = Field(sa_type=Label)
    app: str = Field(sa_type=Label)
    service: str | None = Field(sa_type=Label)
    builds_more: bool
    code_version: str | None = Field(sa_type=Label)
    error: str | None = Field(sa_type=Label)
    started_at: float = Field(sa_type=Double)
    alive_until: float = Field(sa_type=Double)


class OfferRow(SQLModel, table=True):
    """A graph that a runner has."""

    __tablename__ = "runner_graphs"

    runner_id: str = Field(primary_key=True, sa_type=Label)
    graph_id: str = Field(primary_key=True, sa_type=Label)
    name: str = Field(sa_type=Label)
    module: str = Field(sa_type=Label)
    info: str = Field(sa_type=Text)


class ReplayRow(SQLModel, table=True):
    __tablename__ = "replays"
    __table_args__ = (
        Index("replays_by_status", "status", "created_at"),
        Index("replays_by_batch", "batch_id", "status", "position"),
    )

    id: str = Field(primary_key=True, sa_type=Label)
    status: str = Field(sa_type=Label)
    """A replay's status, or `waiting` until its batch has room for it."""
    run_id: str = Field(index=True, sa_type=Label)
    """Empty where a batch has kept only the finding."""
    original_id: str | None = Field(index=True, sa_type=Label)
    step_id: str | None = Field(sa_type=Label)
    graph_id: str = Field(sa_type=Label)
    request: str = Field(sa_type=Text)
    created_at: float = Field(index=True, sa_type=Double)
    created_by: str = Field(sa_type=Label)
    owner: str | None = Field(sa_type=Label)
    runner_id: str | None = Field(sa_type=Label)
    """The runner that was asked for, and then the one that took it."""
    claimed_by: str | None = Field(sa_type=Label)
    alive_until: float = Field(sa_type=Double)
    """When it is given up on: if queued, with no runner; if running, with no sign of life."""
    cancelled_by: str | None = Field(sa_type=Label)
    outcome: str | None = Field(sa_type=Text)
    error: str | None = Field(sa_type=Label)
    """The start of the outcome's, for lists."""
    ended_at: float | None = Field(sa_type=Double)
    batch_id: str | None = Field(sa_type=Label)
    position: int | None
    next_id: str | None = Field(sa_type=Label)
    """The replay that its process took over, should the answer that said so be lost."""
    tokens: int = Field(sa_type=BigInteger)
    finding: str | None = Field(sa_type=Text)


class PauseRow(SQLModel, table=True):
    __tablename__ = "pauses"
    __table_args__ = (Index("pauses_inbox", "closed", "created_at"),)

    id: str = Field(primary_key=True, sa_type=Label)
    run_id: str = Field(index=True, sa_type=Label)
    replay_id: str | None = Field(index=True, sa_type=Label)
    principal: str = Field(sa_type=Label)
    question: str = Field(sa_type=Text)
    created_at: float = Field(sa_type=Double)
    alive_until: float = Field(sa_type=Double)
    expires_at: float | None = Field(sa_type=Double)
    on_timeout: str | None = Field(sa_type=Label)
    closed: bool
    decision: str | None = Field(sa_type=Text)
    decided_at: float | None = Field(sa_type=Double)


class BreakpointRow(SQLModel, table=True):
    __tablename__ = "breakpoints"

    id: str = Field(primary_key=True, sa_type=Label)
    request: str = Field(sa_type=Text)
    hit_limit: int | None
    hits: int
    created_at: float = Field(sa_type=Double)
    created_by: str = Field(sa_type=Label)


class BatchRow(SQLModel, table=True):
    __tablename__ = "batches"

    id: str = Field(primary_key=True, sa_type=Label)
    request: str = Field(sa_type=Text)
    created_at: float = Field(index=True, sa_type=Double)
    created_by: str = Field(sa_type=Label)
    tokens: int = Field(sa_type=BigInteger)
    stopped: str | None = Field(sa_type=Label)
    """Why it ended early: `cancelled` or `over_budget`."""
    trial: str | None = Field(sa_type=Text)
    """Set if it ran where the code is, and not on runners."""


class SuiteRow(SQLModel, table=True):
    __tablename__ = "suites"

    name: str = Field(primary_key=True, sa_type=Label)
    description: str = Field(sa_type=Text)
    created_at: float = Field(sa_type=Double)
    created_by: str = Field(sa_type=Label)


class SuiteRunRow(SQLModel, table=True):
    __tablename__ = "suite_runs"

    run_id: str = Field(primary_key=True, sa_type=Label)
    suite: str = Field(primary_key=True, index=True, sa_type=Label)


class SavedInputRow(SQLModel, table=True):
    __tablename__ = "saved_inputs"

    graph_id: str = Field(primary_key=True, sa_type=Label)
    id: str = Field(primary_key=True, sa_type=Label)
    """A hash of its node and name."""
    saved: str = Field(sa_type=Text)


class DeletionRow(SQLModel, table=True):
    """See `storage.deletions`."""

    __tablename__ = "deletions"

    id: str = Field(primary_key=True, sa_type=Label)
    deleted_ns: int = Field(index=True, sa_type=BigInteger)


graphs = SQLModel.metadata.tables["graphs"]
graph_versions = SQLModel.metadata.tables["graph_versions"]
runners = SQLModel.metadata.tables["runners"]
offers = SQLModel.metadata.tables["runner_graphs"]
replays = SQLModel.metadata.tables["replays"]
pauses = SQLModel.metadata.tables["pauses"]
breakpoints = SQLModel.metadata.tables["breakpoints"]
batches = SQLModel.metadata.tables["batches"]
suites = SQLModel.metadata.tables["suites"]
suite_runs = SQLModel.metadata.tables["suite_runs"]
saved_inputs = SQLModel.metadata.tables["saved_inputs"]
deletions = SQLModel.metadata.tables["deletions"]
