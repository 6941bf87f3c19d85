import json
import re
from base64 import b64decode
from types import SimpleNamespace

import pytest
from fastapi.testclient import TestClient

from flightreel_collector.api.guard import Rule
from flightreel_collector.collector import Collector
from flightreel_collector.roles import Permission, Principal
from flightreel_collector.settings import Settings
from flightreel_web.app import create_app
from tests.web.traces import Trace, support_run

URLS = re.compile(r'(?:href|src|hx-get|hx-post|hx-delete|data-url|data-raw|data-copy-link)="(/[^"]*)"')


@pytest.fixture
def mounted(migrated_url):
    """The server in this process, under /reel."""
    app = create_app(Collector(Settings(db=migrated_url)))
    with TestClient(app, base_url="http://127.0.0.1/reel", root_path="/reel") as client:
        yield SimpleNamespace(app=app, client=client)


def pages_of(run):
    step = f"/runs/{run.id}/steps/{run.ids['tools'][0]}"
    lists = ["/runs?status=failed", "/charts/runs", "/threads", "/thread?id=t", "/failures", "/nodes"]
    tabs = [f"{step}?tab={tab}" for tab in ("values", "state", "chat", "details")]
    return [*lists, f"/runs/{run.id}", f"/runs/{run.id}/follow?path=address", *tabs]


def test_every_url_keeps_the_root_path_and_a_viewer_is_offered_no_action(mounted):
    run = support_run(fails=True, thread="t").send(mounted)
    actions = re.compile(r'hx-post|hx-delete|/replay"|/batches/|/delete|/notes')
    seen = "".join(mounted.client.get(path).raise_for_status().text for path in pages_of(run))
    assert {url.split("/")[1] for url in URLS.findall(seen)} == {"reel"}
    assert "&#34;/runs" not in seen
    assert len(set(actions.findall(seen))) == 5

    viewer = Principal("kim", frozenset({Permission.READ}))
    mounted.app.dependency_overrides[Rule(Permission.READ)] = lambda: viewer
    seen = "".join(mounted.client.get(path).raise_for_status().text for path in pages_of(run))
    assert actions.findall(seen) == []


def test_pages_forbid_inline_code_and_have_none(server):
    for path in pages_of(support_run(fails=True, thread="t").send(server)):
        response = server.client.get(path)
        policy = response.headers["content-security-policy"]
        assert "default-src 'self'" in policy and "unsafe" not in policy
        assert not re.search(
            r"<style| style=| on[a-z]+=|<script(?![^>]*(src=|application/json))", response.text
        )


def test_static_files_are_compressed_and_cached_only_under_their_own_version(server):
    path = re.search(r"/static/\w+/js/app\.js", server.client.get("/runs").text)[0]
    response = server.client.get(path)
    assert response.headers["content-encoding"] == "gzip"
    assert "immutable" in response.headers["cache-control"]
    assert server.client.get("/static/older/js/app.js").headers["cache-control"] == "no-cache"
    assert server.client.get("/static/older/%2e%2e/assets.py").status_code == 404


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("/runs?status=broken", 422, "The filter “Status” cannot be “broken”"),
        ("/failures?since=yesterday", 422, "The filter “From” cannot be “yesterday”"),
        ("/nodes?range=1y", 422, "is not one of 15m"),
        ("/runs?since=2026-02-01&until=2026-01-01", 422, "ends before it begins"),
        ("/runs?since=0001-01-01T00:00:00%2B14:00", 422, "between the years"),
        ("/runs?cursor=nonsense", 422, "Clear the filters"),
        ("/runs/" + "f" * 32, 404, "expired"),
        ("/thread?id=never", 404, "There is no thread"),
        ("/nowhere", 404, "There is no page at this address."),
    ],
)
def test_a_bad_address_gets_a_page_that_names_the_cause(server, path, status, words):
    response = server.client.get(path)
    assert (response.status_code, response.headers["content-type"]) == (status, "text/html; charset=utf-8")
    assert words in response.text


def test_the_api_keeps_its_problem_documents(server):
    for path in ("/api/v1/runs?status=broken", "/api/v1/runs/" + "f" * 32, "/api/v1/nowhere"):
        assert server.client.get(path).headers["content-type"] == "application/problem+json"


def test_a_refused_action_becomes_a_message_and_replaces_nothing(server):
    run = support_run().send(server)
    notes = f"/runs/{run.id}/steps/{run.ids['plan'][0]}/notes"
    response = server.client.post(notes, data={"text": " "}, headers={"HX-Request": "true"})
    assert (response.status_code, response.headers["hx-retarget"]) == (422, "#toasts")
    assert "A note has 1 to" in response.text


def test_only_a_raster_image_is_served_as_one(server):
    run = Trace()
    root = run.graph(input={"svg": "data:image/svg+xml;base64," + "PHN2Zz48L3N2Zz4g" * 40})
    source = f"/runs/{run.send(server).id}/steps/{root}/value/input"
    assert server.client.get(source, params={"at": '["svg"]', "view": "image"}).status_code == 422
    assert server.client.get(source, params={"at": '["absent"]'}).status_code == 404
    assert server.client.get(source, params={"at": "{"}).status_code == 422


def test_odd_runs_still_have_a_page(server):
    run, nested = Trace(), []
    for _ in range(400):
        nested = [nested]
    run.step("node", "orphan", "1" * 16, input={"deep": nested, "": {"$type": "x", "$value": {"$type": 1}}})
    run.step("node", "hen", "b" * 16, id="a" * 16, at=1)
    run.step("node", "egg", "a" * 16, id="b" * 16, at=2)
    run.send(server)
    assert "has not arrived" in server.client.get(f"/runs/{run.id}").text
    for step in ("orphan", "hen"):
        for tab in ("values", "state", "details"):
            page = server.client.get(run.url(server, step), params={"tab": tab}).raise_for_status()
            outline = json.loads(re.search(r'id="outline".*?>(.*?)</script>', page.text)[1])
            drawn = b64decode(outline["ids"]).hex(" ", 8).split()
            assert sorted(drawn) == sorted(ids[0] for ids in run.ids.values())


def test_a_held_call_reads_executed_only_once_it_has_run(server):
    run, held = Trace(), {"flightreel.origin": "executed", "flightreel.held": True}
    root = run.graph(ms=None)
    run.step("tool", "waiting", root, ms=None, attributes=held)
    run.step("tool", "approved", root, attributes=held)
    run.send(server)
    for name, labels in {"waiting": ["held"], "approved": ["held", "executed"]}.items():
        pane = server.client.get(run.url(server, name), headers={"HX-Request": "true"}).text
        assert re.findall(r'class="badge (\w+)"', pane) == labels
