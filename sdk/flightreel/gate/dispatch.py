"""Shares the chosen runs among lanes, adding lanes while that helps, and gathers their results."""

import os
import threading
from collections import Counter, deque
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from itertools import islice
from typing import Literal

from flightreel.gate.changes import Changes
from flightreel.gate.lanes import Lane
from flightreel.gate.messages import Result, Setup, Task
from flightreel.gate.stores import CollectorStore, Store
from flightreel.schema.batches import EndedReplay

_RUNS_PER_LANE = 150
"""Fewer served replays do not repay another import."""
_READ_AHEAD = 24
_TICK_SECONDS = 0.1

Progress = Callable[[str], None]


class Dispatcher:
    def __init__(
        self, today: Setup, base: Setup | None, store: Store, changes: Changes, progress: Progress
    ) -> None:
        self._today, self._base, self._store = today, base, store
        self._changes, self._progress = changes, progress
        self._lanes: list[Lane] = []
        self._pending: deque[str] = deque()
        self._spot_checks: dict[str | None, list[str]] = {}
        self._every: list[str] = []
        self._ended: list[EndedReplay] = []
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
                    places: dict[str | None, int] = {run_id: at for at, run_id in enumerate(self._every)}
                    ended = sorted(self._ended, key=lambda each: places[each.request.run_id])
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
                counts = Counter(each.finding.verdict for each in self._ended)
                if self._done == len(self._every):
                    return  # a lane that is still importing is not needed
            notable = "".join(
                f", {n} {v.replace('_', ' ')}" for v, n in counts.items() if v and v != "unchanged"
            )
            self._progress(
                f"{self._done} of {len(self._every)} replays done{notable}, {self._tokens} live tokens"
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
                following = list(islice(self._pending, _READ_AHEAD))
            if recording := self._store.recording(run_id, following):
                yield run_id, Task(recording, reached=reached)

    def _note(self, result: Result) -> None:
        replay = result.replay
        finding = replay.finding
        if result.spans and isinstance(self._store, CollectorStore):
            self._store.keep_spans(result.spans)
        with self._lock:
            self._done += 1
            self._tokens += replay.tokens
            is_news = result.lines or finding.is_notable
            if is_news or replay.request.run_id not in self._spot_checks:
                self._ended.append(replay)
                self._changes.learn(result)
                room = max(self._today.request.last + len(self._spot_checks) - len(self._every), 0)
                alike = self._spot_checks.get(replay.request.run_id, [])[:room]
                self._every += alike
                self._pending += alike
