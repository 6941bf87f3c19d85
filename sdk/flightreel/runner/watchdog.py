"""Watches over a replay as it executes: signs of life, cancellation and the time limit."""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Self

from flightreel.client import ApiError, Client, patiently
from flightreel.core.errors import ReplayStopped
from flightreel.core.spanformat import Status
from flightreel.fence import closing
from flightreel.replay.decider import Decider
from flightreel.replay.session import Session
from flightreel.schema.replays import POLL_SECONDS, Decision, Question
from flightreel.schema.runner_api import Heartbeat

_FIRST_HEARTBEAT_SECONDS = 0.5
"""Most served replays are over by then, and need none."""
_TICK_SECONDS = 0.1
_INTERRUPT_AFTER_SECONDS = 0.3
_GIVE_UP_AFTER_SECONDS = 5


class OutOfTime(ReplayStopped):
    status = Status.FAILED
    ending = "failed"


@contextmanager
def heartbeats(
    client: Client, replay_id: str, on_stop: Callable[[str], None], *, may_act: bool = False
) -> Iterator[None]:
    """A replay that `may_act` unasked must not miss a cancellation, so it listens before it begins."""
    over = threading.Event()

    def ask(wait: float) -> str | None:
        path = f"/runner/replays/{replay_id}/heartbeat"
        answer = None if over.is_set() else client.request("POST", path, timeout=2 * POLL_SECONDS, wait=wait)
        return answer and Heartbeat.model_validate(answer).stop

    def told_to_stop(wait: float) -> bool:
        try:
            reason = patiently(lambda: ask(wait), math.inf)
        except ApiError as error:
            reason = str(error)
        if reason and not over.is_set():
            on_stop(reason)
        return bool(reason)

    def beat() -> None:
        over.wait(0 if may_act else _FIRST_HEARTBEAT_SECONDS)
        while not over.is_set():
            if told_to_stop(POLL_SECONDS):
                over.wait(1)

    if may_act:
        told_to_stop(wait=0)
    threading.Thread(target=beat, name="flightreel-heartbeat", daemon=True).start()
    try:
        yield
    finally:
        over.set()


class Watchdog:
    """Stops a replay in three stages: at its next step, by a signal, and at last by `give_up`.

    It stands in for the decider, so that time spent waiting for a person does not count.
    """

    def __init__(self, decider: Decider, time_limit: float, give_up: Callable[[ReplayStopped], None]) -> None:
        self._decider = decider
        self._time_limit = time_limit
        self._give_up = give_up
        self._session: Session | None = None
        self._reason: ReplayStopped | None = None
        self._questions: list[Question] = []
        self._over = threading.Event()
        self._can_interrupt = (
            hasattr(signal, "SIGUSR1") and threading.current_thread() is threading.main_thread()
        )

    def __enter__(self) -> Self:
        if self._can_interrupt:
            signal.signal(signal.SIGUSR1, self._interrupt)
        threading.Thread(target=self._watch, name="flightreel-watchdog", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._over.set()

    @property
    def stopped(self) -> bool:
        return self._reason is not None

    def started(self, session: Session) -> None:
        self._session = session
        session.stopped = self._reason

    def stop(self, reason: ReplayStopped) -> None:
        self._reason = self._reason or reason
        if self._session:
            self._session.stopped = self._session.stopped or self._reason

    def ask(self, question: Question) -> Decision:
        self._questions.append(question)
        try:
            return self._decider.ask(question)
        finally:
            self._questions.remove(question)

    def _watch(self) -> None:
        used, last = 0.0, time.monotonic()
        while not self._reason:
            if self._over.wait(_TICK_SECONDS):
                return
            before, last = last, time.monotonic()
            used += 0 if self._questions else last - before
            if refusal := self._session and closing.notice_refusal(self._session):
                self.stop(refusal)  # the code may be trying again and again
            elif used > self._time_limit:
                self.stop(OutOfTime(f"The replay reached its time limit of {self._time_limit:g} s."))
        if self._can_interrupt and not self._over.wait(_INTERRUPT_AFTER_SECONDS):
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGUSR1)
        if not self._over.wait(_GIVE_UP_AFTER_SECONDS):
            self._give_up(self._reason)

    def _interrupt(self, *_: object) -> None:
        if self._reason and not self._over.is_set():
            raise self._reason
