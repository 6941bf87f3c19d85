"""Turns the spans that are new to one run into rows."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import orjson

from flightreel.core.spanformat import Record, Status
from flightreel_collector.conventions.summary import REHEARSED
from flightreel_collector.ingestion.arrivals import Arrival
from flightreel_collector.ingestion.header import Header
from flightreel_collector.ingestion.memory import ENDING_BYTES, RunMemory
from flightreel_collector.ingestion.tally import StepFacts
from flightreel_collector.storage.frames import FRAME_BYTES, Frame, compressed
from flightreel_collector.storage.index import Entry, Index
from flightreel_collector.storage.spans import searchable
from flightreel_collector.storage.words import SEPARATOR, words_of

MAX_STEPS = 200_000
_BYTES_PER_ROW = 170
_OPEN = _RUNNING, _UNFINISHED = Status.RUNNING, Status.UNFINISHED
_WORTH_A_THREAD = 100_000


class Compressor(ThreadPoolExecutor):
    """zstd lets go of the interpreter, so the next spans are read while a large frame is compressed."""

    def __init__(self) -> None:
        super().__init__(2, thread_name_prefix="compress")

    def begin(self, plain: bytes, base: bytes) -> Callable[[], bytes]:
        if len(plain) > _WORTH_A_THREAD:
            return self.submit(compressed, plain, base).result
        return partial(compressed, plain, base)


@dataclass
class Rows:
    """What one request writes."""

    runs: list[tuple[dict[str, Any], dict[str, Any]]] = field(default_factory=list)
    """The columns of each, before and after."""
    steps: list[StepFacts] = field(default_factory=list)
    frames: list[tuple[str, int, int | None, bytes]] = field(default_factory=list)
    large_values: list[tuple[str, str, int, int]] = field(default_factory=list)
    drops: list[dict[str, Any]] = field(default_factory=list)
    aliases: list[tuple[str, str]] = field(default_factory=list)
    usage: list[tuple[Any, ...]] = field(default_factory=list)
    recounted: list[str] = field(default_factory=list)
    """Runs whose stored usage is out of date."""
    troubled: list[tuple[str, int]] = field(default_factory=list)
    named: list[str] = field(default_factory=list)
    """The keys under which scores may be waiting for these runs."""
    superseded: list[dict[str, Any]] = field(default_factory=list)
    """Stored start records whose steps have now ended."""
    flipped: list[dict[str, Any]] = field(default_factory=list)
    """Stored steps whose `duplicate` changes."""
    refusals: Counter[str] = field(default_factory=Counter)


class Appender:
    def __init__(
        self, row: Mapping[Any, Any], memory: RunMemory, rows: Rows, index: Index, compressor: Compressor
    ) -> None:
        self.entries: list[Entry] = []
        self._run_id: str = row["id"]
        self._version: int = row["version"]
        self._had_usage = row["status"] != _RUNNING and bool(row["prompt_tokens"] or row["completion_tokens"])
        self._header = Header(row)
        self._memory = memory
        self._rows = rows
        self._index = index
        self._compressor = compressor
        self._frame = Frame(memory.next_frame)
        self._added: dict[str, StepFacts] = {}
        self._packed: list[tuple[int, int | None, Callable[[], bytes]]] = []

    def append(self, arrivals: Iterable[Arrival], now_ns: int) -> None:
        for arrival in arrivals:
            summary = arrival.summary
            if summary.record is None:  # an ended step, as nearly all are
                self._add_step(arrival)
            elif summary.record is Record.HEARTBEAT:
                self._header.add_heartbeat(arrival)
            elif summary.record is Record.VALUE:
                self._add_value(arrival)
            else:
                self._add_step(arrival)
            if summary.dropped:
                report = {"service": arrival.source.service, "steps": summary.dropped, "time_ns": now_ns}
                self._rows.drops.append(
                    {"run_id": self._run_id, "span_id": arrival.span.span_id.hex(), **report}
                )
        self._close_frame()
        self._mark_duplicates()
        self._rows.steps += self._added.values()
        self._header.columns["seen_ns"] = self._memory.seen_ns = now_ns

    def finish(self) -> dict[str, Any]:
        """Waits for the frames that are being compressed, and returns the run's new columns."""
        for number, base, result in self._packed:
            data = result()
            self._rows.frames.append((self._run_id, number, base, data))
            self._header.columns["stored_bytes"] += len(data)
            self._memory.last_ending = data[-ENDING_BYTES:]
        columns = self._header.finished(self._memory.tally)
        self._note_for_others(columns)
        return columns

    def _note_for_others(self, columns: Mapping[str, Any]) -> None:
        rows, header, status = self._rows, self._header, columns["status"]
        if header.new_keys:
            rows.aliases += [(self._run_id, key) for key in header.new_keys]
        if header.new_keys or not header.had_steps:
            rows.named += self._run_id, *header.keys.values()
        if self._had_usage:
            rows.recounted.append(self._run_id)
        if (usage := self._memory.tally.usage) and status != _RUNNING:
            rows.usage += usage.rows(self._run_id, columns)
        if status == _UNFINISHED or (columns["failed_steps"] and status != _RUNNING):
            rows.troubled.append((self._run_id, self._version))

    def _add_step(self, arrival: Arrival) -> None:
        summary, tally = arrival.summary, self._memory.tally
        is_open = summary.record is not None
        if known := tally.steps.get(arrival.id):
            if is_open or known.end_ns is not None:
                return
            if arrival.id not in self._added:
                self._rows.superseded.append({"run": self._run_id, "step": arrival.id})
        elif len(tally.steps) >= MAX_STEPS and arrival.parent_id is not None:
            self._rows.refusals[f"a run holds at most {MAX_STEPS:,} steps"] += 1
            return
        frame, offset = self._store(arrival, searchable(summary))
        self._frame.strings.append(arrival.id)
        step = self._added[arrival.id] = StepFacts(
            self._run_id,
            arrival.id,
            arrival.parent_id,
            summary.name,
            str(summary.kind),
            str(_stored_status(summary.status, is_open)),
            arrival.start_ns,
            None if is_open else arrival.end_ns,
            frame,
            offset,
            summary.error_type,
            summary.error_message,
            summary.model,
            0 if is_open else summary.prompt_tokens,
            0 if is_open else summary.completion_tokens,
            0 if is_open else summary.cached_tokens,
            summary.response_id,
            False,
            summary.superstep,
            summary.key,
            REHEARSED if summary.rehearsed else summary.origin and str(summary.origin),
            summary.edited,
            summary.held,
            summary.replays_step,
            summary.provider,
            summary.host,
            orjson.dumps(summary.extra_usage).decode() if summary.extra_usage else None,
        )
        tally.add(step)
        self._header.add_step(arrival)

    def _add_value(self, arrival: Arrival) -> None:
        value_hash = arrival.summary.value_hash
        if not value_hash:
            self._rows.refusals["a large value needs its hash"] += 1
        elif value_hash not in self._memory.value_hashes:
            self._memory.value_hashes.add(value_hash)
            self._rows.large_values.append(
                (self._run_id, value_hash, *self._store(arrival, arrival.summary.texts))
            )

    def _store(self, arrival: Arrival, texts: Iterable[str]) -> tuple[int, int]:
        if self._frame.size >= FRAME_BYTES:
            self._close_frame()
        self._frame.strings += self._memory.strings.within(texts)
        self._header.columns["stored_bytes"] += _BYTES_PER_ROW
        return self._frame.number, self._frame.add(arrival.span.SerializeToString(), arrival.source.stored)

    def _close_frame(self) -> None:
        frame, memory, columns = self._frame, self._memory, self._header.columns
        if not frame.size:
            return
        text = SEPARATOR.join(frame.strings)
        plain = frame.plain(text)
        base, prefix = memory.chain.link(frame.number, plain)
        self._packed.append((frame.number, base, self._compressor.begin(plain, prefix)))
        if words := words_of(text):
            self.entries.append(Entry(self._run_id, columns["serial"], frame.number, words))
        columns["stored_bytes"] += 3 * _BYTES_PER_ROW + self._index.bytes_for(words)
        memory.note_indexed(len(frame.strings), len(text))
        memory.next_frame = frame.number + 1
        self._frame = Frame(memory.next_frame)

    def _mark_duplicates(self) -> None:
        tally = self._memory.tally
        for step_id in tally.settle_tokens():
            duplicate = step_id in tally.duplicates
            if step_id in self._added:
                self._added[step_id] = self._added[step_id]._replace(duplicate=duplicate)
            else:
                self._rows.flipped.append({"run": self._run_id, "step": step_id, "duplicate": duplicate})


def _stored_status(status: Status, is_open: bool) -> Status:
    if is_open:
        return Status.RUNNING
    return Status.UNFINISHED if status in _OPEN else status
