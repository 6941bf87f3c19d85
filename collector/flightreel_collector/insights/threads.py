"""Conversations: the runs that share a thread id. Replays are no part of them."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from itertools import islice
from typing import Any

from pydantic import BaseModel
from sqlalchemy import ColumnElement, Connection, Row, func, select, true

from flightreel.core import spanformat
from flightreel.core.spanformat import Json, Kind, Status
from flightreel.schema.runs import Page, Run, Step
from flightreel_collector.collector import Collector
from flightreel_collector.conventions.attributes import label
from flightreel_collector.conventions.messages import items_in, last_said
from flightreel_collector.conventions.previews import preview
from flightreel_collector.errors import NotFound
from flightreel_collector.insights.costs import run_costs
from flightreel_collector.runs import runs as run_service
from flightreel_collector.runs.filters import RunFilters
from flightreel_collector.runs.score_tests import BadScores
from flightreel_collector.runs.search import Search
from flightreel_collector.runs.walk import POSITION
from flightreel_collector.storage import cursors
from flightreel_collector.storage.bulk import rows_of
from flightreel_collector.storage.tables import runs, scores
from flightreel_collector.storage.times import from_nanoseconds

MAX_SAID = 10_000
"""Characters of a turn's question or reply. The run's page has the rest."""

_FEW_MATCHES, _FEW_TO_CHECK = 1000, 300
_IN_PRODUCTION = runs.c.start_ns.is_not(None), ~runs.c.is_replay
_RUNS_PER_LOOK, _MOST_RUNS_PER_LOOK = 200, 3200
_NEWEST_FIRST = (
    select(runs.c.id, runs.c.thread_id, runs.c.start_ns)
    .where(*_IN_PRODUCTION, runs.c.thread_id.is_not(None))
    .order_by(runs.c.start_ns.desc(), runs.c.id.desc())
)
_Condition = ColumnElement[bool]
_Filter = Callable[[set[str]], set[str]]


class Thread(BaseModel):
    id: str
    runs: int
    failed_runs: int
    prompt_tokens: int
    completion_tokens: int
    started_at: datetime
    latest: Run
    bad_scores: int = 0
    """Its runs that have a bad score."""


class Turn(BaseModel):
    run: Run
    asked: str
    """What the user last said, or else the run's input as JSON."""
    reply: str
    """What the assistant last said in this run. Of an ok run that holds no chat, its output."""
    cost: float | None = None
    question: Json = None
    """Of a paused run: what it asks."""
    paused_step_id: str | None = None
    resumes_run: str | None = None
    resumed_by: str | None = None
    retries_run: str | None = None
    """The failed run that this one tried to continue again."""
    retried_by: str | None = None


class Conversation(Thread):
    turns: list[Turn]
    """The latest, oldest first."""
    next: str | None = None
    """The cursor for earlier turns."""
    cost: float | None = None
    """US dollars for all its runs, from the calls whose model has a known price."""
    unpriced_models: list[str] = []


def list_threads(
    collector: Collector, q: str | None = None, limit: int = 50, cursor: str | None = None
) -> Page[Thread]:
    """The most recently active first. `q` matches part of a thread's id, or searches its runs."""
    with collector.db.read() as connection:
        among, keep = _matching(collector, connection, (q or "").strip())
        ids = islice(_latest_of_each(connection, among, keep, cursor), limit + 1)
        latest, following = _page(connection, list(ids), limit)
        totals = _totals(connection, [run.thread_id for run in latest if run.thread_id])
    items = [Thread(**totals[run.thread_id], latest=run) for run in latest if run.thread_id in totals]
    return Page(items=items, next=following)


def get_thread(
    collector: Collector, thread_id: str, limit: int = 50, cursor: str | None = None
) -> Conversation:
    with collector.db.read() as connection:
        mine = runs.c.thread_id == thread_id
        latest, _ = _newest(connection, mine, 1, None)
        totals = _totals(connection, [thread_id])
        if not latest or not totals:
            raise NotFound(f"There is no thread {thread_id!r}. Its runs may have expired.")
        page, following = _newest(connection, mine, limit, cursor)
        costs, unpriced = run_costs(connection, mine, *_IN_PRODUCTION)
    turns: list[Turn] = []
    for run in reversed(page):
        turns.append(_turn(collector, run, costs.get(run.id), turns))
    return Conversation(
        **next(iter(totals.values())),
        latest=latest[0],
        turns=turns,
        next=following,
        cost=sum(costs.values()) if costs else None,
        unpriced_models=sorted(set().union(*unpriced.values())),
    )


