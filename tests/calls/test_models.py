"""Models called through LangChain, and directly through the openai and anthropic clients."""

import asyncio
import json
from types import SimpleNamespace

import anthropic
import openai
import pytest
from langchain_anthropic import ChatAnthropic
from langchain_core.caches import InMemoryCache
from langchain_openai import ChatOpenAI
from pydantic import BaseModel

from flightreel import values
from flightreel.core import spanformat
from tests.calls.harness import Person, graph_of, record
from tests.support.model_server import tool_call


class Verdict(BaseModel):
    amount: int


@pytest.fixture(scope="module")
def clients(_model_server):
    gpt = {"base_url": _model_server.url, "api_key": "not-a-real-key", "max_retries": 0}
    claude = gpt | {"base_url": _model_server.origin}
    return SimpleNamespace(
        chat=ChatOpenAI(model="m", **gpt),
        chat_claude=ChatAnthropic(model="m", max_tokens=9, **claude),
        gpt=openai.OpenAI(**gpt),
        claude=anthropic.Anthropic(**claude),
        async_gpt=openai.AsyncOpenAI(**gpt),
        async_claude=anthropic.AsyncAnthropic(**claude),
    )


def asking(text):
    return {"model": "m", "messages": [{"role": "user", "content": text}]}


async def joined(stream, text_of):
    return "".join(
        [text_of(chunk) async for chunk in (await stream if asyncio.iscoroutine(stream) else stream)]
    )


def delta(chunk):
    return (chunk.choices and chunk.choices[0].delta.content) or ""


def final(manager, name):
    with manager as stream:
        return getattr(stream, name)()


WAYS = {
    "langchain": lambda c, text: str(c.chat.invoke(text).text),
    "langchain stream": lambda c, text: "".join(chunk.text for chunk in c.chat.stream(text)),
    "langchain async": lambda c, text: str(asyncio.run(c.chat.ainvoke(text)).text),
    "langchain async stream": lambda c, text: asyncio.run(
        joined(c.chat.astream(text), lambda chunk: chunk.text)
    ),
    "langchain claude": lambda c, text: str(c.chat_claude.invoke(text).text),
    "langchain claude stream": lambda c, text: "".join(chunk.text for chunk in c.chat_claude.stream(text)),
    "chat": lambda c, text: c.gpt.chat.completions.create(**asking(text)).choices[0].message.content,
    "chat stream": lambda c, text: "".join(
        map(delta, c.gpt.chat.completions.create(**asking(text), stream=True))
    ),
    "chat async stream": lambda c, text: asyncio.run(
        joined(c.async_gpt.chat.completions.create(**asking(text), stream=True), delta)
    ),
    "chat helper stream": lambda c, text: (
        final(c.gpt.chat.completions.stream(**asking(text)), "get_final_completion")
        .choices[0]
        .message.content
    ),
    "responses": lambda c, text: c.gpt.responses.create(model="m", input=text).output_text,
    "responses stream": lambda c, text: (
        final(c.gpt.responses.stream(model="m", input=text), "get_final_response").output_text
    ),
    "messages": lambda c, text: c.claude.messages.create(**asking(text), max_tokens=9).content[0].text,
    "messages async": lambda c, text: (
        asyncio.run(c.async_claude.messages.create(**asking(text), max_tokens=9)).content[0].text
    ),
    "messages stream": lambda c, text: final(
        c.claude.messages.stream(**asking(text), max_tokens=9), "get_final_text"
    ),
}


@pytest.fixture(params=WAYS)
def ask(request, clients):
    def call(text):
        return WAYS[request.param](clients, text)

    call.streams = "stream" in request.param
    return call


def test_a_call_is_one_step_with_its_chat_and_tokens_and_is_served_for_free(ask, model):
    run = record(ask, "hello")
    replay = run.replay()

    [step] = run.calls
    assert (step.kind, step.name, step.status) == ("model", "m", "ok")
    assert step.state.input["messages"][0]["content"] == "hello"
    assert "reply number 1" in json.dumps(step.state.output["content"])
    assert (step.prompt_tokens, step.completion_tokens) == (10, 5)
    assert (spanformat.FIRST_CHUNK_MS in step.attributes) == ask.streams
    assert "not-a-real-key" not in step.model_dump_json()
    assert replay.got == run.got == "reply number 1" and len(model.requests) == 1
    assert replay.origins == ["recorded"] and replay.calls[0].prompt_tokens == 0


