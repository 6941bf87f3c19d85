"""The dashboard's pages with a million spans stored, and with ten million, while more spans arrive.

    python -m benchmarks.scale [--spans 1000000] [--databases sqlite] [--rounds 5] [--only Costs] [--idle]

A page is its HTML and then the fragments that it loads, over HTTP. One connection sends spans as fast as
the collector takes them. A cell is the median and the range of the rounds, after one that warms the
server. The first run fills the databases, as `benchmarks.filled` says, and keeps them in `--cache`.
"""

import argparse
import html
import itertools
import multiprocessing
import multiprocessing.sharedctypes
import random
import re
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from datetime import datetime, timedelta
from pathlib import Path
from statistics import median
from types import SimpleNamespace
from urllib.parse import urlencode

import httpx

from benchmarks import otlp_load, traffic
from benchmarks.filled import filled
from benchmarks.servers import started
from tests.support.waiting import until
from tests.web import traces

_ENGLISH, _CHINESE = otlp_load.vocabulary(False)[0], otlp_load.vocabulary(True)[0]
_FOUR = [word for word in _CHINESE if len(word) == 4]
_FRAGMENT = re.compile(r'hx-get="([^"]*)" hx-trigger="load')
_WITH_FIGURES = 1_000_000
_WIDE_RUNS = 4
"""Taken in turn, they are more than the collector keeps in memory, so each visit is a first one."""

FILTERS = {
    "no filter": {},
    "status": {"status": "failed"},
    "status, no match": {"status": "cancelled"},
    "service, no match": {"service": "nowhere"},
    "duration, no match": {"min_duration_ms": 10**9},
    "failed node": {"failed_node": "route"},
    "user": {"user": "user-7-1"},
    "node": {"node": "read"},
    "score": {"score": "helpful<0.5"},
    "tool and argument": {"tool": "lookup_order", "argument": "order_id=A-4992"},
    "common word": {"q": "the"},
    "rare word": {"q": _ENGLISH[4000]},
    "absent word": {"q": "zyzzyva"},
    "two frequent words": {"q": f"{_ENGLISH[300]} {_ENGLISH[301]}"},
    "prefix": {"q": "structport*"},
    "phrase": {"q": '"of the"'},
    "Chinese, 2 characters": {"q": next(word for word in _CHINESE[200:] if len(word) == 2)},
    "Chinese, 4 characters": {"q": next(word for word in _CHINESE[200:] if len(word) == 4)},
    "Chinese, 4 rarer characters": {"q": _FOUR[300]},
}


def pages(client: httpx.Client, with_figures: bool) -> Iterator[tuple[str, Iterator[str], bool]]:
    """Each one's title and addresses, and whether its fragments count."""
    for title, query in FILTERS.items():
        yield f"Runs list, {title}", itertools.repeat(f"/runs?{urlencode(query)}"), False
    # Its thread is one of the copies', so that it is as old as they are.
    run = client.get("/api/v1/runs", params={"name": "support", "code_version": "v9"}).json()["items"][0]
    day = urlencode({"since": datetime.fromisoformat(run["started_at"]) - timedelta(days=1)})
    server = SimpleNamespace(client=client, url="")
    wide = [traces.wide_run(10_000).send(server).url(server) for _ in range(_WIDE_RUNS)]
    others = {
        "Runs and charts": "/runs",
        "Runs and charts, one day": f"/runs?{day}",
        "Runs and charts, a common word": "/runs?q=the",
        "Failures": "/failures",
        "Failures, one day": f"/failures?{day}",
        "Nodes": "/nodes?name=support",
        "Costs": "/costs",
        "Costs, one day": f"/costs?{day}",
        "Costs, one environment": "/costs?environment=production",
        "Costs, failed runs": "/costs?status=failed",
        "Scores": "/scores",
        "Threads": "/threads",
        "Threads, a common word": "/threads?q=order",
        "Threads, a rare word": f"/threads?q={_ENGLISH[4000]}",
        "A thread": f"/thread?id={run['thread_id']}",
        "A run": f"/runs/{run['id']}",
        "A run of 10,000 spans": wide,
        "Graphs": "/graphs",
        "A graph": f"/graphs/{run['graph_id']}",
        "A new batch": "/batches/new?name=support&status=failed",
        **{name.title(): f"/{name}" for name in ("batches", "suites", "approvals", "alerts", "audit")},
    }
    for title, address in others.items():
        if with_figures or not re.match("Runs and|Failures|Nodes|Costs|Scores", title) or "one day" in title:
            yield title, itertools.cycle([address] if isinstance(address, str) else address), True


