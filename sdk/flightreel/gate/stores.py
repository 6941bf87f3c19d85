"""Where the gate's recorded runs come from: a collector, which also keeps the report, or a run file."""

import json
import threading
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, Protocol

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from flightreel.client import ApiError, Client, patiently
from flightreel.core import spanformat
from flightreel.runfiles import writing
from flightreel.schema import paths
from flightreel.schema.batches import Batch, EndedBatch, RecordedPath
from flightreel.schema.recorded_run import RecordedRun, WholeRecording

_PATIENCE_SECONDS = 30


class Store(Protocol):
    def paths(self) -> list[RecordedPath]: ...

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

    def paths(self) -> list[RecordedPath]:
        answer = self._client.request("GET", "/paths", **self._filters)
        return [RecordedPath.model_validate(item) for item in answer["items"]]

    def recording(self, run_id: str, following: Sequence[str] = ()) -> bytes | None:
        with self._reading:
            if run_id not in self._read:
                wanted = [each for each in dict.fromkeys((run_id, *following)) if each not in self._read]
                ask = partial(self._client.send, "POST", "/api/v1/recordings", json.dumps(wanted).encode())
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
        self._recordings: dict[str, bytes] = {}
        runs = []
        for each in recordings:
            run = each.run
            self._recordings[run.id] = WholeRecording.of(each).model_dump_json().encode()
            module = each.detail(each.root).attributes.get(spanformat.GRAPH_MODULE, "")
            visits = [(step.kind, step.name, step.status) for step in each.steps if step.kind in paths.KINDS]
            runs.append((run.started_at, run.id, (run.name, module, run.service), visits))
        self._paths = paths.grouped(run[1:] for run in sorted(runs, key=lambda run: run[0], reverse=True))

    def paths(self) -> list[RecordedPath]:
        return self._paths

    def recording(self, run_id: str, following: Sequence[str] = ()) -> bytes | None:
        return self._recordings[run_id]