def test_the_prompt_of_a_chosen_call_can_be_edited_or_its_reply_replaced(ask, model):
    run = record(ask, "hello")

    edited = run.replay("m", input={"messages": [{"role": "user", "content": "goodbye"}]})
    replaced = run.replay("m", output="as I typed it")

    assert edited.got == "reply number 2" and "goodbye" in json.dumps(model.requests[1])
    assert edited.calls[0].edited and edited.calls[0].prompt_tokens == 10
    assert replaced.got == "as I typed it" and replaced.origins == ["stubbed"] and len(model.requests) == 2


def test_a_reply_can_be_edited_at_a_breakpoint_after_it(ask, model):
    person = Person(
        lambda asked: ("continue", json.loads(json.dumps(asked.value).replace("reply n", "edited n")))
    )

    replay = record(ask, "hello").replay(
        live_models=True, breakpoints=[{"node": "m", "when": "after"}], person=person
    )

    assert replay.got == "edited number 2" and replay.calls[0].edited


@pytest.mark.parametrize("plain", ["langchain", "langchain claude", "chat", "responses", "messages"])
def test_streamed_and_unstreamed_calls_serve_each_other(clients, model, plain):
    def whole(text):
        return WAYS[plain](clients, text)

    def streamed(text):
        return WAYS[f"{plain} stream"](clients, text)

    assert record(whole, "hi").replay(code=streamed).got == "reply number 1"
    assert record(streamed, "hi").replay(code=whole).got == "reply number 2"
    assert len(model.requests) == 2


def test_a_served_stream_arrives_in_its_recorded_pieces(clients, model):
    with_usage = {"stream": True, "stream_options": {"include_usage": True}}

    def work(text):
        events = clients.gpt.responses.create(model="m", input=text, stream=True)
        with clients.claude.messages.stream(**asking(text), max_tokens=9) as stream:
            return [
                [chunk.content for chunk in clients.chat.stream(text)],
                list(map(delta, clients.gpt.chat.completions.create(**asking(text), **with_usage))),
                [event.delta for event in events if event.type == "response.output_text.delta"],
                list(stream.text_stream),
            ]

    run = record(work, "hi")
    replay = run.replay()

    assert all(len(list(filter(None, pieces))) > 1 for pieces in run.got)
    assert (replay.got, replay.origins) == (run.got, ["recorded"] * 4)


def test_streamed_tool_calls_are_put_together_and_served(clients, model):
    model.script = lambda _: tool_call("refund", amount=100, order="A-17")

    def work(text):
        chunks = list(clients.chat.stream(text))
        completion = final(clients.gpt.chat.completions.stream(**asking(text)), "get_final_completion")
        response = final(clients.gpt.responses.stream(model="m", input=text), "get_final_response")
        message = final(clients.claude.messages.stream(**asking(text), max_tokens=9), "get_final_message")
        return [
            (chunks[0] + chunks[1:]).tool_calls[0]["args"],
            json.loads(completion.choices[0].message.tool_calls[0].function.arguments),
            json.loads(response.output[0].arguments),
            message.content[0].input,
        ]

    assert record(work, "hi").replay().got == [{"amount": 100, "order": "A-17"}] * 4
    assert len(model.requests) == 4


STRUCTURED = {
    "schema": lambda c: c.chat.with_structured_output(Verdict).invoke("hi"),
    "function": lambda c: c.chat.with_structured_output(Verdict, method="function_calling").invoke("hi"),
    "chat": lambda c: (
        c.gpt.chat.completions.parse(**asking("hi"), response_format=Verdict).choices[0].message.parsed
    ),
    "responses": lambda c: c.gpt.responses.parse(model="m", input="hi", text_format=Verdict).output_parsed,
}


@pytest.mark.parametrize("way", STRUCTURED)
def test_structured_output_is_served_and_can_be_stubbed_with_plain_json(clients, model, way):
    model.script = lambda _: tool_call("Verdict", amount=100) if way == "function" else '{"amount": 100}'
    run = record(lambda _: STRUCTURED[way](clients))

    assert run.replay().got == Verdict(amount=100)
    assert run.replay(stubs={"m": {"amount": 80}}).got == Verdict(amount=80)
    assert len(model.requests) == 1


