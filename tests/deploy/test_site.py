"""Everything here goes through PgBouncer, to two servers that created their tables at the same time."""

import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from playwright.sync_api import expect

from flightreel_collector.access import logins
from flightreel_collector.roles import LOCAL_USER, Role
from tests.access.team import PASSWORD, bearer, new_key
from tests.control.shops import Project
from tests.deploy.site import PREFIX, metric, send
from tests.storage.spans import Trace
from tests.support.crowd import Crowd
from tests.support.processes import cli
from tests.support.waiting import until

ADDRESSES = """() => [...document.querySelectorAll("*")].flatMap(element => [...element.attributes])
    .filter(({name}) => /^(href|src|(form)?action|hx-(get|post|put|delete)|data-.*url)$/.test(name))
    .map(({value}) => new URL(value, location.href).href)"""


@pytest.fixture(scope="module")
def shop(site, tmp_path_factory):
    project = Project(site, tmp_path_factory.mktemp("shop"))
    project.env["FLIGHTREEL_API_KEY"] = new_key(site.collector, "ingest").key
    (project.run_id,) = project.record(30)
    project.env["FLIGHTREEL_API_KEY"] = new_key(site.collector, "runner").key
    return project


@pytest.mark.slow
def test_a_deep_link_and_every_page_keep_the_prefix_through_sign_in(site, shop, tab):
    logins.add_with_password(site.collector, LOCAL_USER, "ann@example.com", Role.ADMIN, PASSWORD)
    step = next(step for step in site.get(f"/runs/{shop.run_id}/steps")["items"] if step["name"] == "quote")
    link = f"{site.url}/runs/{shop.run_id}/steps/{step['id']}"
    tab.goto(link)
    assert tab.url.startswith(f"{site.url}/sign-in")
    tab.get_by_label("Email").fill("ann@example.com")
    tab.get_by_label("Password").fill(PASSWORD)
    tab.get_by_role("button", name="Sign in").click()
    tab.wait_for_url(link)
    tab.reload()
    expect(tab.locator(".pane-header")).to_contain_text("quote")
    assert [(cookie["path"], cookie["secure"]) for cookie in tab.context.cookies()] == [(PREFIX, True)]

    tab.get_by_role("button", name="Replay from this span").click()
    expect(tab.locator(".editor:visible").first).to_be_visible()
    addresses = set(tab.evaluate(ADDRESSES))
    pages = {url for url in addresses if re.fullmatch(rf"{site.url}/[a-z/]+", url)}
    pages &= set(tab.evaluate("() => [...document.links].map(link => link.href)"))
    assert len(pages) >= 5
    for page in sorted(pages):
        tab.goto(page)
        addresses.update(tab.evaluate(ADDRESSES))
    ours = [url for url in (*addresses, *dict(tab.answers)) if "127.0.0.1" in url]
    assert [url for url in ours if not url.removeprefix("blob:").startswith(f"{site.url}/")] == []
    assert [answer for answer in tab.answers if answer[1] >= 400] == []


def test_the_bare_prefix_leads_to_the_runs_and_openapi_names_it(site):
    assert site.client.get(site.url, follow_redirects=True).url == f"{site.url}/runs"
    assert site.client.get("/openapi.json").json()["servers"][0]["url"].endswith(PREFIX)


def test_events_pass_the_proxy_at_once(site):
    trace = Trace()
    with site.client.stream("GET", "/live", params={"run": trace.id}) as stream:
        lines = stream.iter_lines()
        assert "data: absent" in lines
        send(site, trace.step("support"))
        assert any(line.startswith("data: ok.1") for line in lines)


def test_a_batch_past_nginxs_default_limit_is_stored(site):
    trace, text = Trace(), "many words " * 300_000
    span = trace.step("support", input=text)
    assert send(site, span).status_code == 200
    assert site.get(f"/runs/{trace.id}/steps/{span.span_id.hex()}")["state"]["input"] == text


