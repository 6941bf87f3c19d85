"""Runs in the span format, made by hand so that a test controls every name, time and value."""

import base64
import json
import random
import secrets
import struct
import time
import zlib

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from flightreel.core import spanformat
from flightreel.schema.runs import END, START

MS = 1_000_000
SPANS_PER_REQUEST = 2000


def unique(word="graph"):
    return f"{word}{secrets.token_hex(4)}"


class Trace:
    def __init__(self, name=None, *, start_ns=None, code="a1b2c3d", service="shop"):
        self.id = secrets.token_hex(16)
        self.name = name or unique()
        self.start_ns = start_ns or time.time_ns() - 60_000 * MS
        self.resource = {"service.name": service, spanformat.CODE_VERSION: code, spanformat.FORMAT: 1}
        self.ids = {}
        """By name, the ids of its steps in order."""
        self._unsent = []

    def step(self, kind, name, parent=None, *, at=0, ms=1, input=None, output=None, error=None, **more):
        """`error` is (type, message, traceback). With `ms=None` the step is still open."""
        step_id = more.get("id") or secrets.token_hex(8)
        self.ids.setdefault(name, []).append(step_id)
        span = Span(trace_id=bytes.fromhex(self.id), name=name, parent_span_id=bytes.fromhex(parent or ""))
        span.span_id = secrets.token_bytes(8) if ms is None else bytes.fromhex(step_id)
        span.start_time_unix_nano = self.start_ns + int(at * MS)
        span.end_time_unix_nano = span.start_time_unix_nano + int((ms or 0) * MS)
        attributes = {
            spanformat.KIND: kind,
            spanformat.INPUT: json.dumps(input),
            **more.get("attributes", {}),
        }
        if ms is None:
            attributes |= {spanformat.RECORD: "start", spanformat.STEP_ID: step_id}
        else:
            attributes[spanformat.STATUS] = more.get("status", "failed" if error else "ok")
            attributes[spanformat.OUTPUT] = json.dumps(output)
        _set(span.attributes, attributes)
        if error:
            span.status.code = Status.STATUS_CODE_ERROR
            names = ("exception.type", "exception.message", "exception.stacktrace")
            _set(span.events.add(name="exception").attributes, dict(zip(names, error, strict=False)))
        self._unsent.append(span)
        return step_id

    def graph(self, edges=(), *, thread=None, attributes=None, **fields):
        names = dict.fromkeys(name for edge in edges for name in edge if name not in (START, END))
        sources = [source for source, _ in edges]
        shape = {
            "nodes": [{"name": name} for name in names],
            "edges": [{"source": a, "target": b, "conditional": sources.count(a) > 1} for a, b in edges],
        }
        own = {spanformat.GRAPH: json.dumps(shape), spanformat.GRAPH_MODULE: "shop.agent"}
        own |= {spanformat.INTEGRATION: "langgraph"} | ({spanformat.THREAD: thread} if thread else {})
        return self.step("graph", self.name, attributes=own | (attributes or {}), **fields)

    def node(self, name, parent, superstep, **fields):
        attributes = {
            spanformat.SUPERSTEP: superstep,
            spanformat.ENTRY: json.dumps({spanformat.ENTRY_INPUT_IS_STATE: True}),
        }
        return self.step("node", name, parent, attributes=attributes, **fields)

    def model(self, parent, model="gpt-4o", **fields):
        usage = {spanformat.MODEL: model, spanformat.PROMPT_TOKENS: 1000, spanformat.COMPLETION_TOKENS: 100}
        return self.step("model", model, parent, attributes=usage, **fields)

    def send(self, server):
        while self._unsent:
            request = ExportTraceServiceRequest()
            resource = request.resource_spans.add()
            _set(resource.resource.attributes, self.resource)
            scope = resource.scope_spans.add()
            scope.scope.name = spanformat.SCOPE
            scope.spans.extend(self._unsent[:SPANS_PER_REQUEST])
            del self._unsent[:SPANS_PER_REQUEST]
            headers = {"Content-Type": "application/x-protobuf"}
            server.client.post(
                "/v1/traces", content=request.SerializeToString(), headers=headers
            ).raise_for_status()
        return self

    def url(self, server, name=None, visit=1):
        return f"{server.url}/runs/{self.id}" + (f"/steps/{self.ids[name][visit - 1]}" if name else "")


def _set(attributes, values):
    fields = {bool: "bool_value", int: "int_value", str: "string_value"}
    for key, value in values.items():
        setattr(attributes.add(key=key).value, fields[type(value)], value)


