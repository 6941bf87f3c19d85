import asyncio
import json
import ssl
import urllib.error
import urllib.request

import aiohttp
import httpx
import httpx2
import pytest
import requests

from flightreel.wire.response import MAX_BODY
from tests.calls.harness import Person, record
from tests.support.waiting import free_port

NO_TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # loading the real roots is slow


def by_httpx(library):
    def fetch(method, url, body, headers):
        with library.Client(verify=NO_TLS, follow_redirects=True) as client:
            response = client.request(method, url, content=body, headers=headers)
            return response.status_code, response.text

    return fetch


def by_async_httpx(library):
    async def fetch(method, url, body, headers):
        async with library.AsyncClient(verify=NO_TLS, follow_redirects=True) as client:
            response = await client.request(method, url, content=body, headers=headers)
            return response.status_code, response.text

    return lambda *arguments: asyncio.run(fetch(*arguments))


def by_requests(method, url, body, headers):
    response = requests.request(method, url, data=body, headers=headers)
    return response.status_code, response.text


def by_urllib(method, url, body, headers):
    try:
        with urllib.request.urlopen(urllib.request.Request(url, body, headers, method=method)) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()


def by_aiohttp(method, url, body, headers):
    async def fetch():
        async with (
            aiohttp.ClientSession() as session,
            session.request(method, url, data=body, headers=headers) as got,
        ):
            return got.status, await got.text()

    return asyncio.run(fetch())


CLIENTS = {
    "httpx": by_httpx(httpx),
    "httpx2": by_httpx(httpx2),
    "async httpx": by_async_httpx(httpx),
    "async httpx2": by_async_httpx(httpx2),
    "requests": by_requests,
    "urllib": by_urllib,
    "aiohttp": by_aiohttp,
}


@pytest.fixture(params=CLIENTS)
def fetch(request):
    def send(url, data=None, **headers):
        body = None if data is None else json.dumps(data).encode()
        headers = {"Content-Type": "application/json", **headers}
        return CLIENTS[request.param]("POST" if body else "GET", url, body, headers)

    send.library = request.param
    return send


def test_an_unchanged_replay_is_served_every_response_exactly_and_in_order(fetch, web):
    paths = ["/same", "/same", "/moved", "/broken"] + ([] if fetch.library == "urllib" else ["/packed"])
    run = record(
        lambda _: [fetch(web.url + path) for path in paths] + [fetch(web.url + "/pay", {"sum": 2**70})]
    )
    asked = len(web.seen)

    replay = run.replay()

    assert replay.got == run.got and run.got[0] != run.got[1]
    assert len(web.seen) == asked and set(replay.origins) == {"recorded"}
    assert not replay.outcome.caveats
    assert run.step(f"GET {web.host}/broken").status == "failed"
    paid = run.step(f"POST {web.host}/pay")
    assert paid.attributes["http.response.status_code"] == 200
    assert paid.state.output["json"]["count"] == asked


def test_no_credential_is_recorded(fetch, web):
    web.documents["/login"] = {"access_token": "granted-by-server", "user": "kept"}
    url = f"{web.url}/login?api_key=from-the-query&sig=0123456789abcdef0123456789&page=2"
    run = record(lambda _: fetch(url, {"password": "from-the-body"}, Authorization="Bearer from-a-header")[0])

    text = run.calls[0].model_dump_json()
    for secret in (
        "granted-by",
        "from-the-query",
        "0123456789abcdef",
        "from-the-body",
        "from-a-header",
        "cookie-jar",
    ):
        assert secret not in text
    assert run.calls[0].state.input["query"]["page"] == "2" and "kept" in text
    assert "from-the-query" in web.seen[0][1] and "from-the-body" in web.seen[0][2]


def test_a_changed_get_is_live_and_a_changed_post_is_held(fetch, web):
    run = record(lambda n: [fetch(f"{web.url}/price?n={n}"), fetch(web.url + "/pay", {"sum": n})], 1)
    web.seen.clear()

    replay = run.replay(input={"given": 2})

    assert web.seen == [("GET", "/price?n=2", "")]
    assert replay.outcome.status == "paused"
    assert "json.sum was 1, now 2" in replay.outcome.error
    assert f"--allow 'POST {web.host}/pay'" in replay.outcome.advice


def test_an_edited_post_is_sent_once_with_its_real_secrets(fetch, web):
    run = record(lambda n: fetch(web.url + "/pay?api_key=real-key", {"sum": n, "password": "real"}), 1)
    web.seen.clear()
    person = Person(lambda asked: ("continue", asked.value | {"json": asked.value["json"] | {"sum": 12345}}))

    replay = run.replay(input={"given": 2}, person=person)

    assert web.seen == [("POST", "/pay?api_key=real-key", '{"sum":12345,"password":"real"}')]
    assert replay.got[0] == 200
    assert (
        replay.calls[0].held
        and replay.calls[0].edited
        and replay.calls[0].state.input["json"]["sum"] == 12345
    )


