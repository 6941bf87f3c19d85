"""Writes a run file, one run at a time."""

import gzip
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Protocol

import orjson
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from flightreel.runfiles import MARK, VERSION, BadFile
from flightreel.runfiles.entry import Entry
from flightreel.schema import otlp_json

PORTION_BYTES = 2**21


class Output(Protocol):
    def write(self, data: bytes, /) -> int: ...


def write(output: Output, runs: Iterable[tuple[ExportTraceServiceRequest, Entry]]) -> int:
    """Returns how many runs there were."""
    output.write(orjson.dumps({MARK: "runs", "version": VERSION}) + b"\n")
    count = 0
    for spans, entry in runs:
        for portion in portions(spans):
            output.write(orjson.dumps(otlp_json.to_document(portion)) + b"\n")
        output.write(entry.model_dump_json(exclude_defaults=True).encode() + b"\n")
        count += 1
    output.write(orjson.dumps({"runs": count}) + b"\n")
    return count


@contextmanager
def replacing(path: Path) -> Iterator[Output]:
    """The file takes its name only once it is whole."""
    is_special = path.exists() and not path.is_file()
    partial = path if is_special else path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with (
            partial.open("wb") as file,
            gzip.GzipFile("", "wb", 3, file) if path.suffix == ".gz" else nullcontext(file) as output,
        ):
            yield output
        if not is_special:
            partial.replace(path)
    except OSError as error:
        raise BadFile(f"Cannot write {path}: {error.strerror}.") from None
    finally:
        if not is_special and partial.exists():
            partial.unlink()


def portions(request: ExportTraceServiceRequest) -> Iterator[ExportTraceServiceRequest]:
    """The same spans, in requests that a collector and a proxy before it take."""
    if request.ByteSize() <= PORTION_BYTES:
        yield request
        return
    for group in request.resource_spans:
        for scope in group.scope_spans:
            pending = list(reversed(scope.spans))
            while pending:
                portion = ExportTraceServiceRequest()
                copy = portion.resource_spans.add(resource=group.resource, schema_url=group.schema_url)
                spans = copy.scope_spans.add(scope=scope.scope, schema_url=scope.schema_url).spans
                size = 0
                while pending and (not spans or size + pending[-1].ByteSize() <= PORTION_BYTES):
                    size += pending[-1].ByteSize()
                    spans.append(pending.pop())
                yield portion