def _matching(collector: Collector, connection: Connection, q: str) -> tuple[_Condition, _Filter]:
    """Which threads to look among, and a function that keeps the matches among some of them."""
    if not (part := label(q)):
        return true(), set
    search = Search(collector, connection, RunFilters(q=q))
    candidates = select(runs.c.id, runs.c.thread_id).where(*search.conditions, runs.c.thread_id.is_not(None))

    def confirmed(rows: Iterable[Row[Any]]) -> set[str]:
        found: set[str] = set()
        for row, matches in search.checked(row for row in rows if row.thread_id not in found):
            if matches:
                found.add(row.thread_id)
        return found

    few = _FEW_TO_CHECK if search.needs_check else _FEW_MATCHES
    if len(first := rows_of(connection, candidates.limit(few))) < few:
        return _named_or_in(connection, part, confirmed(first)), set

    # With a common word, asking about the newest threads fills a page sooner.
    def keep(threads: set[str]) -> set[str]:
        theirs = candidates.where(runs.c.thread_id.in_(threads))
        if not search.needs_check:  # one run of each will do
            theirs = theirs.with_only_columns(func.min(runs.c.id).label("id"), runs.c.thread_id)
            theirs = theirs.group_by(runs.c.thread_id)
        matched = confirmed(rows_of(connection, theirs))
        return {thread for thread in threads if thread in matched or part in thread}

    return true(), keep


def _named_or_in(connection: Connection, part: str, threads: set[str]) -> _Condition:
    """Few ids are listed from the index of threads. Testing each run, newest first, would read every row."""
    position = func.instr if connection.dialect.name == "sqlite" else func.strpos
    named = runs.c.thread_id.is_not(None) & (position(runs.c.thread_id, part) > 0)
    first = rows_of(connection, select(runs.c.thread_id).where(named).limit(_FEW_MATCHES))
    if len(first) < _FEW_MATCHES:
        return runs.c.thread_id.in_(threads | {row.thread_id for row in first})
    return named | runs.c.thread_id.in_(threads)


def _latest_of_each(
    connection: Connection, among: _Condition, keep: _Filter, cursor: str | None
) -> Iterator[str]:
    """The id of each thread's latest run, newest first. Citus cannot join runs with each other by thread."""
    older = after_cursor = _after(cursor)
    seen: set[str] = set()
    skipped: set[str] = set()
    size = _RUNS_PER_LOOK
    while rows := rows_of(
        connection, _NEWEST_FIRST.where(older, among, runs.c.thread_id.not_in(skipped)).limit(size)
    ):
        size = min(2 * size, _MOST_RUNS_PER_LOOK)
        # Long threads are left out of the next look, so their runs are not all fetched.
        skipped = {row.thread_id for row in rows} | (skipped if len(skipped) < _RUNS_PER_LOOK else set())
        wanted = keep(skipped - seen)
        seen |= skipped
        if cursor:
            listed_before = select(runs.c.thread_id).where(*_IN_PRODUCTION, ~after_cursor).distinct()
            wanted -= set(connection.scalars(listed_before.where(runs.c.thread_id.in_(wanted))))
        for row in rows:
            if row.thread_id in wanted:
                wanted.remove(row.thread_id)
                yield row.id
        older = POSITION < (rows[-1].start_ns, rows[-1].id)  # noqa: SIM300


def _after(cursor: str | None) -> _Condition:
    if not cursor:
        return true()
    return POSITION < cursors.read(cursor, cursors.number, str)  # noqa: SIM300


def _newest(
    connection: Connection, which: _Condition, limit: int, cursor: str | None
) -> tuple[list[Run], str | None]:
    ids = connection.scalars(_NEWEST_FIRST.where(which, _after(cursor)).limit(limit + 1))
    return _page(connection, list(ids), limit)


def _page(connection: Connection, ids: list[str], limit: int) -> tuple[list[Run], str | None]:
    page = select(*run_service.run_columns()).where(runs.c.id.in_(ids))
    rows = rows_of(connection, page.order_by(runs.c.start_ns.desc(), runs.c.id.desc()))
    following = cursors.write(rows[limit - 1].start_ns, rows[limit - 1].id) if len(rows) > limit else None
    return [run_service.to_run(row) for row in rows[:limit]], following


