"""What holds for a model call in every wire format, besides being served as it came."""

import json
import zlib

import orjson
import pytest

from flightreel import values
from flightreel.core import spanformat
from flightreel.integrations.http import exchange, recognition
from flightreel.wire import streams
from flightreel.wire.skeleton import Skeleton
from flightreel_collector.runs.chat import conversation
from tests.support.replays import Person
from tests.wire.differential import Observed
from tests.wire.providers import Script
from tests.wire.ways import MODELS, NO_TLS, PLAIN, asking, chat_model, client, observe

KEY = "sk-proj-" + "A1b2C3d4E5f6G7h8" * 3


def gemini(url, prompt, streams=False):
    import httpx

    path = "streamGenerateContent?alt=sse" if streams else "generateContent"
    with httpx.Client(verify=NO_TLS) as session:
        yield session.post(
            f"{url}/v1beta/models/m:{path}",
            json={"contents": [{"role": "user", "parts": [{"text": prompt}]}]},
        ).text


WAYS = MODELS | {"gemini whole": gemini, "gemini stream": lambda *given: gemini(*given, streams=True)}
PAIRS = [
    ("chat whole", "chat stream"),
    ("responses whole", "responses stream"),
    ("claude vertex whole", "claude vertex stream"),
    ("claude bedrock whole", "claude bedrock stream"),
    ("boto3 converse", "boto3 converse stream"),
    ("ollama whole", "ollama stream"),
    ("gemini whole", "gemini stream"),
]
DIRECT = [name for pair in PAIRS for name in pair]


def calling(providers, name, prompt="Hi"):
    return lambda: observe((WAYS | PLAIN)[name], providers.url, prompt)


@pytest.mark.parametrize("name", DIRECT)
def test_the_chat_view_has_the_prompt_the_reply_and_its_tool_call(providers, name):
    providers.script = Script("On its way.", calls_tool=True)

    [step] = Observed(calling(providers, name)).run.of_kind("model")

    asked, said = conversation(step.state.input, step.state.output)
    assert (asked.role, asked.parts[0].text) == ("user", "Hi")
    assert (said.role, said.parts[-1].text) == ("assistant", "On its way.")
    assert [(call.name, call.arguments["order"]) for call in said.tool_calls] == [("refund", "A-17")]


@pytest.mark.parametrize("name", DIRECT)
def test_a_call_can_be_asked_again_edited_and_answered(providers, name):
    observed = Observed(calling(providers, name))
    [step] = observed.run.of_kind("model")
    answer = {"content": "Typed", "tool_calls": [{"name": "cancel", "args": {"order": "B-2"}}]}

    again = observed.replay(live_models=True)
    edited = observed.replay(start=step.id, input={"messages": [{"role": "user", "content": "Bye"}]})
    answered = observed.replay(start=step.id, output=answer)

    assert again.origins == edited.origins == ["executed"] and len(providers.requests) == 3
    assert "Bye" in json.dumps(providers.requests[-1][1]) and "raised" not in repr(edited.got)
    assert all(word in repr(answered.got) for word in ("Typed", "cancel", "B-2")) and "raised" not in repr(
        answered.got
    )


@pytest.mark.parametrize("pair", PAIRS)
def test_a_streamed_reply_and_a_whole_one_serve_each_other(providers, pair):
    providers.script = Script("Done", calls_tool=True)
    for then, now in (pair, pair[::-1]):
        replay = Observed(calling(providers, then)).replay(calling(providers, now))

        assert replay.origins == ["recorded"] and "raised" not in repr(replay.got)
        assert "Done" in repr(replay.got) and "A-17" in repr(replay.got)


@pytest.mark.parametrize(
    "name",
    [*(streamed for _, streamed in PAIRS), "langchain anthropic stream", "agents stream", "httpx stream"],
)
def test_a_secret_that_arrives_in_pieces_is_masked(providers, name):
    providers.script = Script(f"Use {KEY} for now.", calls_tool=name != "agents stream")
    observed = Observed(calling(providers, name))

    replay = observed.replay()

    kept = "".join(step.model_dump_json() for step in observed.run.steps)
    assert not [piece for piece in ("A1b2", "C3d4", "E5f6", "G7h8") if piece in kept]
    assert (
        replay.origins[0] == "recorded" and "raised" not in repr(replay.got) and len(providers.requests) == 1
    )
    if name != "gemini stream":
        assert len(replay.got) == len(observed.live)


