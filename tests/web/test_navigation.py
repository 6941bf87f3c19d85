"""Filters, history and live updates behave as a person expects."""

from playwright.sync_api import expect

from flightreel.core import spanformat
from tests.storage.spans import Trace, put, request_of
from tests.support.processes import Server


def deliver(server, *spans):
    body, protobuf = request_of(*spans).SerializeToString(), {"content-type": "application/x-protobuf"}
    server.client.post("/v1/traces", content=body, headers=protobuf).raise_for_status()


def test_from_the_first_run_to_a_note_in_another_tab(page, tmp_path):
    with Server(f"sqlite:///{tmp_path}/db") as server:
        page.goto(f"{server.url}/runs")
        expect(page.locator("#connection")).to_have_attribute("data-state", "live")
        trace = Trace()
        root = trace.step("shop", end=2500)
        begun = trace.step("shop", end=0, status="running")
        put(begun, {spanformat.RECORD: "start", spanformat.STEP_ID: root.span_id.hex()})
        deliver(server, begun)
        expect(page.get_by_label("Graph", exact=True)).to_contain_text("shop")
        expect(page.locator(".chart-figure")).to_have_count(3)
        deliver(server, root, trace.step("find", root, kind="tool", input={"order_id": "A-12"}))
        expect(page.locator(".chart-figure").last).to_contain_text("2.5")
        assert len(server.get("/runs", argument="order_id = A-12")["items"]) == 1

        search = page.get_by_role("searchbox")
        search.fill("nowhere")
        expect(page.get_by_text("No runs match")).to_be_visible()
        search.press("Escape")
        expect(page.locator("tbody tr")).to_have_count(1)

        page.get_by_role("link", name="Skip to content").press("Enter")
        expect(page.locator("#main")).to_be_focused()
        page.get_by_label("Status").select_option("ok")
        expect(page).to_have_url(f"{server.url}/runs?status=ok")
        page.go_back()
        expect(page.get_by_label("Status")).to_have_value("")
        page.get_by_label("Status").select_option("ok")
        expect(page).to_have_url(f"{server.url}/runs?status=ok")
        page.get_by_role("link", name="Nodes").click()
        expect(page).to_have_url(f"{server.url}/nodes?status=ok")

        step = f"/runs/{trace.id}/steps/{root.span_id.hex()}"
        page.goto(server.url + step)
        server.post(f"/runs/{trace.id}/notes", {"step_id": root.span_id.hex(), "text": "from elsewhere"})
        expect(page.locator("#notes")).to_contain_text("from elsewhere")
        page.goto("about:blank")
