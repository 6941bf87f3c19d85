"""Cookies, tokens, time-outs, the order of calls, rate limits and AWS."""

import asyncio
import time
import uuid
from concurrent.futures import ThreadPoolExecutor, as_completed

import aiohttp
import anthropic
import boto3
import httpx
import openai
import pytest
import requests
import urllib3
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from google.oauth2 import credentials as google

from flightreel import values
from flightreel.calls import backoff
from flightreel.integrations import sleeps
from tests.calls.web import Web
from tests.wire.differential import Observed
from tests.wire.providers import Script
from tests.wire.ways import AWS, NO_TLS, asking, chat_model, client

SESSION = "made-up-session-0123456789"


def cookie_by_requests(url, then):
    with requests.Session() as session:
        session.get(f"{url}/login")
        session.get(f"{url}/{then}")
        return session.cookies["sid"]


def cookie_by_httpx(url, then):
    with httpx.Client(verify=NO_TLS) as session:
        session.get(f"{url}/login")
        session.get(f"{url}/{then}")
        return session.cookies["sid"]


def cookie_by_aiohttp(url, then):
    async def visit():
        async with aiohttp.ClientSession(cookie_jar=aiohttp.CookieJar(unsafe=True)) as session:
            for path in ("login", then):
                await (await session.get(f"{url}/{path}")).read()
            return next(iter(session.cookie_jar)).value

    return asyncio.run(visit())


@pytest.mark.parametrize("cookie", [cookie_by_requests, cookie_by_httpx, cookie_by_aiohttp])
def test_a_served_cookie_is_there_masked_and_is_never_sent(providers, cookie):
    providers.script = Script(cookie=f"sid={SESSION}; Path=/; HttpOnly")
    observed = Observed(lambda: cookie(providers.url, "old"))

    same, changed = observed.replay(), observed.replay(lambda: cookie(providers.url, "new"))

    assert SESSION not in "".join(step.model_dump_json() for step in observed.run.steps)
    assert same.got == values.MASK and "without the cookies" in changed.caveats("live_read")[0].detail
    assert [(path, headers["Cookie"]) for path, _, headers in providers.requests[2:]] == [("/new", None)]


def test_an_id_that_a_header_echoes_is_todays(providers):
    def transport(request):
        return httpx.Response(200, headers={"X-Echo": request.headers["X-Correlation-Id"]})

    def work():
        mine = str(uuid.uuid1())
        with httpx.Client(transport=httpx.MockTransport(transport)) as session:
            return session.post(providers.url, headers={"X-Correlation-Id": mine}).headers["X-Echo"] == mine

    replay = Observed(work).replay()

    assert replay.got is True and replay.origins == ["recorded"]


@pytest.mark.parametrize("server", ["up", "down", "offline"])
def test_fetching_a_cloud_token_never_stops_a_replay(providers, server):
    def ask(prompt, url=providers.url):
        login = google.Credentials(
            None, refresh_token="made-up", client_id="c", client_secret="s", token_uri=f"{url}/token"
        )
        claude = anthropic.AnthropicVertex(
            base_url=providers.url, region="us-east5", project_id="p", credentials=login
        )
        return claude.messages.create(**asking(prompt), max_tokens=9).content[0].text

    observed = Observed(lambda: ask("Hi"))
    providers.requests.clear()

    assert "ya29" not in "".join(step.model_dump_json() for step in observed.run.steps)
    if server == "up":
        replay = observed.replay(lambda: ask("Bye"))
        [label] = replay.caveats("live_call")
        assert (
            replay.got == observed.live and label.name.endswith("/token") and not replay.caveats("live_read")
        )
        assert providers.requests[-1][2]["Authorization"] == "Bearer ya29.made-up-1234"
    else:
        with Web() as gone:
            pass
        replay = observed.replay(lambda: ask("Hi", gone.url), offline=server == "offline")
        assert replay.got == observed.live and not providers.requests


