"""Moves runs between a collector and a file."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)

from flightreel.client import ApiError, Client, patiently
from flightreel.runfiles import BadFile
from flightreel.runfiles.entry import Entry
from flightreel.runfiles.reading import parts, spans_in
from flightreel.runfiles.writing import PORTION_BYTES, portions

MAX_SPAN_BYTES = 63 * 2**20
_PATIENCE_SECONDS = 30
_MOST_ENTRIES = 100

Exported = tuple[ExportTraceServiceRequest, Entry]


@dataclass
class Tally:
    runs: int = 0
    spans: int = 0
    annotated: int = 0
    """Runs with a pin, a mark, a note or a replay."""
    rejected: str = ""
    """Why the collector left some spans out, if it did."""


def fetch(client: Client, run_ids: Iterable[str]) -> Iterator[Exported]:
    """Leaves out a run that has been deleted meanwhile."""
    for run_id in run_ids:
        get = partial(client.send, "GET")
        try:
            entry = patiently(partial(get, f"/api/v1/runs/{run_id}/entry"), _PATIENCE_SECONDS)
            spans = patiently(partial(get, f"/api/v1/runs/{run_id}/otlp"), _PATIENCE_SECONDS)
        except ApiError as error:
            if error.status != 404:
                raise
        else:
            yield ExportTraceServiceRequest.FromString(spans), Entry.model_validate_json(entry)


def fetch_with_companions(client: Client, run_ids: Iterable[str]) -> Iterator[Exported]:
    """Also what replays need: the runs that resume these, and the originals of those that are replays."""
    seen: set[str] = set()
    wanted: list[str | None] = []

    def unseen(candidates: Iterable[str | None]) -> Iterator[str]:
        for run_id in candidates:
            if run_id and run_id not in seen:
                seen.add(run_id)
                yield run_id

    for companion, candidates in ((False, run_ids), (True, wanted)):
        for spans, entry in fetch(client, unseen(candidates)):
            entry.companion = companion
            wanted += filter(None, (entry.resumed_by, entry.run.replay_of))
            yield spans, entry


def check(path: Path) -> Tally:
    """Reads the whole file, so that a bad one imports nothing."""
    tally = Tally()
    since_entry: set[bytes] = set()
    for part in parts(path):
        if isinstance(part, Entry):
            tally.runs += 1
            tally.annotated += part.is_annotated
            since_entry.discard(bytes.fromhex(part.run.id))
            continue
        for span in spans_in(part):
            if span.ByteSize() > MAX_SPAN_BYTES:
                raise BadFile(f"{path}: the span {span.name[:80]!r} is over {MAX_SPAN_BYTES >> 20} MiB.")
            tally.spans += 1
            since_entry.add(span.trace_id)
    tally.runs += len(since_entry)
    return tally


def send(client: Client, path: Path, tally: Tally, progress: Callable[[int], Any]) -> None:
    """Safe to repeat. `progress` hears how many spans are stored."""
    spans, entries = bytearray(), list[bytes]()
    run_ids: set[str] = set()
    sent = 0

    def post(route: str, body: bytes, content_type: str) -> bytes:
        attempt = partial(client.send, "POST", route, body, content_type=content_type)
        return patiently(attempt, _PATIENCE_SECONDS)

    def expect(ids: list[str]) -> None:
        try:
            for start in range(0, len(ids), _MOST_ENTRIES):
                body = json.dumps(ids[start : start + _MOST_ENTRIES]).encode()
                post("/api/v1/entries/expected", body, "application/json")
        except ApiError as error:
            if error.status != 403:  # a key that only sends spans can import, but undoes no deletion
                raise

    def deliver() -> None:
        if spans:
            expect(sorted(run_ids))
            answer = post("/v1/traces", bytes(spans), "application/x-protobuf")
            tally.rejected = (
                tally.rejected or ExportTraceServiceResponse.FromString(answer).partial_success.error_message
            )
        if entries:
            post("/api/v1/entries", b"[" + b",".join(entries) + b"]", "application/json")
        spans.clear()
        run_ids.clear()
        entries.clear()
        progress(sent)

    if tally.annotated:  # a key that may only send spans must not leave the import half done
        post("/api/v1/entries", b"[]", "application/json")
    for part in parts(path):
        if isinstance(part, Entry):
            if part.is_annotated:
                entries.append(part.model_dump_json().encode())
            if len(entries) == _MOST_ENTRIES or sum(map(len, entries)) > PORTION_BYTES:
                deliver()
            continue
        for portion in portions(part):
            if len(spans) + portion.ByteSize() > PORTION_BYTES:
                deliver()
            spans += portion.SerializeToString()  # joined requests are one request
            run_ids.update(span.trace_id.hex() for span in spans_in(portion) if len(span.trace_id) == 16)
            sent += sum(1 for _ in spans_in(portion))
    deliver()
