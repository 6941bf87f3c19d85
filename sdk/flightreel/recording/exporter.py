"""The background thread that delivers this process's spool, and what dead processes left."""

from __future__ import annotations

import importlib
import queue
import sys
import threading
import time
from contextlib import suppress
from time import monotonic
from typing import TYPE_CHECKING

from flightreel.core import faults
from flightreel.recording import clock, folders
from flightreel.recording.context import run_under
from flightreel.recording.spool import Journal, Spool

if TYPE_CHECKING:
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

    from flightreel.recording.spans import Reader
    from flightreel.recording.transport import Transport

_TICK_SECONDS = 0.25
_HURRIED_SECONDS = 0.02
_ANNOUNCE_AFTER_NS = 700_000_000
_ORPHAN_SECONDS = 5
_MAX_BACKOFF_SECONDS = 10
_REST_SECONDS = 10

importing = threading.Lock()
"""Held while OpenTelemetry, protobuf and urllib3 load, which is only once there is something to send."""


def preload() -> None:
    """Load what sending needs now, as a process that waits for a replay would want to."""
    with importing:
        for name in ("flightreel.recording.delivery", "flightreel.recording.transport", "encodings.idna"):
            importlib.import_module(name)


class _Bell:
    """Unlike an Event it takes no lock, so it may ring from a finaliser or a signal handler."""

    def __init__(self) -> None:
        # Looked up now, like `time.sleep` below: gevent may have made the exporter's thread a
        # greenlet since this module was imported, and the originals would block its whole process.
        self._rings: queue.SimpleQueue[None] = queue.SimpleQueue()

    def ring(self) -> None:
        if self._rings.empty():
            self._rings.put(None)

    def wait(self, seconds: float) -> bool:
        try:
            self._rings.get(timeout=max(seconds, 0))
        except queue.Empty:
            return False
        return True