def _totals(connection: Connection, thread_ids: list[str]) -> dict[str | None, dict[str, Any]]:
    query = select(
        runs.c.thread_id.label("id"),
        func.count().label("runs"),
        func.count().filter(runs.c.status == Status.FAILED).label("failed_runs"),
        func.sum(runs.c.prompt_tokens).label("prompt_tokens"),
        func.sum(runs.c.completion_tokens).label("completion_tokens"),
        func.min(runs.c.start_ns).label("start_ns"),
    ).where(runs.c.thread_id.in_(thread_ids), *_IN_PRODUCTION)
    rows = rows_of(connection, query.group_by(runs.c.thread_id))
    judged = select(runs.c.thread_id, runs.c.id).join(scores, scores.c.run_id == runs.c.id).distinct()
    judged = judged.where(
        runs.c.thread_id.in_(thread_ids), *_IN_PRODUCTION, BadScores(connection).condition()
    )
    bad = Counter(connection.scalars(judged))
    return {
        row.id: {**row._mapping, "started_at": from_nanoseconds(row.start_ns), "bad_scores": bad[row.id]}
        for row in rows
    }


def _turn(collector: Collector, run: Run, cost: float | None, before: list[Turn]) -> Turn:
    steps = run_service.all_steps(collector, run.id)
    paused = (
        [step for step in steps if step.status is Status.PAUSED][-1:] if run.status is Status.PAUSED else []
    )
    candidates = steps[:1] if run.graph_id else _speakers(steps)
    wanted = list(dict.fromkeys(step.id for step in [*candidates, *paused]))
    details = {step.id: step for step in run_service.get_steps(collector, run.id, wanted)}
    states = {step_id: step.state for step_id, step in details.items()}
    said = [states[step.id] for step in candidates if step.id in states]
    given = next((state.input for state in said if state.input is not None), None)
    # Where only model calls have payloads, the last one has the reply.
    graphs = [state for step, state in zip(candidates, said, strict=False) if step.kind is not Kind.MODEL]
    returned = next((state.output for state in [*graphs, *reversed(said)] if state.output is not None), None)
    earlier, later = run_service.resumes(collector, run), run_service.resumed_by(collector, run)
    root = details[steps[0].id]
    if run.status is not Status.OK:
        # A paused subgraph holds what it has said until it ends.
        asking = [states[step.id].input for step in paused if step.kind is Kind.NODE]
        returned = next(filter(items_in, [*asking, root.exit.get(spanformat.EXIT_STATE)]), None)
    reply = _reply(root.entry.get(spanformat.ENTRY_STATE), given, returned)
    if run.status is not Status.OK and not last_said(returned, "assistant"):
        reply = ""
    last = next((turn for turn in reversed(before) if turn.run.name == run.name), None)
    if last and earlier and earlier.id == last.run.id and reply == last.reply:
        reply = ""
    goes_on = run.resumes or "resumed" in (root.entry.get("traits") or ())
    retried = last if last and goes_on and last.run.status not in (Status.OK, Status.PAUSED) else None
    if retried:
        retried.retried_by = run.id
    return Turn(
        run=run,
        asked=preview(given, "user", MAX_SAID, one_line=False),
        reply=reply,
        cost=cost,
        retries_run=retried.run.id if retried else None,
        question=next((states[step.id].output for step in paused if step.id in states), None),
        paused_step_id=paused[0].id if paused else None,
        resumes_run=earlier.id if earlier else retried.resumes_run if retried else None,
        resumed_by=later.id if later else None,
    )


def _reply(thread_before: Json, given: Json, returned: Json) -> str:
    """A chat's output holds the earlier turns too: those that the thread had, or that came with the input."""
    said = items_in(returned)
    if not said:
        return preview(returned, "assistant", MAX_SAID, one_line=False)
    earlier = Counter(map(repr, items_in(thread_before)))
    asked, reply = last_said(given, "user"), ""
    for item in said:
        if earlier[repr(item)]:
            earlier[repr(item)] -= 1
        elif asked and last_said([item], "user") == asked:
            reply = ""
        else:
            reply = last_said([item], "assistant") or reply
    if not reply and not last_said(returned, "assistant") and _has_more_than_chat(returned):
        return preview(returned, "assistant", MAX_SAID, one_line=False)
    return preview(reply, limit=MAX_SAID, one_line=False)


def _has_more_than_chat(state: Json) -> bool:
    return isinstance(state, dict) and any(not items_in({key: value}) for key, value in state.items())


def _speakers(steps: list[Step]) -> list[Step]:
    """The steps that may hold a run's input and output. Some producers wrap a graph in empty spans."""
    graphs = [step for step in steps if step.kind is Kind.GRAPH][:2]
    models = [step for step in steps if step.kind is Kind.MODEL]
    return list({step.id: step for step in [*steps[:1], *graphs, *models[:1], *models[-1:]]}.values())
