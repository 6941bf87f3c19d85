from pathlib import Path

import pytest

from flightreel_collector.insights.costs import Call, Pricing
from tests.storage.spans import Trace, put, request_of
from tests.support.processes import python


def test_a_turn_shows_only_what_was_said_in_it_and_a_retried_resume_is_linked(server):
    python(Path(__file__).with_name("chats.py"), "bank", env=server.env, check=True)
    turns = server.get("/threads/bank")["turns"]
    balance = "You have 80 dollars."
    assert [turn["reply"] for turn in turns] == ["", balance, "", balance, "Shall I pay?", "", "Paid."]
    paused, failed, retry = (turn["run"]["id"] for turn in turns[-3:])
    links = [(turn["resumes_run"], turn["retries_run"], turn["retried_by"]) for turn in turns[-2:]]
    assert links == [(paused, None, retry), (paused, failed, None)]
    assert "tried again in" in server.client.get("/thread?id=bank").text


def test_turns_and_their_thread_have_a_cost(server):
    spans, expected = [], []
    for tokens in (1000, 3000):
        trace = Trace()
        root = trace.step("chat", thread="priced")
        call = trace.span("chat", root, attributes={"gen_ai.operation.name": "chat"})
        put(call, {"gen_ai.request.model": "gpt-4o", "gen_ai.usage.input_tokens": tokens})
        spans += [root, call, trace.model_call(root, 0, 1, 5)]
        expected.append(Pricing().cost(Call("gpt-4o", tokens, 0, 0, trace.start_ns)))
    body, protobuf = request_of(*spans).SerializeToString(), {"content-type": "application/x-protobuf"}
    server.client.post("/v1/traces", content=body, headers=protobuf).raise_for_status()
    thread = server.get("/threads/priced")
    assert [turn["cost"] for turn in thread["turns"]] == pytest.approx(expected) and all(expected)
    assert (thread["cost"], thread["unpriced_models"]) == (pytest.approx(sum(expected)), ["small"])
    assert "at least $0.01" in server.client.get("/thread?id=priced").text
