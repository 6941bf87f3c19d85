"""Moves runs from a spool folder to the collector. A file goes only once its spans are acknowledged."""

from collections.abc import Callable, Iterator

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from flightreel.core import faults, spanformat
from flightreel.recording.batch import Batch, set_attributes
from flightreel.recording.folders import Folder
from flightreel.recording.spans import Reader
from flightreel.recording.spool import Journal, Spool

RUNS_PER_ROUND = 2000
"""A backlog is delivered in rounds, so that open runs and their heartbeats do not wait for it."""


class Courier:
    """Fills batches from runs, and sends each as it fills."""

    def __init__(self, send: Callable[[ExportTraceServiceRequest], int], dropped: int = 0) -> None:
        """`send` returns how many spans were refused for good."""
        self.lost = 0
        self.delivered = 0
        self.dropped = dropped
        """Steps that were lost, and that the collector has not been told of."""
        self._send = send
        self._batch = Batch()
        self._finished: list[Journal] = []

    def carry(self, reader: Reader, spans: Iterator[None]) -> None:
        reader.batch = self._batch
        while self._advance(reader, spans):
            if self._batch.full:
                self.send()
                reader.batch = self._batch

    def carry_all(self, reader: Reader, journal: Journal) -> None:
        """The rest of a run that nobody writes to any more."""
        self.carry(reader, reader.read(journal))
        self.carry(reader, reader.declare_dead())
        self._finished.append(journal)

    def send(self) -> None:
        batch = self._batch
        if batch.count:
            if self.dropped:
                # The newest span is the least likely to be one that the collector has already.
                last = batch.spans()[-1]
                set_attributes(last, {spanformat.DROPPED: self.dropped})
            refused = self._send(batch.request)
            self._batch, self.dropped = Batch(), refused
            self.delivered += batch.count - refused
            self.lost += refused
        for journal in self._finished:
            journal.remove()
        self._finished.clear()

    def _advance(self, reader: Reader, spans: Iterator[None]) -> bool:
        try:
            next(spans)
        except StopIteration:
            return False
        except Exception as error:
            if isinstance(error, OSError | MemoryError) and not isinstance(error, FileNotFoundError):
                raise  # no fault of the file
            # As after a power cut. What came before the damage is delivered, and other runs are too.
            faults.warn_once("flightreel skipped a damaged part of its spool: %r", error, key="damaged")
            self.dropped += 1
            self.lost += 1
            reader.damaged = True
            return False
        return True


def deliver_round(folder: Folder, courier: Courier, heir: Spool | None = None) -> bool:
    """Deliver some of a dead process's runs. Whether that was all of them.

    A count of dropped steps that no span was left to carry goes to `heir`, or else stays.
    """
    used, courier.dropped = folder.noted()
    names = folder.names(RUNS_PER_ROUND)
    for name in names:
        if journal := Journal.left_in(folder, name):
            used -= journal.on_disk
            courier.carry_all(Reader(), journal)
    courier.send()
    if heir:
        heir.dropped += courier.dropped
        courier.dropped = 0
    done = len(names) < RUNS_PER_ROUND
    folder.note(0 if done else max(used, 0), courier.dropped)
    if done and not courier.dropped:
        folder.remove_if_empty()
    return done