@pytest.mark.parametrize("way", ["langchain", "langchain stream", "chat", "messages stream"])
def test_a_failure_is_served_and_a_new_retry_goes_live(clients, model, way):
    model.script = lambda _: 429 if len(model.requests) == 1 else "at last"

    def once(text):
        return WAYS[way](clients, text)

    def with_retry(text):
        try:
            return once(text)
        except (openai.RateLimitError, anthropic.RateLimitError) as error:
            return error.status_code, once(text)

    run = record(once, "hi", fails=Exception)

    assert "RateLimitError" in run.replay().outcome.error and len(model.requests) == 1
    assert run.replay(code=with_retry).got == (429, "at last")


def test_a_miss_says_what_differs_and_offers_the_recorded_reply(clients, model):
    run = record(
        lambda place: clients.chat.invoke("Far too many words. " * 9 + f"Deliver to {place}.").content, "home"
    )

    replay = run.replay(input={"given": "the office"})

    [miss] = replay.caveats("miss")
    assert replay.got == "reply number 2"
    assert (
        "messages[0].content" in miss.detail and "to home" in miss.detail and "to the office" in miss.detail
    )
    assert "reply number 1" in miss.advice and f"--stub {run.calls[0].id}=null" in miss.advice
    assert run.replay(input={"given": "the office"}, stubs={run.calls[0].id: None}).got == "reply number 1"


def test_the_order_of_tool_definitions_does_not_matter(clients, model):
    tools = [{"type": "function", "function": {"name": name, "parameters": {}}} for name in "ab"]
    run = record(lambda _: clients.chat.bind_tools(tools).invoke("hi").content)

    assert run.replay(code=lambda _: clients.chat.bind_tools(tools[::-1]).invoke("hi").content).origins == [
        "recorded"
    ]
    assert run.replay(code=lambda _: clients.chat.bind_tools(tools[:1]).invoke("hi").content).origins == [
        "executed"
    ]


def test_live_models_spares_the_calls_before_the_chosen_one(clients, model):
    run = record(lambda _: [clients.chat.invoke("same").content for _ in range(3)])

    assert run.replay("m#2").origins == ["recorded", "executed", "recorded"]
    assert run.replay("m#2", live_models=True).origins == ["recorded", "executed", "executed"]


def test_a_chosen_call_alone_ends_the_replay_with_its_reply(clients, model):
    run = record(lambda _: [clients.chat.invoke(text).content for text in "abc"])

    replay = run.replay("m#2", scope="node")

    assert values.decode(replay.outcome.output).content == "reply number 4" and len(replay.calls) == 2


def test_a_replay_neither_reads_nor_fills_the_model_cache(clients, model):
    cache = InMemoryCache()
    cached = clients.chat.model_copy(update={"cache": cache})
    run = record(lambda text: cached.invoke(text).content, "hi")

    assert run.replay(live_models=True).got == "reply number 2"
    assert run.replay(input={"given": "other"}).got == "reply number 3" and len(cache._cache) == 1


def test_an_abandoned_stream_is_cancelled_and_keeps_what_arrived(clients, model):
    run = record(
        lambda text: next(str(chunk.text) for chunk in clients.chat.stream(text) if chunk.text), "hi"
    )

    assert (run.calls[0].status, run.calls[0].state.output["content"]) == ("cancelled", "repl")
    assert run.replay().got == "repl" and len(model.requests) == 1


def test_a_graph_that_streams_tokens_still_does_and_its_recording_is_served(clients, model):
    graph, tokens = graph_of(lambda text: clients.chat.invoke(text).content), []

    def streaming(state, _config):
        tokens.extend(chunk.content for chunk, _ in graph.stream(state, stream_mode="messages"))

    run = record(SimpleNamespace(invoke=streaming), "hi")

    assert tokens[:3] == ["", "repl", "y nu"] and spanformat.FIRST_CHUNK_MS in run.calls[0].attributes
    assert run.replay(code=graph).got == "reply number 1" and len(model.requests) == 1


def test_embeddings_are_reads(clients, model):
    run = record(lambda text: clients.gpt.embeddings.create(model="e", input=text).data[0].embedding, "a")

    assert run.replay().got == [0.25, 0.5] and len(model.requests) == 1
    assert len(run.replay(input={"given": "b"}).caveats("live_read")) == 1


def test_calls_outside_a_run_are_untouched(ask, model):
    assert ask("hello") == "reply number 1"
