import json

import orjson
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter

from flightreel.core import spanformat
from flightreel.schema.payloads import attribute_dict
from flightreel_collector.conventions import Payload, payload, summarise
from flightreel_collector.runs.chat import conversation
from tests.otlp import corpus
from tests.otlp.spans import any_value, span
from tests.otlp.strategies import attribute_values, json_texts

PAYLOAD = TypeAdapter(Payload)
LANGGRAPH = [
    "langfuse-langgraph",
    "langsmith-langgraph",
    "openinference-langgraph",
    "openllmetry-langgraph",
    "openllmetry-legacy-langgraph",
]


def read(one):
    return summarise(one, {}, "scope"), payload(one, {}, "scope")


@pytest.mark.parametrize("case", LANGGRAPH)
def test_langgraph_nodes_are_told_from_the_graph_and_its_routers(case):
    summaries = [summarise(one, {}, "") for one in corpus.spans(case)]
    kinds = {(one.name, one.kind) for one in summaries if one.kind not in ("model", "tool")}
    assert kinds == {
        ("LangGraph", "graph"),
        ("agent", "node"),
        ("tools", "node"),
        ("tools_condition", "other"),
    }
    assert [one.superstep for one in summaries if one.kind == "node"][:3] == [1, 2, 3]
    assert all(one.thread_id.startswith("order-") for one in summaries if one.kind == "graph")


@pytest.mark.parametrize("case", [case for case in corpus.cases() if "no-content" not in case])
def test_every_model_call_reads_as_a_chat_with_its_tool_calls_answered(case):
    calls = [found for summary, found in map(read, corpus.spans(case)) if summary.kind == "model"]
    assert calls
    for call in calls:
        assert all({"role", "content"} <= message.keys() for message in call.input["messages"])
        *history, reply = conversation(call.input, call.output)
        assert (reply.role, reply.output) == ("assistant", True)
        assert reply.parts or reply.tool_calls
        assert {"user"} <= {message.role for message in history} <= {"system", "user", "assistant"}
        assert all(made.answered and made.name for message in history for made in message.tool_calls)


@pytest.mark.parametrize("case", ["openinference-long-history", "openllmetry-legacy-openai"])
def test_a_long_history_keeps_its_order_and_its_end(case):
    said = [
        message["content"]
        for message in read(corpus.spans(case)[-1])[1].input["messages"]
        if message["role"] == "user"
    ]
    turns = [int(text.split()[1].rstrip(":")) for text in said if text.startswith("Turn ")]
    assert len(turns) > 10
    assert turns == sorted(turns)
    assert "read my whole order back" in said[-1]


@pytest.mark.parametrize("case", corpus.cases())
def test_every_attribute_that_was_sent_is_shown_somewhere(case):
    for one in corpus.spans(case):
        found = read(one)[1]
        moved = attribute_dict(one.attributes).keys() - found.attributes.keys()
        instructions = {"gen_ai.system_instructions"}
        assert len(moved - instructions) <= (found.input is not None) + (found.output is not None)
        assert len(found.events) == len(one.events)


def test_a_plain_span_shows_its_attributes_events_and_links():
    attributes = {
        "db.query.text": "SELECT 1",
        "ratio": float("nan"),
        "raw": b"\xff",
        "doc": '{"a": "\\u5bab"}',
    }
    link = {"trace_id": b"\1" * 16, "span_id": b"\2" * 8}
    summary, found = read(span("query", attributes, events=[("retry", {"n": 2})], links=[link], kind=3))
    assert (summary.kind, summary.status) == ("other", "ok")
    assert "SELECT 1" in summary.texts
    assert found.attributes["doc"] == {"a": "宫"}
    assert (found.attributes["ratio"]["$type"], found.attributes["raw"]["$type"]) == ("float", "bytes")
    assert found.attributes["otel.span.kind"] == "client"
    assert [(event.name, event.attributes) for event in found.events] == [("retry", {"n": 2})]
    assert found.links[0]["span_id"] == "02" * 8


def test_an_outgoing_request_is_an_http_step_and_an_incoming_one_is_not():
    kinds = [read(span("GET", {"http.request.method": "GET"}, kind=kind))[0].kind for kind in (3, 2)]
    assert kinds == ["http", "other"]


@pytest.mark.parametrize(
    ("raised", "status"),
    [
        ("langgraph.errors.GraphInterrupt", "paused"),
        ("langgraph.errors.ParentCommand", "ok"),
        ("asyncio.exceptions.CancelledError", "cancelled"),
        ("app.KeyError", "failed"),
    ],
)
def test_exceptions_that_steer_are_not_failures(raised, status):
    summary, found = read(span("step", error=(raised, "why")))
    assert summary.status == status
    assert (summary.error_type, found.error) == (
        ("KeyError", "KeyError: why") if status == "failed" else (None, None)
    )


