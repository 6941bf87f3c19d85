"""Runs the gate: finds the change, chooses runs, shares them among lanes and adds up the report."""

import os
import threading
from collections import Counter, deque
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack
from datetime import UTC, datetime
from typing import Literal

from flightreel.comparison import batches
from flightreel.core.errors import UserError
from flightreel.gate import git
from flightreel.gate.changes import Changes
from flightreel.gate.lanes import Lane
from flightreel.gate.messages import Inventory, Result, Setup, Task, ToolHashes
from flightreel.gate.stores import CollectorStore, Store
from flightreel.schema.batches import (
    Batch,
    BatchItem,
    BatchRequest,
    EndedBatch,
    EndedReplay,
    RecordedPath,
    Trial,
)
from flightreel.schema.paths import in_turn
from flightreel.schema.runs import GraphInfo

_SPOT_CHECKS = 20
"""Paths that seem not to lead through the change, of which one run each is replayed to make sure."""
_RUNS_PER_LANE = 50
"""Fewer served replays do not repay another import."""
_TICK_SECONDS = 0.1

Progress = Callable[[str], None]


def run(
    request: BatchRequest, app: str, store: Store, *, base: str | None, checks: list[str], progress: Progress
) -> Batch:
    began, keeper = datetime.now(UTC), store if isinstance(store, CollectorStore) else None
    with ExitStack() as stack:
        progress(f"Importing {app}")
        checkout = stack.enter_context(git.checked_out(base)) if base else None
        changes = Changes(checkout)
        if not (recorded := store.paths()):
            raise UserError("No recorded run matches, so there is nothing to try the code on.")
        newest = store.recording(recorded[0].run_ids[0])
        keeps = "none" if not keeper else "different" if request.whole else "all"
        today = Setup(app, request, newest, checks, None, changes.statements, changes.any, keeps)
        lanes = _Lanes(
            today,
            Setup(app, request, newest, checkout=checkout) if checkout else None,
            store,
            changes,
            progress,
        )
        stack.callback(lanes.close)
        first = lanes.add()
        inventories = [worker.inventory() for worker in (first.today, first.base) if worker]
        paths = _suitable(recorded, inventories, request, app)
        if first.base:
            asked = ToolHashes(frozenset(name for path in paths for name in path.tools))
            first.base.send(asked)
            first.today.send(asked)
            hashes = [first.base.answer(), first.today.answer()]
            changes.compare(
                inventories[1], inventories[0], [each if isinstance(each, dict) else {} for each in hashes]
            )
        # A suite or a named step says by itself which runs are meant.
        leading = [
            path
            for path in paths
            if not request.whole or "suite" in request.filters or changes.leads_through(path)
        ]
        chosen = in_turn(leading)[: request.last]
        others = [path.run_ids for path in paths if path not in leading][:_SPOT_CHECKS]
        replays = lanes.replay(chosen, others)
    replayed = {each.request.run_id for each in replays}
    trial = Trial(
        app=app,
        base=base,
        base_commit=checkout.commit if checkout else None,
        checks=checks,
        changes=changes.listed(),
        candidates=sum(len(path.run_ids) for path in paths),
        paths=sum(not replayed.isdisjoint(path.run_ids) for path in paths),
        unfenced=next((each.outcome.unfenced for each in replays if each.outcome.unfenced), None),
    )
    if keeper and replays:
        progress("Storing the report")
        if kept := keeper.keep(
            EndedBatch(request=request, status=lanes.status, trial=trial, replays=replays)
        ):
            return kept
    items = list(map(_item, replays))
    return batches.report("", request, items, status=lanes.status, created_at=began, trial=trial)


def _suitable(
    paths: list[RecordedPath], inventories: list[Inventory], request: BatchRequest, app: str
) -> list[RecordedPath]:
    """A collector may hold the runs of many applications."""
    graphs = [graph for each in inventories for graph in each.graphs]
    names = {graph.name for graph in graphs}

    homes = {(path.graph, path.module) for path in paths}

    def is_of(path: RecordedPath, graph: GraphInfo) -> bool:
        """Unnamed graphs share a name, so the module and then the nodes tell them apart."""
        has_moved = (graph.name, graph.module) not in homes
        if graph.name != path.graph or not (has_moved or graph.module == path.module):
            return False
        nodes = {node.name for node in graph.shape.nodes}
        return not (nodes and path.nodes and nodes.isdisjoint(path.nodes))

    ours = [path for path in paths if any(is_of(path, graph) for graph in graphs)]
    if not ours and (request.node or any(each.builds_more for each in inventories)):
        ours = paths  # the graph may have been renamed, or be built from a run's config
    service = inventories[0].service
    if "service" not in request.filters:
        ours = [path for path in ours if path.service == service] or ours
    if not ours:
        theirs = ", ".join(sorted({path.graph for path in paths})[:10])
        raise UserError(
            f"{app} has the graphs {', '.join(sorted(names))}, and these runs are of others: {theirs}."
        )
    found = [path for path in ours if request.whole or request.node in (*path.nodes, *path.tools)]
    if not found:
        raise UserError(f"None of these runs has a recorded node or tool {request.node!r}.")
    return found


