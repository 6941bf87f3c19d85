import gzip
import os
import socket
import time
from contextlib import ExitStack

import grpc
import pytest
from google.rpc.status_pb2 import Status
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter as GrpcExporter
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter as HttpExporter
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

from flightreel_collector.otlp.compression import zstd
from flightreel_collector.otlp.decode import JSON, PROTOBUF
from flightreel_collector.otlp.limits import MAX_BODY
from tests.otlp.spans import json_request, json_span, request, span
from tests.support.processes import Server
from tests.support.waiting import free_port, until

EXPORT = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    port = free_port()
    with Server(f"sqlite:///{tmp_path_factory.mktemp('otlp')}/db", "--grpc-port", port) as running:
        running.grpc = f"127.0.0.1:{port}"
        yield running


def post(server, body, content_type=PROTOBUF, path="/v1/traces", **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return server.client.post(path, content=body, headers={"content-type": content_type, **headers})


def names(server, run_id):
    return sorted(step["name"] for step in server.get(f"/runs/{run_id}/steps")["items"])


def exported(exporter):
    provider = TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    tracer = provider.get_tracer("shop")
    with tracer.start_as_current_span("outer") as outer, tracer.start_as_current_span("里面"):
        pass
    provider.shutdown()
    return f"{outer.get_span_context().trace_id:032x}"


@pytest.mark.parametrize("compression", Compression)
def test_the_stock_http_exporter_is_understood(server, compression):
    run_id = exported(HttpExporter(f"{server.url}/v1/traces", compression=compression, timeout=60))
    assert names(server, run_id) == ["outer", "里面"]


@pytest.mark.parametrize("compression", grpc.Compression)
def test_the_stock_grpc_exporter_is_understood(server, compression):
    run_id = exported(GrpcExporter(server.grpc, insecure=True, compression=compression, timeout=60))
    assert names(server, run_id) == ["outer", "里面"]


def test_grpc_reports_malformed_requests_and_partial_success(server):
    with grpc.insecure_channel(server.grpc) as channel:
        export = channel.unary_unary(EXPORT)
        with pytest.raises(grpc.RpcError) as refused:
            export(b"\xff\xff")
        answer = export(request([span("good"), span("bad", trace_id=b"short")]).SerializeToString())
    assert refused.value.code() == grpc.StatusCode.INVALID_ARGUMENT
    assert ExportTraceServiceResponse.FromString(answer).partial_success.rejected_spans == 1


@pytest.mark.parametrize("path", ["/v1/traces", "/v1/traces/", "/api/public/otel/v1/traces"])
def test_chunked_zstd_json_is_stored_on_every_path_without_a_redirect(server, path):
    run_id = os.urandom(16).hex()
    body = zstd.compress(json_request(json_span(run_id.upper(), "only")))
    response = post(server, iter([body[:9], body[9:]]), JSON, path, content_encoding="zstd")
    assert (response.status_code, response.headers["content-type"], response.json()) == (200, JSON, {})
    assert names(server, run_id) == ["only"]


@pytest.mark.parametrize(("body", "content_type"), [(b"", PROTOBUF), (b"{}", JSON)])
def test_an_empty_request_succeeds(server, body, content_type):
    response = post(server, body, content_type)
    assert (response.status_code, response.content) == (200, body)


def test_awkward_spans_never_cost_their_neighbours_or_a_later_read(server):
    run_id = os.urandom(16).hex()
    deep = '{"arrayValue": {"values": [' * 10_000 + "]}}" * 10_000
    values = [
        '{"doubleValue": NaN}',
        '{"stringValue": "\\udc00\\u0000"}',
        deep,
        f'{{"stringValue": "{"[" * 10_000}"}}',
    ]
    body = json_request(
        json_span(run_id, "good"),
        json_span(run_id, "half \ud800 and \0"),
        json_span("not hex", "bad id"),
        json_span("0" * 32, "zero id"),
        *(
            json_span(run_id, "value", f'"attributes": [{{"key": "input.value", "value": {one}}}]')
            for one in values
        ),
    )
    partial = post(server, body, JSON).json()["partialSuccess"]
    assert (partial["rejectedSpans"], "id" in partial["errorMessage"]) == ("2", True)
    steps = server.get(f"/runs/{run_id}/steps")["items"]
    assert len(steps) == 6
    assert all(server.get(f"/runs/{run_id}/steps/{step['id']}")["state"]["node_key"] for step in steps)


def test_a_malformed_request_stores_nothing_and_is_refused_in_its_own_encoding(server):
    good = span("good")
    binary = post(server, request([good]).SerializeToString() + b"\x0a\x7f")
    text = post(server, json_request(json_span(good.trace_id.hex(), "good"), '{"attributes": 5}'), JSON)
    assert (binary.status_code, text.status_code) == (400, 400)
    assert "protobuf" in Status.FromString(binary.content).message
    assert text.json() == {"code": 3, "message": "The body is not OTLP/JSON: attributes must be an array"}
    assert server.client.get(f"/api/v1/runs/{good.trace_id.hex()}").status_code == 404


def test_unknown_encodings_are_named(server):
    answers = [post(server, b"{}", "text/plain"), post(server, b"", content_encoding="br")]
    assert [answer.status_code for answer in answers] == [415, 415]
    assert "'br'" in Status.FromString(answers[1].content).message


def test_the_size_limit_applies_after_decompression(server):
    assert post(server, gzip.compress(bytes(MAX_BODY + 1), 1), content_encoding="gzip").status_code == 413
    large = span("large", {"image": "x" * 9 * 2**20})
    assert post(
        server, gzip.compress(request([large]).SerializeToString(), 1), content_encoding="gzip"
    ).is_success
    assert names(server, large.trace_id.hex()) == ["large"]


def test_a_collector_full_of_waiting_bodies_asks_for_a_retry_and_recovers(server):
    head = "POST /v1/traces HTTP/1.1\r\nHost: 127.0.0.1\r\n"
    head += f"Content-Type: {PROTOBUF}\r\nContent-Length: {MAX_BODY}\r\n\r\n"
    with ExitStack() as senders:
        for _ in range(2):
            sender = senders.enter_context(socket.create_connection(("127.0.0.1", server.port)))
            sender.sendall(head.encode() + bytes(MAX_BODY - 2**20))
        time.sleep(2)  # or the probe may take the room first, and a sender be turned away instead
        busy = until(lambda: (answer := post(server, bytes(4 * 2**20))).status_code == 503 and answer)
        assert busy.headers["retry-after"] == "1"
        assert Status.FromString(busy.content).code == 14
        assert server.client.get("/api/v1/runs").is_success
    until(
        lambda: post(server, request([span("after", {"a": "x" * 4 * 2**20})]).SerializeToString()).is_success
    )
