"""Time to a usable page in Chromium, beside Phoenix, on the same spans.

    python -m benchmarks.pages [--servers flightreel] [--repeats 5] [--peers FOLDER]

A page is usable once the frame is drawn that shows its content: the newest run's row, or a step's row.
The clock is the page's own, from the start of navigation. Each figure is a median, after one visit that
warms the server. A first visit has an empty browser cache; a return visit has a full one.
Phoenix loads only 1,000 of the 2,000 spans, which favours it.
"""

import argparse
import json
import shutil
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from types import SimpleNamespace

import httpx
from playwright.sync_api import Browser, Page, sync_playwright

from benchmarks import otlp_load
from benchmarks.servers import Running, install_peer, started
from tests.support.waiting import until
from tests.web import traces

RUNS, STEPS = 100, 2000
NEWEST, A_STEP = "newest-run", "node_5"
PATIENCE_SECONDS = 300
_STEPS = "//*[@role='tree']"
_FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
_WATCH = """
window.usable = new Promise((resolve) => {
  const look = () => {
    const found = document.evaluate(%s, document, null, XPathResult.FIRST_ORDERED_NODE_TYPE).singleNodeValue;
    if (!found || found.naturalWidth === 0) requestAnimationFrame(look);
    else requestAnimationFrame(() => resolve(performance.now()));
  };
  requestAnimationFrame(look);
});
"""

Target = tuple[str, str]
"""A path, and the XPath of what makes its page usable."""
Timing = tuple[float, float]
"""Milliseconds on a first visit and on a return visit."""


def shown(text: str, inside: str) -> str:
    return f"{inside}//*[not(self::script)][text()='{text}']"


def shared_load() -> tuple[list[otlp_load.Batch], str]:
    """A hundred agent runs and one long run, and the long run's id."""
    an_hour_ago = time.time_ns() - 3600 * 10**9
    agents = list(otlp_load.generate("agent", RUNS, start_ns=an_hour_ago))
    *steps, root = otlp_load.generate("wide", 1, start_ns=an_hour_ago - 60 * 10**9)
    agents[-1].name = NEWEST
    return list(otlp_load.build_batches([*steps[: STEPS - 1], root, *agents])), root.trace_id.hex()


def store(server: Running, batches: list[otlp_load.Batch]) -> None:
    otlp_load.send(f"{server.url}/v1/traces", batches, max_seconds=PATIENCE_SECONDS)
    expected = sum(batch.spans for batch in batches)
    until(lambda: server.stored_spans() >= expected, PATIENCE_SECONDS)


def shared_targets(name: str, server: Running, long_run: str) -> dict[str, Target]:
    runs, run = "/runs", f"/runs/{long_run}"
    if name == "phoenix":
        project = httpx.get(f"{server.url}/v1/projects/default", trust_env=False).json()["data"]["id"]
        runs, run = f"/projects/{project}/traces", f"/projects/{project}/traces/{long_run}"
    return {
        "Runs list": (runs, shown(NEWEST, "//table")),
        f"{STEPS:,}-span run": (run, shown(A_STEP, "//body" if name == "phoenix" else _STEPS)),
    }


def extreme_targets(server: Running) -> dict[str, Target]:
    with httpx.Client(base_url=server.url, timeout=PATIENCE_SECONDS, trust_env=False) as client:
        collector = SimpleNamespace(client=client, url="")
        wide, deep, image = (
            run.send(collector)
            for run in (traces.wide_run(10_000), traces.deep_run(2000), traces.image_run(1300))
        )
    return {
        "10,000-span run": (wide.url(collector), shown("tool 9999", _STEPS)),
        "2,000-level run, at its deepest step": (
            deep.url(collector, "level 2000"),
            shown("level 2000", _STEPS),
        ),
        "Run with a 5 MB image": (image.url(collector), shown("look", _STEPS)),
        "That image, in its chat": (image.url(collector, "gpt-4o"), "//img[@class='recorded-image']"),
    }


def time_page(browser: Browser, server: Running, target: Target, repeats: int) -> Timing:
    path, content = target

    def visit(page: Page) -> float:
        page.goto(server.url + path, wait_until="commit")
        patience = f"new Promise((resolve) => setTimeout(resolve, {PATIENCE_SECONDS * 1000}))"
        taken = page.evaluate(f"Promise.race([window.usable, {patience}])")
        if taken is None:
            sys.exit(f"{server.url}{path} never showed {content}")
        page.wait_for_load_state()
        page.goto("about:blank")
        return taken

    timings = []
    for _ in range(repeats + 1):
        with browser.new_context(viewport={"width": 1440, "height": 900}) as context:
            context.set_default_timeout(PATIENCE_SECONDS * 1000)
            context.add_init_script(_WATCH % json.dumps(content))
            page = context.new_page()
            timings.append((visit(page), visit(page)))
    first, again = zip(*timings[1:], strict=True)
    return median(first), median(again)


def report(results: dict[str, dict[str, Timing]]) -> None:
    print("| Page | Visit | flightreel, ms | Phoenix, ms | Times faster |\n|---|---|--:|--:|--:|")
    for title, ours in results["flightreel"].items():
        theirs = results.get("phoenix", {}).get(title)
        for index, visit in enumerate(("first", "return")):
            peer = f"{theirs[index]:,.0f} | {theirs[index] / ours[index]:.1f}" if theirs else " | "
            print(f"| {title} | {visit} | {ours[index]:,.0f} | {peer} |")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--servers", nargs="+", choices=["flightreel", "phoenix"], default=["phoenix"])
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--peers", type=Path, default=Path(tempfile.gettempdir()) / "flightreel-peers")
    options = parser.parse_args()
    program = shutil.which("chromium") or sys.exit("Install Chromium: chromium was not found on PATH.")
    if "phoenix" in options.servers:
        install_peer("phoenix", options.peers)

    batches, long_run = shared_load()
    results = {}
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=_FLAGS)
        for name in dict.fromkeys(["flightreel", *options.servers]):
            with started(name, peers=options.peers) as server:
                store(server, batches)
                targets = shared_targets(name, server, long_run)
                if name == "flightreel":
                    targets |= extreme_targets(server)
                results[name] = {
                    title: time_page(browser, server, target, options.repeats)
                    for title, target in targets.items()
                }
    report(results)


if __name__ == "__main__":
    main()