def _item(replay: EndedReplay) -> BatchItem:
    return BatchItem(
        replay_id=replay.id,
        status=replay.outcome.status,
        run_id="",
        original_id=replay.request.run_id,
        step_id=replay.request.step_id,
        error=replay.outcome.error,
        tokens=replay.tokens,
        finding=replay.finding,
    )


class _Lanes:
    def __init__(
        self, today: Setup, base: Setup | None, store: Store, changes: Changes, progress: Progress
    ) -> None:
        self._today, self._base, self._store, self._changes, self._progress = (
            today,
            base,
            store,
            changes,
            progress,
        )
        self._lanes: list[Lane] = []
        self._pending: deque[str] = deque()
        self._spot_checks: dict[str | None, list[str]] = {}
        self._every: list[str] = []
        self._ended: dict[str | None, EndedReplay] = {}
        self._done = self._tokens = 0
        self._lock = threading.Lock()
        self.status: Literal["done", "cancelled", "over_budget"] = "done"

    def add(self) -> Lane:
        self._lanes.append(Lane(self._today, self._base))
        return self._lanes[-1]

    def close(self) -> None:
        self._pending.clear()
        for lane in self._lanes:
            lane.close()

    def replay(self, chosen: list[str], others: list[list[str]]) -> list[EndedReplay]:
        """Of the `others`, each a path's runs, the rest are replayed only if the first shows something."""
        self._spot_checks = {run_ids[0]: run_ids[1:] for run_ids in others}
        self._every = [*chosen, *(run_ids[0] for run_ids in others)]
        self._pending = deque(self._every)
        with ThreadPoolExecutor(self._today.request.parallel) as threads:
            try:
                self._attend(threads)
            except KeyboardInterrupt:
                self.status = "cancelled"
            finally:
                with self._lock:
                    ended = [self._ended[run_id] for run_id in self._every if run_id in self._ended]
                self.close()
        return ended

    def _attend(self, threads: ThreadPoolExecutor) -> None:
        working: set[Future[None]] = {threads.submit(self._work, self._lanes[0])}
        while working:
            while len(self._lanes) < self._wanted():
                working.add(threads.submit(self._work, self.add()))
            finished, working = wait(working, _TICK_SECONDS, FIRST_EXCEPTION)
            for each in finished:
                each.result()
            with self._lock:
                counts = Counter(each.finding.verdict for each in self._ended.values())
                if self._done == len(self._every):
                    return  # a lane that is still importing is not needed
            notable = "".join(
                f", {n} {v.replace('_', ' ')}" for v, n in counts.items() if v and v != "unchanged"
            )
            self._progress(
                f"{self._done} of {len(self._every)} runs replayed{notable}, {self._tokens} live tokens"
            )

    def _wanted(self) -> int:
        """Served replays need a core each. Those that wait for a model or a judge do not."""
        parallel, waiting = self._today.request.parallel, len(self._pending)
        if self._tokens or (self._today.checks and self._done):
            return min(parallel, len(self._lanes) + waiting // 4)
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        return min(parallel, cores // (2 if self._base else 1), waiting // _RUNS_PER_LANE + 1)

    def _work(self, lane: Lane) -> None:
        for worker in filter(None, (lane.today, lane.base)):
            worker.inventory()
        while self._pending:  # a spot check may add to it
            for result in lane.replay(self._tasks()):
                self._note(result)

    def _tasks(self) -> Iterator[tuple[str, Task]]:
        budget = self._today.request.token_budget
        while True:
            with self._lock:
                if self._pending and budget and self._tokens >= budget:
                    self.status = "over_budget"
                    self._pending.clear()
                if not self._pending:
                    return
                run_id, reached = self._pending.popleft(), set(self._changes.reached_lines)
            if recording := self._store.recording(run_id):
                yield run_id, Task(recording, reached=reached)

    def _note(self, result: Result) -> None:
        replay = result.replay
        finding = replay.finding
        if result.spans and isinstance(self._store, CollectorStore):
            self._store.keep_spans(result.spans)
        with self._lock:
            self._done += 1
            self._tokens += replay.tokens
            is_news = result.lines or (finding.difference and finding.verdict != "set_apart")
            if is_news or replay.request.run_id not in self._spot_checks:
                self._ended[replay.request.run_id] = replay
                self._changes.learn(result)
                room = max(self._today.request.last + len(self._spot_checks) - len(self._every), 0)
                alike = self._spot_checks.get(replay.request.run_id, [])[:room]
                self._every += alike
                self._pending += alike
