"""What recording lines costs in a replay, and how quickly a step of 10,000 lines opens and moves.

    python -m benchmarks.lines [--repeats 5] [--no-page]

A line's cost is the CPU time of a whole replay with `lines`, less that of one without, over the lines kept.
So it includes masking and writing them. The page's clock is its own, from the start of navigation to the
frame that shows the current line, with an empty cache. CPU times are of the page's main thread. A move is a
key press and its frame, late in the step and with a variable's history open.
"""

import argparse
import io
import logging
import shutil
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

import flightreel

LINES = 10_000


@flightreel.node
def arithmetic(state):
    total = 0
    for number in range(LINES // 3):
        square = number * number
        total += square
    return total


@flightreel.node
def collections(state):
    rows, counts = [], {}
    for number in range(LINES // 5):
        name = f"item-{number}"
        row = {"name": name, "price": number / 4}
        rows.append(row)
        counts[number % 20] = counts.get(number % 20, 0) + 1
    return len(rows)


@dataclass
class Basket:
    total: float = 0
    names: list = field(default_factory=list)


def with_tax(price, rate):
    tax = price * rate
    return price + tax


@flightreel.node
def calls(state):
    basket = Basket()
    for number in range(LINES // 5):
        price = with_tax(number, 0.2)
        basket.total += price
    return basket.total


@flightreel.node
def conversation(state):
    words = 0
    for number in range(LINES // 4):
        message = state["messages"][number % 100]
        text = message["content"]
        words += len(text.split())
    return words


WORKLOADS = {each.__name__: each for each in (arithmetic, collections, calls, conversation)}
STATE = {
    "messages": [
        {
            "role": "user",
            "content": f"Message {number}. " + "Where is my order? " * 20,
            "meta": {"turn": number},
        }
        for number in range(100)
    ]
}


@flightreel.graph
def flow(name, state):
    return WORKLOADS[name](state)


def cost_of_a_line(repeats: int) -> None:
    from tests.plain.harness import record, replay

    print("| Code | Lines | µs a line |\n|---|---|---|")
    for name in WORKLOADS:
        recording, seconds = record(flow, name, STATE), {False: [], True: []}
        for lines in (False, True) * repeats:
            began = time.process_time()
            result = replay(flow, recording, name, scope="node", lines=lines)
            seconds[lines].append(time.process_time() - began)
        count = result.one(name).line_count
        added = median(seconds[True]) - median(seconds[False])
        print(f"| {name} | {count:,} | {added / count * 1e6:.1f} |")


def cost_of_a_log(repeats: int) -> None:
    from tests.plain.harness import record

    log = logging.Logger("shop")
    log.addHandler(logging.StreamHandler(io.StringIO()))

    def work():
        for number in range(200):
            log.info("Priced item %d of order %s", number, "A-1042")

    def seconds(action) -> float:
        began = time.process_time()
        action()
        return time.process_time() - began

    logs, silent = flightreel.graph(work), flightreel.graph(lambda: None)
    added = [
        seconds(lambda: record(logs)) - seconds(lambda: record(silent)) - seconds(work)
        for _ in range(repeats * 5)
    ]
    print(f"\nA log that a step keeps: {median(added) / 200 * 1e6:.1f} µs more")


_OPENED = """
window.opened = new Promise((resolve) => {
  const done = () => resolve(performance.now());
  const look = () => requestAnimationFrame(document.querySelector(".current") ? done : look);
  look();
});
"""
_MOVES = """async () => {
  const slider = document.getElementById("position");
  slider.value = slider.max - 500;
  slider.dispatchEvent(new Event("input"));
  document.querySelector("[data-history]:not([data-history*=state])").click();
  let moves = 0;
  for (const key of "jjijok]j[".repeat(10)) {
    if (key === "o" && !document.querySelector("#stack li")) continue;
    document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
    await new Promise(requestAnimationFrame);
    moves++;
  }
  return moves;
}"""


def visit(browser, address: str, *, moving: bool) -> tuple[str, float, float, float]:
    """Where it led, and in milliseconds: the time to open, the CPU time of that, and that of a move."""
    page = browser.new_page()
    page.add_init_script(_OPENED)
    tools = page.context.new_cdp_session(page)
    tools.send("Performance.enable", {"timeDomain": "threadTicks"})

    def busy() -> float:
        metrics = tools.send("Performance.getMetrics")["metrics"]
        return next(each["value"] for each in metrics if each["name"] == "TaskDuration") * 1000

    page.goto(address)
    opened, opening = page.evaluate("window.opened"), busy()
    moves = page.evaluate(_MOVES) if moving else 1
    found = page.url.partition("?")[0], opened, opening, (busy() - opening) / moves
    page.close()
    return found


def the_page(repeats: int) -> None:
    from playwright.sync_api import sync_playwright

    from tests.support.processes import Server, python

    print("\n| Code | Opens, ms | Its CPU time, ms | A move's CPU time, ms |\n|---|---|---|---|")
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(f"sqlite:///{folder}/flightreel.db") as server,
        sync_playwright() as playwright,
    ):
        app = shutil.copy(__file__, Path(folder) / "workloads.py")
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium-headless-shell") or shutil.which("chromium")
        )
        for name in WORKLOADS:
            record = f"import workloads as w; w.flightreel.init(); w.flow({name!r}, w.STATE)"
            python("-c", record, env=server.env, cwd=folder, check=True)
            run = server.get("/runs")["items"][0]["id"]
            options = "--from", name, "--only", "--lines", "--json", "--app", app
            python("-m", "flightreel", "replay", run, *options, env=server.env, cwd=folder, check=True)
            replay = server.get("/replays")["items"][0]["id"]
            address, *_, move = visit(browser, f"{server.url}/replays/{replay}/lines", moving=True)
            _, opened, opening, _ = zip(
                *(visit(browser, address, moving=False) for _ in range(repeats)), strict=True
            )
            print(f"| {name} | {median(opened):.0f} | {median(opening):.0f} | {move:.1f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--no-page", action="store_true")
    arguments = parser.parse_args()
    print(f"Python {sys.version.split()[0]}\n")
    cost_of_a_line(arguments.repeats)
    cost_of_a_log(arguments.repeats)
    if not arguments.no_page:
        the_page(arguments.repeats)