class Exporter:
    def __init__(self, endpoint: str, api_key: str | None) -> None:
        self.api_key = api_key
        self.spool = Spool(endpoint)
        self._endpoint = endpoint
        self._transport: Transport | None = None
        self._readers: dict[str, Reader] = {}
        self._bell = _Bell()
        self._progress = threading.Condition()
        self._asked = self._answered = self._failures = self._modules = 0
        self._hurried = self._urgent = self._closing = False
        self._next_orphans = 0.0
        thread = threading.Thread(target=self._work, name="flightreel", daemon=True)
        with suppress(RuntimeError):  # the interpreter is exiting, and the spool keeps the run
            run_under(None, thread.start)

    def hurry(self, *, urgent: bool = False) -> None:
        """Someone is watching: send what there is, open steps too. If `urgent`, wait for no more."""
        if urgent:
            self._urgent = True
        if urgent or not self._hurried:
            self._hurried = True
            self._bell.ring()

    def flush(self, deadline: float, *, patient: bool = True) -> bool:
        with self._progress:
            ticket = self._asked = self._asked + 1
            failures = self._failures
            self._bell.ring()
            self._progress.wait_for(
                lambda: self._answered >= ticket or (not patient and self._failures > failures),
                min(deadline - monotonic(), threading.TIMEOUT_MAX),
            )
            return self._answered >= ticket

    def close_abruptly(self, deadline: float, *, parent_delivers: bool) -> None:
        """A worker may fork for every job, so it waits only where that is needed and can help."""
        spool, failed = self.spool, self.spool.area / "unanswered.at"
        if not any(journal.tail for journal in list(spool.live.values())):
            if parent_delivers:
                return
            with suppress(OSError):
                if 0 <= time.time() - failed.stat().st_mtime < _REST_SECONDS:
                    return
        self.close(deadline)
        if spool.folder and spool.folder.names(1) and self._transport:
            with suppress(OSError):
                failed.touch(0o600)

    def close(self, deadline: float) -> None:
        """At exit. What is not delivered by the deadline stays in the spool for the next process."""
        self._closing = True
        delivered = self.flush(deadline, patient=False)
        self._closing = False  # the process may yet survive its signal
        folder = self.spool.folder
        if folder is None:
            return
        folder.note(self.spool.on_disk, self.spool.dropped)
        if not delivered and not self._failures and folder.names(1):
            self._warn(f"The collector at {self._endpoint} had not answered when the process ended.")
        if delivered and not self.spool.dropped and folder.remove_if_empty():
            self.spool.folder = None

    def abandon(self) -> None:
        """In a forked child, where the thread does not exist."""
        self.spool.abandon()

    def _work(self) -> None:
        burst = _HURRIED_SECONDS
        while True:
            asked, complete = self._asked, False
            try:
                complete = self._round(flushing=asked > self._answered)
            except Exception:
                faults.warn_once("flightreel failed to deliver its spool.", exc_info=True)
                self._readers.clear()
                time.sleep(1)
            if complete:
                with self._progress:
                    self._answered = asked
                    self._progress.notify_all()
                if self._asked == asked and self._bell.wait(_TICK_SECONDS):
                    self._gather(burst, asked)
                    burst = min(2 * burst, _TICK_SECONDS)
                else:
                    burst = _HURRIED_SECONDS

    def _gather(self, seconds: float, asked: int) -> None:
        """Steps come in bursts, and a long one is cheaper in a few requests. A flush ends the wait."""
        deadline = monotonic() + seconds
        while self._asked == asked and not self._urgent and self._bell.wait(deadline - monotonic()):
            pass

    def _round(self, *, flushing: bool) -> bool:
        """Whether nothing is left waiting."""
        self._urgent = False
        hurried, self._hurried = self._hurried, False
        if not (flushing or hurried or self._transport or self._imports_settled()):
            return True
        own, complete = self.spool, True
        if own.live or (own.folder and own.folder.names(1)):
            complete = self._deliver_own(at_once=flushing or hurried)
        elif not own.live:
            own.on_disk = 0  # also if someone has deleted files
        if flushing or monotonic() >= self._next_orphans:
            if not self._deliver_orphans():
                return False
            self._next_orphans = monotonic() + _ORPHAN_SECONDS
        return complete

    def _imports_settled(self) -> bool:
        """Two threads that import one package can see it half made, so the application's go first."""
        before, self._modules = self._modules, len(sys.modules)
        return before == self._modules

    def _deliver_own(self, *, at_once: bool) -> bool:
        self._load()
        from flightreel.recording.delivery import RUNS_PER_ROUND, Courier
        from flightreel.recording.spans import Reader

        own, now = self.spool, clock.now_ns()
        courier = Courier(self._send_until_taken, own.dropped)
        reported = own.dropped
        live = own.live.copy()
        for name, journal in live.items():
            if journal.withheld:
                continue
            if journal.closed:
                courier.carry_all(self._readers.pop(name, Reader()), journal)
            elif at_once or name in self._readers or now - journal.began_ns >= _ANNOUNCE_AFTER_NS:
                reader = self._readers.get(name) or self._readers.setdefault(name, Reader())
                courier.carry(reader, reader.read(journal))
                courier.carry(reader, reader.announce(2**63 if at_once else now - _ANNOUNCE_AFTER_NS))
                courier.carry(reader, reader.declare_dead() if self._closing else reader.beat(now))
        folder = own.folder
        names = folder.names(RUNS_PER_ROUND + len(live)) if folder else []
        for name in names:
            finished = name not in live and name not in own.live
            if folder and finished and (ended := Journal.left_in(folder, name, own)):
                courier.carry_all(self._readers.pop(name, Reader()), ended)
        courier.send()
        own.dropped += courier.dropped - reported
        own.lost_since_flush |= courier.lost > 0
        return len(names) < RUNS_PER_ROUND + len(live)

    def _deliver_orphans(self) -> bool:
        for folder in folders.orphans(self.spool.area):
            transport = self._load()
            from flightreel.recording.delivery import Courier, deliver_round
            from flightreel.recording.transport import Undelivered

            try:
                if not deliver_round(folder, Courier(transport.send), self.spool):
                    return False
            except Undelivered as problem:
                # The lock is given up, so that a process with a better key or route can try.
                self._warn(str(problem), problem.cause)
                break
        self.spool.share_usage()
        return True

    def _send_until_taken(self, request: ExportTraceServiceRequest) -> int:
        from flightreel.recording.transport import Undelivered

        backoff = _TICK_SECONDS
        while True:
            transport = self._load()
            self._bell.wait(0)
            try:
                return transport.send(request)
            except Undelivered as problem:
                self._warn(str(problem), problem.cause)
                self.spool.share_usage()
                with self._progress:
                    self._failures += 1
                    self._progress.notify_all()
                if problem.retry_after and not self._closing:
                    self._wait_out(problem.retry_after)
                else:
                    self._bell.wait(backoff * clock.jitter())
                backoff = min(backoff * 2, _MAX_BACKOFF_SECONDS)

    def _wait_out(self, seconds: float) -> None:
        """The collector named a time, which a flush does not shorten. Only the exit does."""
        deadline = monotonic() + seconds
        while not self._closing and self._bell.wait(deadline - monotonic()):
            pass

    def _load(self) -> Transport:
        if self._transport is None:
            preload()
            from flightreel.recording.transport import Transport

            self._transport = Transport(self._endpoint, self.api_key)
        self._transport.api_key = self.api_key
        return self._transport

    def _warn(self, problem: str, cause: str = "unavailable") -> None:
        if cause == "key" and self.api_key and self.spool.folder:
            self.spool.folder.note_key_refused()
        faults.warn_once("flightreel keeps its runs in the spool for now. %s", problem, key=cause)