EDGES = [
    (START, "plan"),
    ("plan", "tools"),
    ("tools", "plan"),
    ("plan", "answer"),
    ("plan", "escalate"),
    ("answer", END),
    ("escalate", END),
]
TRACEBACK = """Traceback (most recent call last):
  File "/srv/venv/lib/python3.11/site-packages/langgraph/pregel/_retry.py", line 42, in run_with_retry
    return task.proc.invoke(task.input, config)
           ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
  File "/srv/venv/lib/python3.11/site-packages/langchain_core/tools/base.py", line 888, in run
    response = context.run(self._run, *tool_args)
  File "/srv/shop/tools.py", line 41, in lookup
    return ORDERS[arguments["order_id"]]
KeyError: 'order_id'
"""


def support_run(name=None, *, said="Refund my order", fails=False, thread=None, model="gpt-4o", **options):
    """Plans and uses a tool twice, then answers; or fails in the second tool. `tools` moves the address."""
    trace = Trace(name, **options)
    error = ("KeyError", "'order_id'", TRACEBACK) if fails else None
    asked = {"role": "user", "content": said}
    call = {
        "id": "c1",
        "type": "function",
        "function": {"name": "lookup", "arguments": '{"order": "A-1042"}'},
    }
    calling = {"role": "assistant", "content": None, "tool_calls": [call]}
    found = {"role": "tool", "tool_call_id": "c1", "content": "paid 80"}
    reply = {"role": "assistant", "content": "Your refund is on its way."}
    state = {"messages": [asked], "address": "1 Office Park"}
    moved = state | {"address": "1 Home Street"}
    final = None if fails else moved | {"messages": [asked, reply]}
    root = trace.graph(EDGES, thread=thread, ms=300 if fails else 400, input=state, output=final, error=error)

    plan = trace.node("plan", root, 1, at=1, ms=98, input=state, output={})
    trace.model(plan, model, at=2, ms=95, input={"messages": [asked]}, output=calling)
    tools = trace.node("tools", root, 2, at=100, ms=49, input=state, output={"address": "1 Home Street"})
    trace.step("tool", "lookup", tools, at=101, ms=45, input={"order": "A-1042"}, output="paid 80")
    plan = trace.node("plan", root, 3, at=150, ms=99, input=moved, output={})
    trace.model(plan, model, at=151, ms=95, input={"messages": [asked, calling, found]}, output=reply)
    if fails:
        tools = trace.node("tools", root, 4, at=250, ms=49, input=moved, error=error)
        trace.step("tool", "lookup", tools, at=251, ms=45, input={"id": 7}, error=error)
    else:
        trace.node("answer", root, 4, at=250, ms=140, input=moved, output={"messages": [reply]})
    return trace


def wide_run(spans):
    """Nodes of ten steps each. The last tool fails, and its input holds the word `needle`."""
    trace = Trace()
    root = trace.graph([(START, "work"), ("work", "work"), ("work", END)], ms=spans)
    for index in range(1, spans):
        last = index == spans - 1
        if index % 10 == 1:
            node = trace.node(
                "work", root, index, at=index, ms=9.5, input={"n": index}, output={"n": index + 10}
            )
        else:
            error = ("Timeout", "no answer") if last else None
            trace.step(
                "tool", f"tool {index}", node, at=index, input=["needle" if last else index], error=error
            )
    return trace


def deep_run(levels):
    trace = Trace()
    parent = trace.graph(ms=2 * levels)
    for level in range(2, levels + 1):
        parent = trace.step("node", f"level {level}", parent, at=level, ms=2 * (levels - level) + 1)
    return trace


def image_run(side):
    """A chat with a PNG of noise, `side` pixels square, at 3 bytes a pixel."""
    noise = random.Random(0)
    rows = b"".join(b"\0" + noise.randbytes(3 * side) for _ in range(side))
    chunks = {
        b"IHDR": struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0),
        b"IDAT": zlib.compress(rows, 0),
        b"IEND": b"",
    }
    png = b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))
        for name, data in chunks.items()
    )
    picture = {
        "type": "image_url",
        "image_url": {"url": "data:image/png;base64," + base64.b64encode(png).decode()},
    }
    state = {"messages": [{"role": "user", "content": [{"type": "text", "text": "What is this?"}, picture]}]}
    trace = Trace()
    root = trace.graph([(START, "look"), ("look", END)], ms=10, input=state, output=state)
    node = trace.node("look", root, 1, at=1, ms=8, input=state, output={})
    trace.model(node, at=2, ms=5, input=state, output={"role": "assistant", "content": "Noise."})
    return trace