def test_the_pieces_around_a_masked_secret_stay_as_they_were(providers):
    providers.script = Script(f"Use {KEY} for now.")

    def pieces():
        chunks = client("openai", providers.url).chat.completions.create(**asking("Hi"), stream=True)
        return [text for chunk in chunks if chunk.choices and (text := chunk.choices[0].delta.content)]

    assert Observed(pieces).replay().got == ["Use ", values.MASK, " for", " now", "."]


@pytest.mark.parametrize("seller", ["openai", "anthropic", "ollama", "bedrock"])
def test_a_setting_that_only_the_wire_shows_makes_a_call_live(providers, seller):
    observed = Observed(lambda: chat_model(seller, providers.url).invoke("Hi").text)
    providers.script = Script("Longer.")

    def changed():
        return chat_model(seller, providers.url, 8192).invoke("Hi").text

    replay, offline = observed.replay(changed), observed.replay(changed, offline=True)

    [miss] = replay.caveats("miss")
    assert replay.got == "Longer." and "8192" in miss.detail and replay.origins == ["executed"]
    assert replay.of_kind("model")[0].prompt_tokens == 10
    assert "8192" in offline.outcome.error and len(providers.requests) == 2


def test_a_change_on_the_wire_is_held_if_the_provider_may_act(providers):
    def asking_with(limit):
        model = chat_model("anthropic", providers.url, limit)
        return lambda: (
            model.invoke("Hi", tools=[{"type": "code_execution_20250825", "name": "code_execution"}]).text
        )

    observed = Observed(asking_with(9))

    assert observed.replay(asking_with(10)).outcome.status == "paused"
    assert observed.replay(asking_with(10), person=Person(("answer", "Typed"))).got == "Typed"
    assert len(providers.requests) == 1


def test_a_client_without_credentials_still_gets_the_recorded_reply(providers, monkeypatch):
    model = chat_model("bedrock", providers.url)
    observed = Observed(lambda: [model.invoke("Hi").text, "".join(each.text for each in model.stream("Hi"))])
    monkeypatch.setattr(model.client._request_signer, "_credentials", None)

    replay = observed.replay()

    assert replay.got == observed.live and "NoCredentialsError" in replay.caveats("lossy")[0].detail


@pytest.mark.parametrize(
    ("name", "provider"),
    [
        ("chat azure", "azure.ai.openai"),
        ("claude vertex whole", "gcp.vertex_ai"),
        ("claude bedrock stream", "aws.bedrock"),
        ("langchain bedrock stream", "aws.bedrock"),
        ("langchain ollama stream", "ollama"),
        ("gemini stream", "gcp.gemini"),
    ],
)
def test_a_step_names_its_provider_and_has_all_of_its_usage(providers, name, provider):
    [step] = Observed(calling(providers, name)).run.of_kind("model")

    usage = {
        key.removeprefix("gen_ai.usage."): count for key, count in step.attributes.items() if ".usage." in key
    }
    parts = {
        "langchain bedrock stream": {"cache_read.input_tokens": 4, "cache_creation.input_tokens": 3},
        "gemini stream": {"reasoning.output_tokens": 2},
    }
    assert (step.attributes["gen_ai.provider.name"], step.attributes["server.address"]) == (
        provider,
        "127.0.0.1",
    )
    assert usage == {"input_tokens": 10, "output_tokens": 5, **parts.get(name, {})}
    assert (spanformat.FIRST_CHUNK_MS in step.attributes) == name.endswith("stream")


def test_an_applications_own_chat_endpoint_is_no_model_call(providers):
    import urllib3

    def post(text):
        return lambda: (
            urllib3.request("POST", f"{providers.url}/api/chat", json=asking(text) | {"thread": 7}).status
        )

    assert Observed(post("Hi")).replay(post("Bye")).outcome.status == "paused"


