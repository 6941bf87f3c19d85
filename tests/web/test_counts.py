"""Every count on a page is the length of the list that it links to, for generated runs and filters."""

import html
import random
import re
from urllib.parse import urlencode

import pytest
from fastapi.testclient import TestClient

from flightreel_collector.collector import Collector
from flightreel_collector.runs import annotations
from flightreel_collector.settings import Settings
from flightreel_collector.storage.times import from_nanoseconds
from flightreel_web.app import create_app
from tests.storage.spans import MS, Trace, send

NODES = ("plan", "tools", "review")
ERRORS = (TimeoutError("slow"), KeyError("id"), None)


def store_random_run(collector, draw):
    trace, dies = Trace(), draw.random() < 0.25

    def step(name, parent, at, fails, **more):
        error = draw.choice(ERRORS) if fails else None
        return trace.step(name, parent, at, at + 9, status="failed" if fails else "ok", error=error, **more)

    fates = [draw.random() < 0.3 for _ in range(draw.randint(1, 4))]
    root = step(draw.choice(["support", "support", "sync"]), None, 0, any(fates) and draw.random() < 0.6)
    spans = [] if dies else [root]
    for number, fails in enumerate(fates):
        spans.append(node := step(draw.choice(NODES), root, 10 * number, fails))
        if node.name == "review":
            spans.append(inner := step("reviewing", node, 10 * number, fails, kind="graph"))
            spans.append(step("judge", inner, 10 * number, fails))
    spans += [trace.heartbeat(90, "unfinished")] if dies else []
    send(collector, *spans, resource=draw.choice([{}, {"service.name": "shop"}]))
    if draw.random() < 0.2:
        annotations.mark_wrong(collector, trace.id, True)
    return trace


@pytest.fixture
def site(database_url):
    collector = Collector(Settings(db=database_url))
    with TestClient(create_app(collector), base_url="http://127.0.0.1") as client:
        client.collector = collector
        yield client


def page(site, address):
    response = site.get(html.unescape(address), headers={"HX-Request": "true"})
    assert response.status_code == 200, (address, response.text)
    return response.text


def listed(site, address):
    """The ids on the page that a link leads to, and on those after it."""
    text = page(site, address)
    older = re.search(r'rel="next" href="([^"]+)"', text)
    return set(re.findall(r'href="/runs/(\w{32})', text)) | (listed(site, older[1]) if older else set())


def counts_and_links(site, query):
    """Each count with its link. None stands for a link without a count."""
    for row in page(site, f"/failures?{query}").split("<tr")[2:]:
        yield int(re.search(r'failure-count">(\d+)', row)[1]), re.search(r'href="(/runs\?[^"]+)"', row)[1]
    nodes = page(site, f"/nodes?name=support&{query}")
    for link, errors, runs in re.findall(
        r'toned failed" href="([^"]+)">(\d+) \(.*?\)(?: · (\d+) run)?', nodes
    ):
        yield int(runs or errors), link
    for link in re.findall(r'node-name truncate" href="([^"]+)"', nodes):
        yield None, link
    for chart in page(site, f"/charts/runs?{query}").split("<figure")[1:3]:
        bars = re.findall(r'<a href="([^"]+)".*?data-figure="(\d+)" data-aside="([^"]*)"', chart, re.DOTALL)
        for link, figure, aside in [*bars[:1], *bars[-1:]]:
            yield int(figure) + sum(map(int, re.findall(r"(\d+) recovered", aside))), link


@pytest.mark.slow
def test_every_count_is_the_length_of_its_list(site):
    draw = random.Random(0)
    traces = [store_random_run(site.collector, draw) for _ in range(60)]
    since, until = (from_nanoseconds(traces[place].start_ns + 500 * MS).isoformat() for place in (2, 56))
    queries = [
        {},
        {"node": "tools"},
        {"status": "unfinished"},
        {"since": since, "until": until, "wrong": True},
    ]
    checked = 0
    for query in map(urlencode, [*queries, {"trouble": "failed_or_recovered", "erring_node": "plan"}]):
        everything = listed(site, f"/runs?{query}")
        for count, link in counts_and_links(site, query):
            found = listed(site, link)
            assert found and found <= everything and count in (None, len(found)), (query, link, count)
            checked += 1
    assert checked > 80


def test_trying_a_fix_on_a_group_offers_all_of_it(site):
    for _ in range(25):
        trace = Trace()
        shape = '{"nodes": [{"name": "quote"}]}'
        root = trace.step("shop", error=KeyError(), graph=shape, graph_module="shop")
        send(site.collector, root, trace.step("quote", root, error=KeyError()))
    form = page(site, re.search(r'href="(/batches/new[^"]+)"', page(site, "/failures"))[1])
    assert 'name="last" value="25"' in form and '<option value="quote" selected>' in form


def test_a_run_that_arrives_late_raises_the_banner(site):
    too_old, *traces = [Trace() for _ in range(60)]
    late = traces.pop(40)
    for trace in traces:
        send(site.collector, trace.step("shop"))
    banner = re.search(r'hx-get="(/live/runs[^"]+)"', page(site, "/runs"))[1]
    send(site.collector, too_old.step("shop"))
    assert "new run" not in page(site, banner)
    send(site.collector, late.step("shop"), Trace().step("shop"))
    assert "2 new runs" in page(site, banner)


def test_two_separate_runs_are_never_called_a_fix(site):
    failed, fine = Trace(), Trace()
    send(site.collector, failed.step("shop", error=KeyError()), fine.step("shop"))
    assert site.get(f"/api/v1/runs/{failed.id}/compare/{fine.id}").json()["verdict"] == "diverged"
    assert "Two separate runs: failed and ok" in page(site, f"/compare?a={failed.id}&b={fine.id}")
