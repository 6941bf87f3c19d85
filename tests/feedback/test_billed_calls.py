"""What the SDK says of a call is what its provider counted."""

import asyncio
import json

import httpx
import pytest
from langchain_core.caches import InMemoryCache
from langchain_openai import ChatOpenAI
from pydantic import BaseModel

import flightreel
from tests.support.replays import record


class Order(BaseModel):
    dish: str


def model(**options):
    def answer(request):
        choice = {
            "index": 0,
            "finish_reason": "stop",
            "message": {"role": "assistant", "content": "{no json"},
        }
        usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}
        reply = {
            "id": "1",
            "object": "chat.completion",
            "model": "gpt-4o",
            "choices": [choice],
            "usage": usage,
        }
        return httpx.Response(200, content=json.dumps(reply), headers={"content-type": "application/json"})

    transport = httpx.MockTransport(answer)
    clients = {
        "http_client": httpx.Client(transport=transport),
        "http_async_client": httpx.AsyncClient(transport=transport),
    }
    return ChatOpenAI(model="gpt-4o", api_key="none", base_url="http://127.0.0.1/v1", **clients, **options)


def calls_of(work):
    return record(flightreel.graph(work), raises=ValueError).of_kind("model")


@pytest.mark.parametrize("in_a_loop", [False, True])
def test_an_answer_from_langchain_s_cache_has_no_tokens(in_a_loop):
    cached = model(cache=InMemoryCache())

    def work():
        for prompt in "aab":
            reply = asyncio.run(cached.ainvoke(prompt)) if in_a_loop else cached.invoke(prompt)
            assert reply.usage_metadata["input_tokens"] == 10

    assert [call.prompt_tokens for call in calls_of(work)] == [10, 0, 10]


def test_a_reply_that_cannot_be_parsed_was_billed_all_the_same():
    def work():
        model().with_structured_output(Order).invoke("Dumplings")

    [call] = calls_of(work)
    assert (call.status, call.prompt_tokens, call.completion_tokens) == ("failed", 10, 5)
