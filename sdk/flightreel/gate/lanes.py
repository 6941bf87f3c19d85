"""The gate's processes. A lane has one for today's code and one for the base."""

import multiprocessing
import secrets
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from flightreel.core.errors import AppError
from flightreel.gate.messages import (
    Baseline,
    CannotRehearse,
    Fault,
    ImportAgain,
    Inventory,
    Result,
    Setup,
    Task,
    ToolHashes,
)
from flightreel.schema.batches import Difference, EndedReplay, Finding
from flightreel.schema.replays import Outcome

IMPORT_SECONDS = 120


def _work(pipe: Any) -> None:
    from flightreel.gate import worker  # the gate's own process never needs the engine

    worker.main(pipe)


class Worker:
    """Starts at once, and again after a replay has ended or spoilt its process."""

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self._closed = False
        self._start()

    def _start(self) -> None:
        self._pipe, theirs = multiprocessing.Pipe()
        self._process = multiprocessing.get_context("spawn").Process(target=_work, args=(theirs,))
        self._inventory: Inventory | None = None
        with theirs:
            self._process.start()
        with suppress(OSError):
            self._pipe.send(self.setup)

    def inventory(self) -> Inventory:
        if self._inventory is None:
            app = self.setup.app
            slow = (
                f"Importing {app} took over {IMPORT_SECONDS} s; it must not start a server or wait for input."
            )
            self._inventory = self._receive() if self._pipe.poll(IMPORT_SECONDS) else Inventory(error=slow)
            self._inventory = self._inventory or Inventory(error=f"Importing {app} ended the process.")
        if error := self._inventory.error:
            base = self.setup.checkout
            raise AppError(f"On the base, commit {base.commit[:12]}: {error}" if base else error)
        return self._inventory

    def send(self, asked: Task | ToolHashes) -> None:
        self.inventory()
        self._asked = asked
        with suppress(OSError):
            self._pipe.send(asked)

    def answer(self) -> Any:
        answer = self._receive()
        if isinstance(answer, ImportAgain) and isinstance(self._asked, Task) and not self._closed:
            self._end()
            self.setup = replace(self.setup, first=self._asked.recording)
            self._start()
            self.send(self._asked)
            answer = self._receive()
        if (answer is None or getattr(answer, "worn", False)) and not self._closed:
            self._end()
            self._start()
        return Fault("Its process ended.", process_ended=True) if answer is None else answer

    def close(self) -> None:
        self._closed = True
        self._end()

    def _receive(self) -> Any:
        with suppress(EOFError, OSError):
            return self._pipe.recv()
        return None

    def _end(self) -> None:
        self._process.kill()
        self._process.join()


class Lane:
    """Both processes see the same runs in the same order, so what a module remembers is alike in both."""

    def __init__(self, today: Setup, base: Setup | None) -> None:
        self.today, self.base = Worker(today), Worker(base) if base else None
        self._served: frozenset[str] = frozenset()
        """Tools whose rehearsal has cost a process, which is too dear to repeat for each run."""

    def close(self) -> None:
        for worker in filter(None, (self.today, self.base)):
            worker.close()

    def replay(self, tasks: Iterator[tuple[str, Task]]) -> Iterator[Result]:
        for run_id, task in self._after_base(tasks) if self.base else tasks:
            self.today.send(task)
            answer = self.today.answer()
            yield self._failed(run_id, task.baseline, answer) if isinstance(answer, Fault) else answer

    def _after_base(self, tasks: Iterator[tuple[str, Task]]) -> Iterator[tuple[str, Task]]:
        """The base works on the next run while today's code has this one."""
        assert self.base
        ready: tuple[str, Task] | None = None
        for run_id, task in tasks:
            task.served = self._served
            self.base.send(task)
            if ready:
                yield ready
            while isinstance(answer := self.base.answer(), CannotRehearse):
                task.served |= answer.tools
                self._served |= answer.tools if answer.worn else frozenset()
                self.base.send(task)
            if isinstance(answer, Fault):
                answer = Baseline(Difference(title="the replay does not end", error=answer.cause), "")
            task.baseline = answer
            ready = run_id, task
        if ready:
            yield ready

    def _failed(self, run_id: str, baseline: Baseline | None, fault: Fault) -> Result:
        outcome, finding = Outcome(status="unfinished", error=fault.cause), Finding()
        if baseline and baseline.obstacle:
            finding = Finding(verdict="set_apart", difference=baseline.obstacle)
        elif baseline and fault.process_ended:
            finding = Finding(verdict="newly_failing", difference=Difference(title="Its process ends"))
        request = self.today.setup.request.replay_of(run_id, None)
        return Result(
            EndedReplay(id=secrets.token_hex(16), request=request, outcome=outcome, finding=finding)
        )
