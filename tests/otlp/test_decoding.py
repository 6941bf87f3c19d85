import codecs
import gzip
import json
import zlib

import pytest
from google.protobuf.json_format import MessageToDict
from hypothesis import given, settings
from hypothesis import strategies as st
from opentelemetry.proto.common.v1.common_pb2 import AnyValue

from flightreel.schema.otlp_json import CUT
from flightreel.schema.payloads import attribute_dict
from flightreel_collector.errors import Problem, TooLarge
from flightreel_collector.otlp import from_protobuf
from flightreel_collector.otlp.compression import decompressed, zstd
from flightreel_collector.otlp.decode import JSON, PROTOBUF, decode_request
from flightreel_collector.otlp.limits import MAX_PARTS, Malformed
from tests.otlp.spans import json_request, json_span, request, span, spans_of
from tests.otlp.strategies import attribute_values, json_values
from tests.support.processes import python

TRACE = "ab" * 16
COMPRESSORS = {"gzip": gzip.compress, "deflate": zlib.compress, "zstd": zstd.compress}


def delimited(number, content):
    return bytes([number << 3 | 2]) + from_protobuf._varint(len(content)) + content


def wrapped(*serialised_spans):
    return delimited(1, delimited(2, b"".join(delimited(2, one) for one in serialised_spans)))


def attribute(value):
    [decoded] = spans_of(
        decode_request(
            json_request(json_span(TRACE, "a", f'"attributes": [{{"key": "k", "value": {value}}}]')), JSON
        )
    )
    return attribute_dict(decoded.attributes)["k"]


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ('{"intValue": "9223372036854775807"}', 2**63 - 1),
        ('{"intValue": 9007199254740993}', 2**53 + 1),
        ('{"intValue": "1e3"}', 1000),
        ('{"intValue": "18446744073709551616"}', "18446744073709551616"),
        ('{"intValue": "1e999999999"}', "1e999999999"),
        ('{"doubleValue": "-Infinity"}', float("-inf")),
        ('{"doubleValue": Infinity}', float("inf")),
        ('{"bytesValue": "3q2-7w"}', b"\xde\xad\xbe\xef"),
        ('{"stringValue": "a\\ud800b\\u0000"}', "a\ufffdb\0"),
        ('{"stringValue": null, "newerValue": 1}', None),
        ('{"string_value": "snake"}', "snake"),
    ],
)
def test_json_values_keep_their_meaning(value, expected):
    assert attribute(value) == expected


def test_json_with_a_byte_order_mark_and_crlf_reads_the_same():
    body = json_request(json_span(TRACE, "宫保", '"kind": "SPAN_KIND_CLIENT"'))
    saved = codecs.BOM_UTF8 + json.dumps(json.loads(body), indent=1).replace("\n", "\r\n").encode()
    assert decode_request(saved, "Application/JSON; charset=utf-8") == decode_request(body, JSON)


@settings(max_examples=60)
@given(st.dictionaries(st.text(max_size=5), attribute_values, max_size=4))
def test_json_and_protobuf_give_the_same_request(attributes):
    sent = request([span("step", attributes, events=[("event", attributes)])])
    document = MessageToDict(sent, use_integers_for_enums=True)
    [written], [original] = document["resourceSpans"][0]["scopeSpans"][0]["spans"], spans_of(sent)
    written.update(traceId=original.trace_id.hex().upper(), spanId=original.span_id.hex())
    assert str(decode_request(json.dumps(document).encode(), JSON)) == str(sent)


@pytest.mark.parametrize("depth", [40, 200, 10_000])
def test_a_deep_json_value_is_cut_and_its_neighbours_are_kept(depth):
    deep = '{"kvlistValue": {"values": [{"key": "]}\\"", "value": ' * depth + "{}" + "}]}}" * depth
    extra = (
        f'"attributes": [{{"key": "deep", "value": {deep}}}, {{"key": "after", "value": {{"intValue": 1}}}}]'
    )
    decoded = decode_request(json_request(json_span(TRACE, "deep", extra), json_span(TRACE, "next")), JSON)
    first, second = spans_of(type(decoded).FromString(decoded.SerializeToString()))
    assert CUT in str(first)
    assert (attribute_dict(first.attributes)["after"], second.name) == (1, "next")


def test_a_deep_protobuf_value_is_cut_and_its_neighbours_are_kept():
    value = AnyValue(int_value=1).SerializeToString()
    for _ in range(10_000):
        value = delimited(5, delimited(1, value))
    deep = span("deep").SerializeToString() + delimited(9, delimited(1, b"k") + delimited(2, value))
    neighbour = span("next", {"a": 1})
    first, second = spans_of(decode_request(wrapped(deep, neighbour.SerializeToString()), PROTOBUF))
    assert CUT in str(first)
    assert second == neighbour


