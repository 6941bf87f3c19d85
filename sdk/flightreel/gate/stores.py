"""Where the gate's recorded runs come from: a collector, which also keeps the report, or a run file."""

import threading
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, Protocol
from urllib.parse import urlencode

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from flightreel.client import ApiError, Client, patiently
from flightreel.core import spanformat
from flightreel.runfiles import writing
from flightreel.schema import paths
from flightreel.schema.batches import Batch, EndedBatch, RecordedPath
from flightreel.schema.recorded_run import RecordedRun, WholeRecording

_PATIENCE_SECONDS = 30


class Store(Protocol):
    def paths(self, *, joined: bool) -> list[RecordedPath]:
        """With `joined`, a run that resumes another counts as a part of that one."""

    def recording(self, run_id: str, following: Sequence[str] = ()) -> bytes | None:
        """None if the run has been deleted meanwhile. The runs in `following` are wanted soon."""


class CollectorStore:
    def __init__(self, client: Client, filters: dict[str, Any]) -> None:
        self._client, self._filters = client, filters
        self._read: dict[str, bytes] = {}
        self._reading = threading.Lock()
        self._unsent = bytearray()
        self._lock = threading.Lock()
        self.failure: ApiError | None = None
        """Why the report cannot be kept, as with a key that may only read."""

    def paths(self, *, joined: bool) -> list[RecordedPath]:
        answer = self._client.request("GET", "/paths", joined=joined, **self._filters)
        return [RecordedPath.model_validate(item) for item in answer["items"]]

    def recording(self, run_id: str, following: Sequence[str] = ()) -> bytes | None:
        with self._reading:
            if run_id not in self._read:
                wanted = [each for each in dict.fromkeys((run_id, *following)) if each not in self._read]
                ask = partial(
                    self._client.send, "GET", f"/api/v1/recordings?{urlencode({'run': wanted}, doseq=True)}"
                )
                self._read.update(zip(wanted, patiently(ask, _PATIENCE_SECONDS).splitlines(), strict=False))
            found = self._read[run_id] if run_id in following else self._read.pop(run_id)
        return None if found == b"null" else found

    def keep_spans(self, request: bytes, *, last: bool = False) -> None:
        with self._lock:
            self._unsent += request  # joined requests are one request
            if not self._unsent or (len(self._unsent) < writing.PORTION_BYTES // 2 and not last):
                return
            joined, self._unsent = ExportTraceServiceRequest.FromString(bytes(self._unsent)), bytearray()
        for portion in writing.portions(joined):
            self._post("/v1/traces", portion.SerializeToString(), "application/x-protobuf")

    def keep(self, batch: EndedBatch) -> Batch | None:
        self.keep_spans(b"", last=True)
        answer = self._post("/api/v1/batches/ended", batch.model_dump_json(exclude_defaults=True).encode())
        return Batch.model_validate_json(answer) if answer else None

    def _post(self, path: str, body: bytes, content_type: str = "application/json") -> bytes | None:
        try:
            return None if self.failure else self._client.send("POST", path, body, content_type=content_type)
        except ApiError as error:
            self.failure = error
            return None


class FileStore:
    def __init__(self, recordings: Iterable[RecordedRun]) -> None:
        newest_first = sorted(recordings, key=lambda each: each.run.started_at, reverse=True)
        self._recordings = {each.run.id: each for each in newest_first}

    def paths(self, *, joined: bool) -> list[RecordedPath]:
        every = self._recordings.values()
        parts = {later.run.id for each in every for later in each.continuations} if joined else set()
        return paths.grouped(_taken(each, joined) for each in every if each.run.id not in parts)

    def recording(self, run_id: str, following: Sequence[str] = ()) -> bytes | None:
        return WholeRecording.of(self._recordings[run_id]).model_dump_json().encode()


def _taken(recording: RecordedRun, joined: bool) -> tuple[str, paths.Identity, list[paths.Visit]]:
    run, steps = recording.run, recording.with_continuations() if joined else recording.steps
    module = recording.detail(recording.root).attributes.get(spanformat.GRAPH_MODULE, "")
    visits: list[paths.Visit] = [
        (step.kind, step.name, step.status) for step in steps if step.kind in paths.KINDS
    ]
    return run.id, (run.name, module, run.service), visits