def test_the_command_line_replays_a_pages_url_on_a_runner_behind_the_proxy(site, shop):
    with shop.runner():
        page = f"{site.url}/runs/{shop.run_id}"
        done = cli("replay", page, "--from", "quote", "--only", "--set", "paid=7", "--json", env=site.env)
    assert json.loads(done.stdout)["output"]["amount"] == 7, done.stderr


def test_no_log_holds_a_key_or_a_query(site):
    site.client.get("/join", params={"token": "guessed-token"})
    until(lambda: f"{PREFIX}/join" in (site.folder / "flightreel.log").read_text())
    for log in ((site.folder / "flightreel.log").read_text(), site.a.log, site.b.log):
        assert "guessed-token" not in log
        assert site.key not in log


def test_a_replay_asked_of_one_server_runs_through_the_other_and_streams_to_a_browser(site, shop, tab):
    tab.set_extra_http_headers(bearer(site.key))
    on_b = shop.start("-m", "flightreel", "runner", shop.app, FLIGHTREEL_ENDPOINT=site.b.url + PREFIX)
    with on_b:
        on_b.wait_for(lambda: "Waiting for replays" in on_b.log)
        asked = {"run_id": shop.run_id, "step_id": "quote", "scope": "downstream"}
        replay = site.a.post("/replays", asked | {"breakpoints": [{"node": "pay", "when": "before"}]})
        pause = shop.pause(replay["run_id"])
        tab.goto(f"{site.a.url}{PREFIX}/replays/{replay['id']}")
        expect(tab.locator("#connection")).to_have_attribute("data-state", "live")
        expect(tab.locator("#steps")).to_contain_text("not yet")
        site.b.post(f"/pauses/{pause['id']}", {"action": "continue"})
        expect(tab.locator("#steps")).not_to_contain_text("not yet")
        expect(tab.locator("#steps")).not_to_contain_text("paused")
        assert shop.ended(replay)["output"] == "paid"


def test_killing_a_server_under_load_loses_nothing_acknowledged(site):
    acknowledged, enough = [], threading.Event()

    def keep_sending(trace):
        """Both servers write to each run. What the dying one did not acknowledge is sent again."""
        root, since_the_kill = trace.step("support"), 0
        while since_the_kill < 3:
            number = len(spans[trace])
            span = trace.step("node", root, input={"history": list(range(number + 1))})
            try:
                send(doomed if number % 2 else site.a, span).raise_for_status()
            except httpx.TransportError:
                send(site.a, span).raise_for_status()
                since_the_kill += 1
            spans[trace].append(span.span_id.hex())
            acknowledged.append(span)
            if len(acknowledged) > 80:
                enough.set()
        send(site.a, root).raise_for_status()

    spans = {Trace(): [] for _ in range(4)}
    with ThreadPoolExecutor() as pool, site.new_server() as doomed:
        doomed.client.headers.update(bearer(site.key))
        senders = [pool.submit(keep_sending, trace) for trace in spans]
        assert enough.wait(90)
        doomed.kill()
    assert [sender.result() for sender in senders] == [None] * 4
    for trace, ids in spans.items():
        assert site.b.get(f"/runs/{trace.id}")["step_count"] == len(ids) + 1
        steps = site.b.post(f"/runs/{trace.id}/steps/batch", {"ids": ids})["items"]
        lengths = {step["id"]: len(step["state"]["input"]["history"]) for step in steps}
        assert lengths == {step_id: number + 1 for number, step_id in enumerate(ids)}


def test_200_streams_and_50_idle_runners_hold_no_connection(site):
    """PgBouncer has four, and a server sixteen."""
    trace = Trace()
    with Crowd(site.a.url, trace.id, bearer(site.key)) as crowd:
        until(lambda: metric(site.a, "flightreel_http_open_requests") > 250)
        until(lambda: metric(site.a, "flightreel_database_busy_connections") == 0)
        until(lambda: metric(site.b, "flightreel_runners") >= 50)
        before = crowd.events.copy()
        send(site.b, trace.step("crowded"))
        crowd.wait_for(lambda: len(crowd.events - before) == 200)
        assert "crowded" in site.a.client.get("/runs", params={"q": trace.id}).raise_for_status().text