def milliseconds(client: httpx.Client, addresses: Iterator[str], whole: bool) -> float:
    began = time.perf_counter()
    page = client.get(next(addresses)).raise_for_status()
    for fragment in _FRAGMENT.findall(page.text) if whole else ():
        client.get(page.url.join(html.unescape(fragment)), headers={"HX-Request": "true"}).raise_for_status()
    return 1000 * (time.perf_counter() - began)


def send_for_ever(url: str, sent: multiprocessing.sharedctypes.Synchronized) -> None:
    """The same requests again and again, under new run ids: making them anew would take a core.

    They start after every stored run, so that the top of a list is always new.
    """
    [newest] = httpx.get(f"{url}/api/v1/runs?limit=1", timeout=120, trust_env=False).json()["items"]
    start_ns = (int(datetime.fromisoformat(newest["started_at"]).timestamp()) + 1) * 10**9
    prepared = list(traffic.requests(random.getrandbits(32), 800, start_ns, 10**7))
    spans = [request.resource_spans[0].scope_spans[0].spans for request in prepared]
    bodies = [request.SerializeToString() for request in prepared]
    headers = {"content-type": "application/x-protobuf"}
    with httpx.Client(base_url=url, headers=headers, timeout=120, trust_env=False) as client:
        for body, own in itertools.cycle(zip(bodies, spans, strict=True)):
            for old in {each.trace_id for each in own}:
                new = random.randbytes(16)
                body = body.replace(old, new).replace(old.hex().encode(), new.hex().encode())
            client.post("/v1/traces", content=body).raise_for_status()
            sent.value += len(own)


@contextmanager
def ingesting(url: str, rates: list[float]) -> Iterator[None]:
    sent = multiprocessing.Value("q")
    sender = multiprocessing.Process(target=send_for_ever, args=(url, sent))
    sender.start()
    try:
        until(lambda: sent.value, 120)
        began = time.monotonic()
        yield
        assert sender.is_alive(), "The sender failed."
        rates.append(sent.value / (time.monotonic() - began))
    finally:
        sender.kill()


def measure(db_url: str, spans: int, options: argparse.Namespace) -> dict[str, str]:
    with (
        started("flightreel", db_url=db_url) as server,
        httpx.Client(base_url=server.url, timeout=300, trust_env=False) as client,
    ):
        wanted = [each for each in pages(client, spans <= _WITH_FIGURES) if re.search(options.only, each[0])]
        rates: list[float] = []
        for _, *page in wanted:
            milliseconds(client, *page)
        with nullcontext() if options.idle else ingesting(server.url, rates):
            rounds = [[milliseconds(client, *page) for _, *page in wanted] for _ in range(options.rounds)]
    cells = {
        title: f"{median(taken):,.0f} ({min(taken):,.0f}–{max(taken):,.0f})"
        for (title, *_), taken in zip(wanted, zip(*rounds, strict=True), strict=True)
    }
    return cells | ({"Spans stored a second meanwhile": f"{rates[0]:,.0f}"} if rates else {})


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    databases = {"sqlite": "SQLite", "postgres": "Postgres"}
    parser.add_argument("--spans", type=int, nargs="+", default=[1_000_000, 10_000_000])
    parser.add_argument("--databases", nargs="+", choices=list(databases), default=list(databases))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", default="", help="a pattern for the titles of the rows")
    parser.add_argument("--idle", action="store_true", help="send no spans meanwhile")
    parser.add_argument("--cache", type=Path, default=Path(tempfile.gettempdir()) / "flightreel-filled")
    options = parser.parse_args()
    columns = {}
    for spans, database in itertools.product(options.spans, options.databases):
        with filled(database, spans, options.cache) as db_url:
            columns[f"{databases[database]}, {spans / 10**6:g}M"] = measure(db_url, spans, options)
    print(f"| Milliseconds | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for title in dict.fromkeys(itertools.chain(*columns.values())):
        print(f"| {title} | {' | '.join(column.get(title, '') for column in columns.values())} |")


if __name__ == "__main__":
    main()
