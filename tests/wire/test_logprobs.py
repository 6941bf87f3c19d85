"""The tokens of log probabilities must not spell a secret that the reply's text has lost."""

import json
import re

import httpx
import pytest
from langchain_core.messages import AIMessage
from openai.types.chat.chat_completion import Choice

import flightreel
from flightreel import values
from tests.support import replays
from tests.wire.differential import Observed
from tests.wire.providers import Script
from tests.wire.ways import MODELS, observe

SECRET = ["Zq7", "Xv9", "Kp3", "Wm5"]
TOKENS = ["NEGATIVE", " ⟨", " é", " password", "=", *SECRET, " then", " Zq"]
TEXT = "".join(TOKENS)


def entries(tokens):
    def entry(token):
        return {"token": token, "logprob": -0.5, "bytes": list(token.encode())}

    return [entry(token) | {"top_logprobs": [entry(token), entry("other")]} for token in tokens]


def chat(tokens, streams):
    said = {"delta" if streams else "message": {"role": "assistant", "content": "".join(tokens)}}
    choice = {"index": 0, **said, "logprobs": {"content": entries(tokens)}, "finish_reason": "stop"}
    return {"choices": [choice]}


def completions(tokens, _):
    told = {"tokens": tokens, "top_logprobs": [{token: -0.5} for token in tokens]}
    return {"choices": [{"index": 0, "text": "".join(tokens), "logprobs": told, "finish_reason": "stop"}]}


def responses(tokens, streams):
    if streams:
        return {"type": "response.output_text.delta", "delta": "".join(tokens), "logprobs": entries(tokens)}
    part = {"type": "output_text", "text": "".join(tokens), "logprobs": entries(tokens)}
    return {"status": "completed", "output": [{"type": "message", "content": [part]}]}


def gemini(tokens, _):
    chosen = [
        {"token": token, "tokenId": 7000 + (token in SECRET), "logProbability": -0.5} for token in tokens
    ]
    told = {"chosenCandidates": chosen, "topCandidates": [{"candidates": [each]} for each in chosen]}
    content = {"parts": [{"text": "".join(tokens)}]}
    return {"candidates": [{"content": content, "logprobsResult": told, "finishReason": "STOP"}]}


def ollama(tokens, _):
    return {"message": {"content": "".join(tokens)}, "logprobs": entries(tokens), "done": True}


APIS = {
    "/v1/chat/completions": (chat, {"messages": []}),
    "/v1/completions": (completions, {"prompt": "Hi"}),
    "/v1/responses": (responses, {"input": "Hi"}),
    "/v1/models/m:generateContent": (gemini, {"contents": []}),
    "/api/chat": (ollama, {"messages": []}),
    "/unknown": (chat, {}),
}


def traces_in(kept):
    kept = re.sub(r"\s", "", kept)
    spellings = [*SECRET, *(",".join(map(str, token.encode())) for token in SECRET), ":7001,"]
    return [each for each in spellings if each in kept]


@pytest.mark.parametrize("streams", [False, True])
@pytest.mark.parametrize("path", APIS)
def test_only_the_tokens_of_a_secret_are_masked(providers, path, streams):
    reply, request = APIS[path]
    # The last event starts in the middle of the secret.
    events = [reply(TOKENS[at:end], True) for at, end in ((0, 3), (3, 6), (6, 7), (7, None))]
    body = "".join(f"data: {json.dumps(event, ensure_ascii=False)}\n\n" for event in events)

    def answer(_):
        if streams:
            return httpx.Response(200, headers={"content-type": "text/event-stream"}, text=body)
        return httpx.Response(200, json=reply(TOKENS, False))

    def ask():
        with httpx.Client(transport=httpx.MockTransport(answer)) as session:
            text = session.post(providers.url + path, json={"model": "m", "stream": streams, **request}).text
        return [json.loads(each.removeprefix("data: ")) for each in text.split("\n\n") if each]

    observed = Observed(ask)
    replay = observed.replay()

    assert traces_in(json.dumps(observed.live))
    assert not traces_in("".join(step.model_dump_json() for step in observed.run.steps))
    assert replay.origins == ["recorded"] and len(replay.got) == len(observed.live)
    assert all(json.dumps(token) in json.dumps(replay.got) for token in ("NEGATIVE", " ⟨", " é", " Zq"))


def test_so_are_those_in_a_clients_objects_which_stay_as_they_are():
    choice = Choice(**chat(TOKENS, False)["choices"][0])
    message = AIMessage(TEXT, response_metadata={"logprobs": choice.logprobs.model_dump()})

    for value in (choice, message, choice.logprobs, {"scores": choice.logprobs.content}, entries(TOKENS)):
        run = replays.record(flightreel.graph(name="work")(lambda value=value: value))
        assert not traces_in(run.steps[0].model_dump_json()) and traces_in(repr(value))
    served = values.decode(values.encode(message)).response_metadata["logprobs"]["content"]
    assert [each["token"] for each in served] == [*TOKENS[:5], values.MASK, "", "", "", *TOKENS[9:]]


@pytest.mark.parametrize("form", ["whole", "stream"])
@pytest.mark.parametrize(("prompt", "reply"), [(TEXT, "Fine."), ("Hi", TEXT), ("Hi", "Fine.")])
def test_ollamas_context_is_kept_unless_it_spells_a_secret(providers, form, prompt, reply):
    providers.script = Script(reply)
    observed = Observed(lambda: observe(MODELS[f"ollama_generate {form}"], providers.url, prompt))

    kept = "".join(step.model_dump_json() for step in observed.run.steps)

    harmless = TEXT not in (prompt, reply)
    assert ("9707,31337" in kept.replace(" ", "")) == harmless
    assert observed.replay().got[-1]["context"] == ([9707, 31337, 11] if harmless else [])