def test_protobuf_text_that_is_not_utf8_is_mended():
    neighbour = span("next")
    broken = delimited(5, "a\ud800b".encode(errors="surrogatepass"))
    first, second = spans_of(decode_request(wrapped(broken, neighbour.SerializeToString()), PROTOBUF))
    assert first.name.replace("\ufffd", "") == "ab"
    assert second == neighbour


def test_a_large_request_full_of_tag_bytes_is_not_mistaken_for_a_crowded_one():
    sent = request([span("lines", {"text": '\n"[,' * MAX_PARTS})])
    assert decode_request(sent.SerializeToString(), PROTOBUF) == sent
    assert attribute(json.dumps({"stringValue": '"[,' * 2 * MAX_PARTS})) == '"[,' * 2 * MAX_PARTS


@pytest.mark.parametrize("encoding", COMPRESSORS)
def test_the_size_limit_is_exact_across_frames(encoding):
    body = COMPRESSORS[encoding](b"a" * 600) + COMPRESSORS[encoding](b"b" * 400)
    assert decompressed(body, encoding, 1000) == b"a" * 600 + b"b" * 400
    with pytest.raises(TooLarge):
        decompressed(body, encoding, 999)
    with pytest.raises(Malformed, match="cut short"):
        decompressed(body[:-2], encoding)


BOMBS = """
import resource
from flightreel_collector.errors import TooLarge
from flightreel_collector.otlp.compression import zstd
from flightreel_collector.otlp.decode import JSON, PROTOBUF, decode_request

def bomb(start, filling, mebibytes):
    compressor = zstd.ZstdCompressor(1)
    parts = [compressor.compress(start)]
    parts += [compressor.compress(filling * (2**20 // len(filling))) for _ in range(mebibytes)]
    return b"".join([*parts, compressor.flush()])

def peak():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10

before = peak()
for body, content_type in [
    (bomb(b"", b"\\0", 1024), PROTOBUF),
    (bomb(b"", b"\\x0a\\x00", 60), PROTOBUF),
    (bomb(b'{"resourceSpans": [', b"{},", 60), JSON),
    (bomb(b"", b"[", 60), JSON),
]:
    try:
        decode_request(body, content_type, "zstd")
    except TooLarge:
        print("refused")
print(peak() - before)
"""


def test_bombs_of_bytes_and_of_empty_messages_are_refused_within_a_memory_cap():
    *answers, mebibytes = python("-c", BOMBS, check=True).stdout.split()
    assert answers == ["refused"] * 4
    assert int(mebibytes) < 200


VALID = {
    PROTOBUF: request([span("a", {"k": {"x": [1, "é", 2.5]}}, error=("E", "m"))]).SerializeToString(),
    JSON: json_request(json_span(TRACE, "a", '"attributes": [{"key": "k", "value": {"intValue": "1"}}]')),
}


@settings(max_examples=400)
@given(
    st.sampled_from([PROTOBUF, JSON]),
    st.sampled_from([None, None, None, *COMPRESSORS]),
    st.lists(st.tuples(st.integers(0, 250), st.integers(0, 3), st.binary(max_size=3)), max_size=3),
)
def test_a_damaged_body_is_decoded_or_refused_with_a_reason(content_type, encoding, damages):
    body = COMPRESSORS[encoding](VALID[content_type]) if encoding else VALID[content_type]
    for at, removed, added in damages:
        body = body[:at] + added + body[at + removed :]
    assert_decoded_or_refused(body, content_type, encoding)


FIELDS = "traceId name kind flags startTimeUnixNano status attributes events links droppedLinksCount"
VALUES = "stringValue intValue doubleValue boolValue bytesValue arrayValue kvlistValue"


@settings(max_examples=300)
@given(st.sampled_from(FIELDS.split() + VALUES.split()), json_values)
def test_any_json_in_any_field_is_decoded_or_refused_with_a_reason(field, value):
    fields = {field: value} if field in FIELDS.split() else {"attributes": [{"value": {field: value}}]}
    assert_decoded_or_refused(json_request(json.dumps(fields)), JSON, None)


def assert_decoded_or_refused(body, content_type, encoding):
    try:
        decoded = decode_request(body, content_type, encoding)
    except Problem as problem:
        assert problem.status == 400
        assert "body" in str(problem)
    else:
        type(decoded).FromString(decoded.SerializeToString())
