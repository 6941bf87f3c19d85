"""Any event stream, in any chunks, reaches the application as it was sent: live, and served."""

import json
import random
import re
import struct
from zlib import crc32

import httpx
import pytest
from botocore.eventstream import EventStreamBuffer

from tests.calls.harness import record
from tests.support.mutating import ROUNDS

SSE, LINES, AMAZON = "text/event-stream", "application/x-ndjson", "application/vnd.amazon.eventstream"
BITS = [
    *'a é😀\n\r\t"\\/<&{}⟨⟩\u2028\0',
    "⟨0⟩",
    "⟨n⟩",
    "⟨⟩",
    "\\u0041",
    "data: ",
    "\n\n",
    '"text":"',
    "\ud83d",
]
NAMES = [
    "text",
    "content",
    "delta",
    "arguments",
    "index",
    "sequence_number",
    "$type",
    "p",
    "bytes",
    "a b",
    "⟨0⟩",
]


def text(chance):
    return "".join(chance.choices(BITS, k=chance.randrange(4)))


def value(chance, depth=2):
    kind = chance.randrange(6) if depth else 5
    if kind < 2:
        return {name: value(chance, depth - 1) for name in chance.sample(NAMES, chance.randrange(3))}
    if kind == 2:
        return [value(chance, depth - 1) for _ in range(chance.randrange(3))]
    return chance.choice([None, 0, 1, 1.5, 2**70, *[text(chance)] * 8])


def events(chance):
    """JSON texts, in the layout of one of the common servers."""
    options = {"ensure_ascii": chance.random() < 0.5, "separators": chance.choice([(",", ":"), (", ", ": ")])}
    escaped = chance.choice([{}, {}, {ord("/"): "\\/"}, {ord("<"): "\\u003c", ord("&"): "\\u0026"}])
    for number in range(chance.randrange(1, 6)):
        event = chance.choice(
            [
                {"choices": [{"index": 0, "delta": {"content": text(chance)}}]},
                {"type": "response.output_text.delta", "sequence_number": number, "delta": text(chance)},
                {"message": {"content": text(chance)}, "done": False},
                {name: value(chance) for name in chance.sample(NAMES, 2)},
            ]
        )
        yield json.dumps(event, **options).translate(escaped).encode(errors="backslashreplace")


def amazon_message(payload):
    headers = b"\x0b:event-type\x07\x00\x05chunk"
    head = struct.pack(">II", len(headers) + len(payload) + 16, len(headers))
    whole = head + struct.pack(">I", crc32(head)) + headers + payload
    return whole + struct.pack(">I", crc32(whole))


def body_of(chance, kind):
    if kind == AMAZON:
        return b"".join(map(amazon_message, events(chance)))
    end = chance.choice([b"\n", b"\n", b"\r\n"])
    if kind == LINES:
        return end.join(events(chance)) + chance.choice([b"", end, end * 2])
    leads = [b"data: ", b"data:", b"event: a" + end + b"data: ", b": {ping" + end * 2 + b"data: "]
    is_plain = chance.random() < 0.2
    data = [text(chance).encode(errors="replace") for _ in range(4)] if is_plain else events(chance)
    body = b"".join(chance.choice(leads) + each + end * 2 for each in data)
    return chance.choice([b"", b"", b"\xef\xbb\xbf"]) + body + chance.choice([b"", b"data: [DONE]" + end * 2])


def chunks_of(chance, kind):
    body = body_of(chance, kind)
    if chance.random() < 0.2:
        body = body[: chance.randrange(1, len(body))]
    cuts = chance.choice(
        [
            [],
            [found.end() for found in re.finditer(b"\n\n", body)],
            sorted(chance.sample(range(len(body)), min(len(body), 5))),
        ]
    )
    return [body[start:end] for start, end in zip([0, *cuts], [*cuts, len(body)], strict=True) if end > start]


def meaning(kind, chunks):
    """What a client reads. How JSON escapes a character, and Amazon's random padding, are not part of it."""
    if kind == AMAZON:
        (buffer := EventStreamBuffer()).add_data(b"".join(chunks))
        return [(each.headers, json.loads(each.payload) | {"p": ""}) for each in buffer]
    lines = re.split(r"(\r\n|\n|\r)", b"".join(chunks).decode(errors="ignore"))
    return [re.sub(r'"(?:[^"\\]|\\.)*"', unescaped, line) if "{" in line else line for line in lines]


def unescaped(string):
    try:
        return ascii(json.loads(string[0]))
    except ValueError:
        return string[0]


@pytest.mark.parametrize("path", ["/feed", "/v1/chat/completions"])
@pytest.mark.parametrize("kind", [SSE, LINES, AMAZON])
def test_a_stream_is_passed_on_untouched_and_served_with_the_same_meaning(kind, path):
    def answer(request):
        return httpx.Response(200, headers={"content-type": kind}, content=iter(sent[int(request.url.query)]))

    def work(_):
        got.append([])
        with httpx.Client(transport=httpx.MockTransport(answer)) as client:
            for number in range(len(sent)):
                asked = {"model": "m", "messages": [{"role": "user", "content": str(number)}], "stream": True}
                with client.stream("POST", f"http://127.0.0.1:9{path}?{number}", json=asked) as response:
                    got[-1].append(list(response.iter_raw()))

    for round in range(ROUNDS):
        chance, got = random.Random(f"{kind}{path}{round}"), []
        sent = [chunks_of(chance, kind) for _ in range(60)]
        replayed = record(work).replay(offline=True)

        assert replayed.outcome.status == "ok", (replayed.outcome.error, sent[len(got[-1])])
        assert got[0] == sent
        for chunks, served in zip(sent, got[1], strict=True):
            assert meaning(kind, served) == meaning(kind, chunks), (chunks, served)