def test_an_applications_own_refresh_is_a_write(providers):
    def refresh():
        return requests.post(f"{providers.url}/token", {"grant_type": "refresh_token"}).status_code

    assert Observed(lambda: None).replay(refresh).outcome.status == "paused" and not providers.requests


@pytest.mark.parametrize("through", ["httpx", "langchain"])
def test_a_call_that_timed_out_does_so_again_unless_the_limit_is_gone(providers, through):
    def waiting(seconds):
        async def work():
            async with httpx.AsyncClient(verify=NO_TLS) as session:
                slow = f"{providers.url}/after/2"
                call = session.get(slow) if through == "httpx" else model.ainvoke("Hi")
                try:
                    return bool(await asyncio.wait_for(call, seconds))
                except TimeoutError:
                    return "fallback"

        return lambda: asyncio.run(work())

    model = chat_model("openai", f"{providers.url}/after/2")
    observed = Observed(waiting(1))

    assert observed.live == observed.replay().got == "fallback" and len(providers.requests) == 1
    assert observed.replay(waiting(None)).got is True and len(providers.requests) == 2


DELAYS = (1, 2, 0)


def order_of_tasks(url):
    async def work():
        async with httpx.AsyncClient(verify=NO_TLS) as session:
            tasks = [asyncio.create_task(session.get(f"{url}/after/{delay}")) for delay in DELAYS]
            return [(await done).url.path for done in asyncio.as_completed(tasks)]

    return asyncio.run(work())


def order_of_threads(url):
    with ThreadPoolExecutor() as pool:
        jobs = [pool.submit(urllib3.request, "GET", f"{url}/after/{delay}") for delay in DELAYS]
        return [done.result().url for done in as_completed(jobs)]


def order_of_models(url):
    async def ask(delay, model):
        await model.ainvoke(f"Wait {delay}.")
        ended.append(f"/after/{delay}")

    async def work():
        await asyncio.gather(*(ask(delay, chat_model("openai", f"{url}/after/{delay}")) for delay in DELAYS))

    ended = []
    asyncio.run(work())
    return ended


@pytest.mark.parametrize("order", [order_of_tasks, order_of_threads, order_of_models])
def test_calls_under_way_together_end_in_their_recorded_order(providers, order):
    observed = Observed(lambda: order(providers.url))

    assert observed.live == observed.replay().got == ["/after/0", "/after/1", "/after/2"]
    assert len(providers.requests) == 3


@pytest.mark.parametrize("form", ["sync", "async", "own loop"])
def test_the_sleep_after_a_served_rate_limit_is_skipped_and_no_other(providers, monkeypatch, form):
    options = {"base_url": providers.url, "api_key": "none", "max_retries": form != "own loop"}

    def work():
        if form == "async":
            asyncio.run(openai.AsyncOpenAI(**options).chat.completions.create(**asking("Hi")))
        else:
            try:
                openai.OpenAI(**options).chat.completions.create(**asking("Hi"))
            except openai.RateLimitError:
                time.sleep(0.125)
        time.sleep(0.0625)

    def noted(seconds):
        slept.append((seconds, backoff.shortened(seconds)))
        return slept[-1][1]

    providers.script, slept = Script(refusals=[429], retry_after="0.125"), []
    observed = Observed(work)
    monkeypatch.setattr(sleeps, "shortened", noted)
    observed.replay()

    assert [each for each in slept if each[0] in (0.125, 0.0625)] == [(0.125, 0), (0.0625, 0.0625)]


@pytest.fixture
def web():
    with Web() as server:
        yield server


def test_aws_reads_go_live_and_its_writes_are_held(web):
    table = boto3.client("dynamodb", endpoint_url=web.url, **AWS)

    def using(read, written):
        def work():
            table.get_item(TableName="orders", Key={"id": {"S": read}})
            table.put_item(TableName="orders", Item={"id": {"S": written}})

        return work

    observed = Observed(using("a", "a"))

    assert [step.name for step in observed.run.calls] == [
        f"POST {web.host}/{name}Item" for name in ("Get", "Put")
    ]
    assert observed.replay().origins == ["recorded"] * 2 and len(web.seen) == 2
    assert observed.replay(using("b", "a")).origins == ["executed", "recorded"]
    assert observed.replay(using("a", "b")).outcome.status == "paused" and len(web.seen) == 3


