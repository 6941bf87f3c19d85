import re

from playwright.sync_api import expect

from tests.support.processes import Process, python
from tests.web_replay.desk import CLAIMS, HOSTILE, assert_usable, field, press, type_json


def open_graph(desk, page, name="refund_desk"):
    page.goto(desk.url + "/graphs")
    page.get_by_role("link", name=name, exact=True).first.click()


def choose(page, node):
    page.locator("#graph").get_by_role("link", name=node, exact=True).click()


def test_a_node_inside_a_subgraph_starts_from_a_blank_form(desk, page):
    open_graph(desk, page)
    choose(page, "draft")
    assert_usable(page)
    press(page, "Start at this node")
    for name in ("customer", "paid", "extra"):
        press(page.locator(".editor"), name)
    field(page, "customer").fill("Noor")
    field(page, "Type of extra").select_option("yes or no")
    field(page, "extra").check()
    press(page, "Start")
    assert desk.shown_replay(page)["request"]["input"] == {"customer": "Noor", "paid": 0, "extra": True}
    states = page.locator("details[open] .value").filter(has_text="State after this step")
    expect(states.last).to_contain_text("Dear Noor, from us")
    assert page.request.get(desk.url + page.locator("#export").get_attribute("href")).ok
    assert_usable(page)


def test_a_recent_input_is_saved_by_name_and_used_again(desk, page):
    open_graph(desk, page)
    choose(page, "quote")
    press(page, "Start at this node")
    inputs = field(page, "Saved and recent inputs")
    inputs.select_option(inputs.locator("option", has_text=desk.run("large")[:8]).get_attribute("value"))
    expect(field(page, "paid")).to_have_value("500")
    field(page, "Name to save it under").fill(HOSTILE)
    press(page, "Save")
    expect(inputs.locator("optgroup[label=Saved]")).to_have_text(HOSTILE)

    page.reload()
    page.get_by_role("link", name="Pause after").click()
    expect(page.locator(".graph-breakpoint")).to_have_count(1)
    press(page, "Start at this node")
    inputs.select_option(label=HOSTILE)
    expect(field(page, "paid")).to_have_value("500")
    press(page, "Start")
    expect(page.get_by_role("article", name="after quote")).to_contain_text("500")
    press(page, "Stop the replay")
    assert desk.shown_replay(page)["status"] == "cancelled"


def test_the_shape_is_exported_as_mermaid(desk, page):
    open_graph(desk, page)
    press(page, "Mermaid")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    assert download.value.path().read_text().startswith("flowchart TD")


def test_a_gate_set_here_holds_a_live_payment_until_it_is_rejected(desk, page):
    open_graph(desk, page)
    press(page, "Approval gate")
    page.get_by_role("combobox", name="Tool").fill("refund")
    page.get_by_label("Condition").fill("amount >")
    press(page, "Set the gate")
    expect(page.get_by_role("alert")).to_contain_text("The condition")
    page.get_by_label("Condition").fill("amount > `200`")
    page.get_by_label("Hit limit").fill("1")
    assert_usable(page)
    press(page, "Set the gate")
    expect(page.get_by_role("row", name="refund")).to_contain_text("0 of 1")

    claim = CLAIMS[2].replace("large", "live")
    with Process("refunds.py", claim, env=desk.server.env | {"DEBUG": "1"}, cwd=desk.folder) as application:
        page.goto(desk.url + "/approvals")
        expect(page.get_by_role("article")).to_contain_text("approval gate")
        press(page, "Reject…")
        press(page, "Reject the call")
        application.process.wait(90)
        assert "was rejected" in application.log
    assert desk.ledger.read_text() == ""
    desk.server.client.delete(f"/api/v1/runs/{desk.run('live')}").raise_for_status()

    page.goto(desk.url + "/graphs")
    assert_usable(page)
    press(page, "Remove the gate at refund")
    expect(page.get_by_text("Breakpoints in live applications")).to_be_hidden()


def test_a_live_edit_is_asked_for_until_it_fits_and_is_recorded_with_its_author(desk, page):
    graph_id = desk.server.get("/graphs/refund_desk")["id"]
    desk.server.post("/breakpoints", {"node": "quote", "graph_id": graph_id, "hit_limit": 1})
    claim = CLAIMS[0].replace("plain", "edited")
    with Process("refunds.py", claim, env=desk.server.env | {"DEBUG": "1"}, cwd=desk.folder) as application:
        page.goto(desk.url + "/approvals")
        press(page, "Edit…")
        type_json(page, '{"paid": "all"}')
        press(page, "Continue with this edit")
        expect(page.get_by_role("alert")).to_contain_text("expected a whole number")
        type_json(page, '{"paid": 80}')
        press(page, "Continue with this edit")
        application.process.wait(90)
        assert "paid 80" in application.log
    expect(page.locator("#decisions")).to_contain_text("did not fit")

    run = desk.run("edited")
    page.goto(f"{desk.url}/runs/{run}")
    page.locator(".step").filter(has_text="quote").click()
    expect(page.locator("#pane")).to_contain_text(re.compile(r"Edited by\s*local"))
    open_graph(desk, page)
    expect(page.locator("#graph")).to_contain_text("quote")
    expect(page.locator("#graph")).not_to_contain_text("live breakpoint")  # its one hit is spent
    desk.server.client.delete(f"/api/v1/runs/{run}").raise_for_status()


def test_without_a_runner_the_panel_gives_the_command(desk, page, tmp_path):
    (tmp_path / "lonely.py").write_text(
        "import flightreel\nflightreel.init()\n"
        "@flightreel.graph\ndef lonely(text: str):\n    return text\n"
        "lonely('hi')\nflightreel.flush(60)\n"
    )
    python("lonely.py", env=desk.server.env, cwd=tmp_path, check=True)
    page.goto(f"{desk.url}/runs/{desk.server.get('/runs', name='lonely')['items'][0]['id']}")
    press(page, "Replay from this span")
    expect(page.locator("#forecast .command")).to_contain_text("flightreel runner")
    press(page, "Replay")
    expect(page.get_by_role("alert")).to_contain_text("No runner has the graph")
