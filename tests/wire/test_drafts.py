"""A reply with nothing to mask is read when the spool is delivered, and gives the step that it would have."""

import json

import httpx
import pytest

import flightreel
from flightreel import values
from flightreel.core import spanformat
from flightreel.recording import spool
from flightreel.values import masking
from flightreel.wire import drafts, skeleton, streams
from flightreel.wire.apis.base import Api
from tests.support import model_server
from tests.wire import providers as scripted
from tests.wire.differential import FRESH, Observed
from tests.wire.providers import Script
from tests.wire.test_models import DIRECT, KEY, calling
from tests.wire.ways import asking

FRAMEWORKS = ["langchain openai invoke", "langchain anthropic stream", "agents stream"]


@pytest.fixture
def spooled(monkeypatch):
    """All that is written to the spool."""
    written, write = bytearray(), spool.Journal.write
    monkeypatch.setattr(spool.Journal, "write", lambda self, data: (written.extend(data), write(self, data)))
    return written


def stored(work):
    """The model's step, without what differs from one call to the next."""

    def steady(value):
        if isinstance(value, dict):
            return {key: steady(item) for key, item in value.items() if key.lower() not in passing}
        return list(map(steady, value)) if isinstance(value, list) else value

    passing = "date", "waited", "events", "chunks", spanformat.FIRST_CHUNK_MS
    [step] = Observed(work).run.of_kind("model")
    kept = [step.status, step.state.output, step.exit, step.attributes]
    return json.loads(FRESH.sub("", json.dumps(steady(kept))))


def answering(response, **asked):
    def work():
        with httpx.Client(transport=httpx.MockTransport(lambda _: response())) as session:
            return session.post("http://127.0.0.1/v1/chat/completions", json=asking("Hi") | asked).text

    return work


def same_with_and_without(work, monkeypatch, spooled):
    later = stored(work)
    assert drafts.OPENING in spooled
    monkeypatch.setattr(drafts, "of", lambda *_: None)
    assert later == stored(work)


@pytest.mark.parametrize("name", [*DIRECT, "completions stream", *FRAMEWORKS])
def test_the_step_is_the_same_as_if_the_reply_were_read_at_once(providers, monkeypatch, spooled, name):
    monkeypatch.setattr(model_server, "_new_id", lambda prefix: f"{prefix}1")
    providers.script = Script('Refund 80 € "now"\n好的. ' * 9, calls_tool=name != "agents stream")

    same_with_and_without(calling(providers, name), monkeypatch, spooled)


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        ("application/json", '{"choices": [], "usage": {"prompt_tokens": 3}}'),
        ("application/json", '{"choices":[]}'),
        ("application/json", '{ "detail" : "Try later" }\n'),
        ("text/event-stream", 'data: {"status": "queued"}\n\n'),
    ],
)
def test_so_is_that_of_a_reply_that_breaks_its_api(providers, monkeypatch, spooled, kind, body):
    work = answering(
        lambda: httpx.Response(200, headers={"content-type": kind}, text=body), stream="/e" in kind
    )

    same_with_and_without(work, monkeypatch, spooled)


@pytest.mark.parametrize("name", ["chat whole", "chat stream", *FRAMEWORKS])
def test_the_caller_neither_reads_nor_packs_the_reply(providers, monkeypatch, name):
    done = []
    for owner, reader in (Api, "message"), (Api, "counted"), (streams, "pack"):
        real = getattr(owner, reader)
        monkeypatch.setattr(owner, reader, lambda *a, real=real, **k: (done.append(real), real(*a, **k))[1])

    observed = Observed(lambda: (calling(providers, name)(), len(done))[1])

    assert observed.live == 0 and done and observed.run.of_kind("model")[0].prompt_tokens == 10


@pytest.mark.parametrize("name", ["claude vertex stream", "boto3 converse stream", *FRAMEWORKS[:2]])
def test_a_secret_that_only_parsed_arguments_give_away_is_not_in_the_response(
    providers, monkeypatch, spooled, name
):
    call = model_server.tool_call("set", name="password", value="correct-horse-41")
    monkeypatch.setattr(scripted, "tool_call", lambda *_, **__: call)
    providers.script = Script(calls_tool=True)

    observed = Observed(calling(providers, name))

    assert b"horse" not in spooled and values.MASK.encode() in spooled
    assert observed.replay().origins == ["recorded"]


@pytest.mark.parametrize("name", ["chat whole", "chat stream", *FRAMEWORKS])
def test_a_reply_with_a_secret_is_masked_before_it_is_spooled(providers, spooled, name):
    providers.script = Script(f"Use {KEY} for now.")

    Observed(calling(providers, name))

    assert drafts.OPENING not in spooled and b"C3d4" not in spooled and b"for now" in spooled


@pytest.mark.parametrize("name", ["chat whole", "chat stream"])
def test_so_is_one_that_repeats_what_the_run_has_masked(providers, spooled, name):
    providers.script = Script("It was correct-horse-41, you said.")

    Observed(calling(providers, name, "password=correct-horse-41"))

    assert b"horse" not in spooled and b"you said" in spooled


@pytest.mark.parametrize("name", ["chat whole", "chat stream"])
def test_a_reply_that_came_before_its_secret_was_known_stays_as_it_is_in_later_prompts(providers, name):
    providers.script = Script("Prenez « correct-horse-41 ».")

    @flightreel.tool
    def sign_up(password):
        return True

    def work():
        calling(providers, name)()
        sign_up("correct-horse-41")
        calling(providers, name, providers.script.text)()

    first, second = Observed(work).run.of_kind("model")

    assert second.state.input["messages"][0]["content"] == first.state.output["content"]


def test_a_withheld_call_keeps_its_tokens(providers, monkeypatch, spooled):
    monkeypatch.setattr(masking.active, "withheld", frozenset({"work"}))

    [step] = Observed(calling(providers, "chat whole")).run.of_kind("model")

    assert step.prompt_tokens == 10 and b"On its way" not in spooled


def test_a_fault_in_reading_a_reply_costs_the_run_no_step(providers, monkeypatch):
    monkeypatch.delenv("FLIGHTREEL_STRICT")
    monkeypatch.setattr(Api, "message", lambda *_: 1 / 0)
    ask = calling(providers, "chat whole")

    run = Observed(lambda: [ask(), ask()]).run

    assert [step.status for step in run.of_kind("model")] == ["ok", "ok"]


def test_a_stream_that_reports_an_error_fails_its_step(providers):
    body = 'data: {"choices": [{"index": 0, "delta": {"content": "So"}}]}\n\ndata: {"error": {"code": 5}}\n\n'
    kind = {"content-type": "text/event-stream"}

    [step] = Observed(
        answering(lambda: httpx.Response(200, headers=kind, text=body), stream=True)
    ).run.of_kind("model")

    assert step.status == "failed"


@pytest.mark.parametrize(
    "path", ["/chat/completions", "/responses", "/messages", "/api/chat", ":enerateContent"]
)
def test_leaving_out_what_events_begin_with_changes_no_skeleton(monkeypatch, path):
    message = {"role": "assistant", "content": 'Say "content": "a" {b}, \\ 好. ' * 20}
    kind, events = scripted._reply(path, {"model": "m", "stream": True}, message)
    body = b"".join(scripted._framed(kind, event, Script()) for event in events)

    quick = streams.skeleton_of(body, kind).state()
    monkeypatch.setattr(skeleton, "_common_head", lambda *_: "")

    assert quick == streams.skeleton_of(body, kind).state()