def test_a_plain_stub_becomes_the_body(fetch, web):
    run = record(lambda n: fetch(web.url + "/pay", {"sum": n}), 1)

    replay = run.replay(input={"given": 2}, stubs={"POST 127.0.0.1/pay": {"status": "paid"}})

    assert replay.got == (200, '{"status":"paid"}') and replay.origins == ["stubbed"] and len(web.seen) == 1


def test_a_request_can_be_replayed_alone(fetch, web):
    run = record(lambda _: [fetch(web.url + "/one"), fetch(web.url + "/two"), fetch(web.url + "/three")])
    web.seen.clear()

    replay = run.replay(run.calls[1], scope="node")

    assert replay.state["json"]["count"] == 1 and web.seen == [("GET", "/two", "")]


def test_a_failed_connection_fails_again_in_the_same_way(fetch):
    url = f"http://127.0.0.1:{free_port()}/"

    def work(_):
        try:
            fetch(url, Authorization="Bearer from-a-header")
        except Exception as error:
            return type(error).__name__, str(error)

    run = record(work)
    replay = run.replay()

    assert replay.got == run.got and replay.origins == ["recorded"]
    assert "from-a-header" not in run.calls[0].model_dump_json()


@pytest.mark.parametrize("pattern", ["POST 127.0.0.1/search", "POST http://127.0.0.1:*/sea*"])
def test_read_only_patterns_let_a_post_go_live_and_label_it(web, read_only, pattern):
    read_only(pattern)
    run = record(lambda text: requests.post(web.url + "/search", json=[text]).json()["count"], "tea")

    replay = run.replay(input={"given": "coffee"})

    assert replay.got == 2
    assert [caveat.name for caveat in replay.caveats("live_read")] == [f"POST {web.host}/search"]


def lines_by_httpx(url):
    with httpx.Client(verify=NO_TLS) as client, client.stream("GET", url) as response:
        yield from response.iter_lines()


def lines_by_requests(url):
    with requests.get(url, stream=True) as response:
        yield from response.iter_lines(1, decode_unicode=True)


def lines_by_urllib(url):
    with urllib.request.urlopen(url) as response:
        yield from (line.decode().strip() for line in response)


@pytest.mark.parametrize("lines", [lines_by_httpx, lines_by_requests, lines_by_urllib])
def test_a_stream_reaches_the_application_before_it_ends(web, lines):
    run = record(lambda _: [web.go_on.set() or line for line in lines(web.url + "/slow")])

    assert run.got == run.replay().got == ["first", "second"]
    assert run.calls[0].state.output["text"] == "first\nsecond\n" and len(web.seen) == 1


def test_an_aiohttp_stream_reaches_the_application_before_it_ends(web):
    async def work(_):
        async with aiohttp.ClientSession() as session, session.get(web.url + "/slow") as response:
            return [web.go_on.set() or line async for line in response.content]

    run = record(work)

    assert run.got == run.replay().got == [b"first\n", b"second\n"] and len(web.seen) == 1


@pytest.mark.parametrize("lines", [lines_by_httpx, lines_by_requests, lines_by_urllib])
def test_a_response_that_was_left_half_read_is_served_with_a_caveat(web, lines):
    run = record(lambda _: next(lines(web.url + "/slow")))

    replay = run.replay()

    assert replay.got == "first" and len(web.seen) == 1
    assert "did not read this response to its end" in replay.caveats("lossy")[0].detail


def test_a_body_over_the_limit_reaches_the_application_but_is_never_served(web):
    web.documents["/big"] = b"x" * (MAX_BODY + 1)
    run = record(lambda _: len(requests.get(web.url + "/big").content))

    replay = run.replay()

    assert run.got == replay.got == MAX_BODY + 1 and "cut" in run.calls[0].state.output
    assert "lacks part of its result" in replay.caveats("live_read")[0].detail


def test_an_upload_matches_despite_its_random_boundary(web):
    run = record(lambda text: requests.post(web.url + "/files", files={"f": text}).status_code, "a")

    assert run.replay().origins == ["recorded"]
    assert run.replay(input={"given": "b"}).outcome.status == "paused"


def test_a_read_that_would_send_a_masked_token_is_held(web):
    web.documents["/login"] = {"access_token": "granted-by-server"}

    def work(page):
        token = requests.post(web.url + "/login").json()["access_token"]
        return requests.get(f"{web.url}/{page}", headers={"Authorization": f"Bearer {token}"}).status_code

    replay = record(work, "one").replay(input={"given": "two"})

    assert replay.outcome.status == "paused" and "does not hold" in replay.outcome.error
    assert len(web.seen) == 2


def test_a_response_that_is_served_for_other_headers_says_so(fetch, web):
    def work(tenant):
        return fetch(f"{web.url}/same", **{"X-Tenant": tenant, "X-Request-Id": tenant, "X-Api-Key": tenant})

    run = record(work, "acme-ltd")
    (caveat,) = run.replay(input={"given": "globex"}).outcome.caveats

    assert caveat.detail.endswith("headers differ: x-tenant.") and not run.replay().outcome.caveats
    assert "acme-ltd" not in run.calls[0].model_dump_json()