def test_an_upload_to_s3_is_matched_by_its_content(web):
    s3 = boto3.client("s3", endpoint_url=web.url, **AWS)
    web.documents["/bucket/note"] = b""
    observed = Observed(lambda: s3.put_object(Bucket="bucket", Key="note", Body=b"one") and None)

    assert observed.replay().origins == ["recorded"]
    assert (
        observed.replay(lambda: s3.put_object(Bucket="bucket", Key="note", Body=b"two")).outcome.status
        == "paused"
    )


def test_what_aws_keeps_secret_is_not_recorded(web):
    secret = {
        "SecretString": '{"db": "plain words"}',
        "Parameter": {"Type": "SecureString", "Value": "other words"},
    }
    web.documents["/"] = secret
    manager = boto3.client("secretsmanager", endpoint_url=web.url, **AWS)
    observed = Observed(lambda: manager.get_secret_value(SecretId="db")["SecretString"])

    assert " words" not in observed.run.calls[0].model_dump_json()
    assert values.MASK in observed.replay().got


def test_an_edited_request_to_aws_is_signed_again(providers):
    messages = [{"role": "user", "content": [{"text": "Hi"}]}]
    observed = Observed(
        lambda: client("boto3", providers.url).converse(modelId="m", messages=messages) and None
    )

    observed.replay(start="m", input={"messages": [{"role": "user", "content": "Bye"}]})

    path, _, headers = providers.requests[-1]
    body = b'{"messages":[{"role":"user","content":[{"text":"Bye"}]}]}'
    covered = {name: headers[name] for name in ("content-type", "x-amz-date")}
    request = AWSRequest("POST", providers.url + path, covered, data=body)
    request.context["timestamp"] = headers["x-amz-date"]
    signer = SigV4Auth(Credentials("AKIAMADEUP", "made-up"), "bedrock", "us-east-1")
    expected = signer.signature(signer.string_to_sign(request, signer.canonical_request(request)), request)
    assert headers["Authorization"].endswith(f"Signature={expected}")


def test_each_attempt_of_urllib3_fails_again_alike():
    with Web() as gone:
        pass

    def work():
        try:
            urllib3.PoolManager(retries=1).request("GET", gone.url)
        except urllib3.exceptions.MaxRetryError as error:
            return type(error.reason).__name__, str(error)

    observed = Observed(work)
    replay = observed.replay()

    assert replay.got == observed.live and replay.origins == ["recorded"] * 2


def stalling_by_httpx(url, lines):
    async def read():
        async with (
            httpx.AsyncClient(verify=NO_TLS) as session,
            asyncio.timeout(1),
            session.stream("GET", url) as reply,
        ):
            async for line in reply.aiter_lines():
                lines.append(line)

    asyncio.run(read())


def stalling_by_aiohttp(url, lines):
    async def read():
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(1)) as session,
            session.get(url) as reply,
        ):
            async for line in reply.content:
                lines.append(line.decode().strip())

    asyncio.run(read())


def stalling_by_requests(url, lines):
    for line in requests.get(url, stream=True, timeout=1).iter_lines(1, decode_unicode=True):
        lines.append(line)


@pytest.mark.parametrize("read", [stalling_by_httpx, stalling_by_aiohttp, stalling_by_requests])
def test_a_stream_that_stalled_times_out_after_the_same_pieces(web, read):
    def work():
        lines = []
        try:
            read(f"{web.url}/slow", lines)
        except OSError as error:
            return lines, type(error), str(error)

    observed = Observed(work)
    replay = observed.replay()

    assert observed.live[0] == ["first"] and replay.got == observed.live and len(web.seen) == 1
    assert replay.run.steps[-1].status == observed.run.steps[-1].status and not replay.outcome.caveats
