import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.processes import Process
from tests.support.waiting import free_port
from tests.web_replay.desk import field, press


@pytest.mark.slow
def test_a_newcomer_goes_from_the_list_to_the_corrected_order(page, database_url):
    """On SQLite the held order is answered, and on Postgres it is approved."""
    port, approves = free_port(), database_url.startswith("postgres")
    with Process("-m", "flightreel", "demo", "--port", port, "--db", database_url) as demo:
        source = demo.wait_for(lambda: re.search(r"fix the bug in (\S+)", demo.log), timeout=180)[1]
        orders = Path(source).with_name("orders.jsonl")
        placed = orders.read_text()

        page.goto(f"http://127.0.0.1:{port}/runs")
        page.get_by_role("row").filter(has_text="not home").locator(".row-link").click()
        page.get_by_role("link", name="address").first.click()
        page.locator(".timeline").get_by_role("link", name="apply_saved_places").click()
        expect(page.locator(".pane-header")).to_contain_text("apply_saved_places")
        press(page, "Replay from this span")
        expect(page.locator(".forecast > div").filter(has_text=re.compile(r"^\s*held"))).to_contain_text(
            "place_order"
        )
        field(page, "delivery_note").fill("deliver to the office")
        press(page, "Replay")

        held = page.get_by_role("article", name="place_order")
        expect(held.locator(".line.added")).to_contain_text("Office, 88 Harbour Road")
        expect(held.locator(".line.removed")).to_contain_text("Home, 12 Elm Street")
        assert orders.read_text() == placed
        if approves:
            press(held, "Run")
        else:
            press(held, "Answer without running…")
            expect(held.locator(".editor:visible")).to_contain_text("prefilled from the recording")
            press(held, "Send this answer")

        expect(page.locator("#verdict")).to_contain_text("Diverged at apply_saved_places")
        expect(page.locator("#changes .line.added").first).to_be_visible()
        address = page.locator("#changes .change").filter(has=page.get_by_text("address", exact=True))
        expect(address.locator(".added")).to_contain_text("Office, 88 Harbour Road")
        expect(page.locator("#decisions")).to_contain_text("ran" if approves else "answered")
        new_orders = orders.read_text().removeprefix(placed).splitlines()
        assert ["Office" in order for order in new_orders] == ([True] if approves else [])

        page.get_by_role("button", name="Use the recorded reply").first.click()
        press(page, "Replay")
        expect(held).to_be_visible()
        expect(page.locator("#steps .badge.stubbed")).to_have_count(1)
        page.goto("about:blank")  # before its server stops