def test_a_long_stream_takes_little_more_room_than_its_text():
    words = [f" {zlib.crc32(bytes([at % 256, at // 256])) % 9973:x}" for at in range(500)]
    head = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": "gpt-5"}
    events = [
        head
        | {
            "choices": [{"index": 0, "delta": {"content": word}}],
            "obfuscation": f"{zlib.crc32(word.encode()):x}",
        }
        for word in words
    ]
    text = "".join(f"data: {json.dumps(event)}\n\n" for event in events)

    packed = values.encode(streams.pack(Skeleton(text, "\n\n"), of_model=True))

    assert len(orjson.dumps(packed)) < 2.2 * len("".join(words)) and len(packed["layouts"]) == 2
    served = [json.loads(event[6:]) for event in streams.unpack(packed)]
    assert [each | {"obfuscation": 0} for each in served] == [each | {"obfuscation": 0} for each in events]


@pytest.mark.parametrize("name", [*(whole for whole, _ in PAIRS), "langchain openai invoke"])
def test_a_tool_call_may_be_answered_in_any_providers_words(providers, name):
    observed = Observed(calling(providers, name))
    [step] = observed.run.of_kind("model")

    for call in (
        {"type": "function", "function": {"name": "cancel", "arguments": '{"order": "B-2"}'}},
        {"type": "tool_use", "name": "cancel", "input": {"order": "B-2"}},
        {"type": "tool_call", "name": "cancel", "args": {"order": "B-2"}, "id": "call_1"},
    ):
        got = repr(observed.replay(start=step.id, output={"tool_calls": [call]}).got)
        assert "cancel" in got and "B-2" in got and "raised" not in got
    assert '"name"' in observed.replay(start=step.id, output={"tool_calls": ["cancel"]}).outcome.error


def test_a_secret_that_starts_in_one_event_of_an_unknown_api_is_masked_to_its_end(providers):
    import httpx

    events = [{"piece": f"Use {KEY[:40]}"}, {"piece": f"{KEY[40:]} now"}]
    events += [{"set": {"name": "password", "value": word}} for word in ("hunter-two", "hunter-three")]
    body = "".join(f"data: {json.dumps(event)}\n\n" for event in events)
    reply = httpx.Response(200, headers={"content-type": "text/event-stream"}, text=body)

    with httpx.Client(transport=httpx.MockTransport(lambda _: reply)) as session:
        [step] = Observed(lambda: session.get(providers.url).text).run.of_kind("http")

    assert not [piece for piece in ("A1b2", "G7h8", "hunter") if piece in step.model_dump_json()]


@pytest.mark.parametrize("api", ["ollama_generate", "completions"])
def test_a_call_with_a_bare_prompt_is_read_edited_and_answered_as_a_chat(providers, api):
    providers.script = Script("On its way, and soon there.")
    for then, now in (("whole", "stream"), ("stream", "whole")):
        observed = Observed(calling(providers, f"{api} {then}"))
        [step] = observed.run.of_kind("model")

        other_form = observed.replay(calling(providers, f"{api} {now}"))
        observed.replay(start=step.id, input={"messages": [{"role": "user", "content": "Bye"}]})
        answered = observed.replay(start=step.id, output="Typed")

        said = [message.parts[0].text for message in conversation(step.state.input, step.state.output)]
        assert said == ["Hi", providers.script.text] and providers.requests[-1][1]["prompt"] == "Bye"
        assert other_form.origins == ["recorded"] and providers.script.text in repr(other_form.got)
        assert "Typed" in repr(answered.got)


def test_equal_tool_calls_in_a_row_are_not_joined_as_pieces_of_text_are():
    def events(layout):
        text = "".join(f"data: {json.dumps(layout(piece))}\n\n" for piece in ("é", '"b"', "c"))
        return list(streams.parsed(Skeleton(text, "\n\n").joined_events()))

    def says(text):
        return {"choices": [{"index": 0, "delta": {"content": text}}], "obfuscation": "x"}

    def calls(text):
        return {"parts": [{"functionCall": {"name": "send", "args": {"message": {"text": text}}}}]}

    assert events(says) == [says('é"b"c')] and events(calls) == [calls("é"), calls('"b"'), calls("c")]


def test_gemini_as_0_1_kept_it_is_served(providers, monkeypatch):
    """That was a plain request, with its response in the step's output alone."""
    with monkeypatch.context() as as_then:
        as_then.setattr(recognition, "WIRE_FORMATS", ())
        as_then.setattr(exchange.Exchange, "exit", lambda _: None)
        observed = Observed(calling(providers, "gemini whole"))

    replay = observed.replay()

    assert observed.run.of_kind("http") and replay.origins == ["recorded"] and len(providers.requests) == 1
    assert replay.got == observed.live