def test_an_exception_that_a_span_handled_does_not_fail_it():
    assert read(span("step", events=[("exception", {"exception.type": "Timeout"})]))[0].status == "ok"


def test_anthropic_usage_inside_a_response_counts_cached_tokens_as_prompt():
    usage = {"input_tokens": 10, "cache_read_input_tokens": 90, "output_tokens": 5}
    attributes = {
        "openinference.span.kind": "LLM",
        "output.value": json.dumps({"model": "m", "usage": usage}),
    }
    summary = read(span("Messages", attributes))[0]
    assert (summary.prompt_tokens, summary.cached_tokens, summary.completion_tokens) == (100, 90, 5)


def test_foreign_json_keeps_its_digits_and_cannot_pass_for_a_tag():
    given = '{"id": 18446744073709551615, "item": {"$type": "ref", "$value": "x"}}'
    found = read(span("tool", {"openinference.span.kind": "TOOL", "input.value": given}))[1]
    assert found.input == {
        "id": 2**64 - 1,
        "item": {"$type": "dict", "$value": [["$type", "ref"], ["$value", "x"]]},
    }


@pytest.mark.parametrize("depth", [150, 300, 900, 10_000])
@pytest.mark.parametrize(
    ("marker", "kind", "key"),
    [
        ("openinference.span.kind", "LLM", "input.value"),
        ("traceloop.span.kind", "tool", "traceloop.entity.input"),
        ("gen_ai.operation.name", "invoke_agent", "gen_ai.input.messages"),
        (spanformat.KIND, "graph", spanformat.INPUT),
    ],
)
def test_deep_json_in_an_attribute_can_still_be_read(marker, kind, key, depth):
    found = read(span("deep", {marker: kind, key: "[" * depth + '"needle"' + "]" * depth}))[1]
    assert b"needle" in PAYLOAD.dump_json(found)
    conversation(found.input, found.output)


def test_our_own_payloads_stay_exactly_as_recorded():
    given = {"text": '{"a": 1}', "image": {"$type": "ref", "$value": "ab"}}
    attributes = {
        spanformat.KIND: "node",
        spanformat.INPUT: orjson.dumps(given).decode(),
        spanformat.SUPERSTEP: 0,
        spanformat.ORIGIN: "stubbed",
    }
    summary, found = read(span("plan", attributes))
    assert (summary.kind, summary.superstep, summary.origin) == ("node", 0, "stubbed")
    assert found.input == given


def _samples():
    ours = {
        name: "1" for name in vars(spanformat).values() if isinstance(name, str) and "flightreel." in name
    }
    del ours[spanformat.RECORD]
    found = [span("ours", ours | {spanformat.KIND: kind}) for kind in spanformat.Kind]
    found.append(span("record", ours | {spanformat.RECORD: "start"}))
    return found + list(
        {(case, one.name): one for case in corpus.cases() for one in corpus.spans(case)}.values()
    )


@settings(max_examples=500)
@given(
    st.deferred(lambda: st.sampled_from(_samples())),
    st.lists(st.tuples(st.integers(0, 60), json_texts | attribute_values), min_size=1, max_size=5),
)
def test_any_value_in_any_attribute_gives_a_storable_summary_and_a_readable_payload(sample, changes):
    changed = type(sample).FromString(sample.SerializeToString())
    attributes = [*changed.attributes, *(pair for event in changed.events for pair in event.attributes)]
    for at, value in changes if attributes else ():
        attributes[at % len(attributes)].value.CopyFrom(any_value(value))
    summary, found = read(changed)
    labels = [summary.name, summary.model, summary.thread_id, summary.error_message, summary.input_preview]
    assert b"\0" not in "".join(filter(None, [*labels, *summary.tags])).encode()
    assert "".join([*summary.texts, summary.arguments or "", "."]).encode()
    assert 0 <= summary.prompt_tokens < 2**31
    assert json.loads(PAYLOAD.dump_json(found))
    assert all(message.model_dump_json() for message in conversation(found.input, found.output))


def test_mlflow_values_lose_their_json_quotes():
    attributes = {
        "mlflow.spanType": '"CHAT_MODEL"',
        "mlflow.llm.model": '"gpt-4o-mini"',
        "mlflow.chat.tokenUsage": '{"input_tokens": 12, "output_tokens": 3}',
        "mlflow.spanInputs": '{"messages": [{"role": "user", "content": "Where?"}]}',
    }
    summary, found = read(span("Completions", attributes))
    assert (summary.model, summary.prompt_tokens, summary.completion_tokens) == ("gpt-4o-mini", 12, 3)
    assert found.input == {"messages": [{"role": "user", "content": "Where?"}]}
