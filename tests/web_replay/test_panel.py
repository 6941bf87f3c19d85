import json

from playwright.sync_api import expect

from tests.support.processes import Runner
from tests.web_replay.desk import HOSTILE, ODD, ORDER, assert_usable, field, press, type_json


def test_an_unedited_replay_reproduces_the_run_and_pays_nobody(desk, page):
    desk.open_panel(page)
    expect(page.locator(".forecast > div").filter(has=page.locator(".badge.held"))).to_contain_text("refund")
    assert_usable(page)
    press(page, "Replay")
    assert desk.shown_replay(page)["request"]["input"] is None
    expect(page.locator("#verdict")).to_contain_text("Reproduced: no differences")
    assert desk.ledger.read_text() == ""


def test_a_runner_that_leaves_while_the_panel_is_open_does_not_stop_the_replay(desk, page):
    with Runner(desk.server, "refunds.py", cwd=desk.folder):
        desk.open_panel(page)
        expect(page.locator("[name=runner_id] option:checked")).to_contain_text("Any of")
    press(page, "Replay")
    assert desk.shown_replay(page)["status"] == "ok"


def test_an_edit_in_either_view_changes_nothing_else(desk, page):
    desk.open_panel(page, "odd")
    field(page, "This node only").check()
    expect(field(page, "customer")).to_have_value(HOSTILE)
    field(page, "order").fill(str(ORDER + 1))
    expect(page.locator(".editor-note")).to_have_text("1 field edited")
    press(page, "JSON")
    expect(page.locator(".cm-content")).to_contain_text(str(ORDER + 1))
    assert_usable(page)
    press(page, "Form")
    field(page, "paid").fill(str(ORDER))
    page.keyboard.press("Control+Enter")
    sent = desk.shown_replay(page)["request"]["input"]
    assert (sent["order"]["$value"], sent["paid"], sent["customer"]) == (str(ORDER + 1), ORDER, HOSTILE)
    assert json.dumps(sent["extra"]) == json.dumps(ODD)


def test_reset_brings_the_recorded_input_back(desk, page):
    desk.open_panel(page)
    field(page, "paid").fill("7")
    page.keyboard.press("Escape")
    expect(page.locator("#toasts")).to_contain_text("Escape again")
    press(page, "Reset")
    expect(field(page, "paid")).to_have_value("100")


def test_text_that_is_not_json_is_refused_at_its_line_and_kept(desk, page):
    desk.open_panel(page)
    type_json(page, '{"paid": 5,\n"order" 1}')
    press(page, "Form")
    expect(page.locator(".editor-note")).to_contain_text("once this is valid JSON")
    press(page, "Replay")
    expect(page.get_by_role("alert")).to_contain_text("line 2, column 9")
    expect(page.locator(".cm-content .refused")).to_have_text("1}")
    expect(page.locator(".cm-content")).to_contain_text('"order" 1}')


def test_the_runners_refusal_appears_beside_its_field(desk, page):
    desk.open_panel(page)
    type_json(page, '{"paid": 5, "items": [{"name": "mug", "count": "many"}]}')
    press(page, "Replay")
    expect(page.get_by_role("alert")).to_contain_text("items[0].count")
    expect(page.locator(".cm-content .refused")).to_have_text('"many"')
    press(page, "Form")
    expect(page.locator(".entry").filter(has=field(page, "count"))).to_contain_text("whole number")
    field(page, "Type of count").select_option("integer")
    field(page, "This node only").check()
    press(page, "Replay")
    assert desk.shown_replay(page)["output"] == {"amount": 5}


def test_a_failure_is_fixed_by_adding_an_item_and_stubbing_the_payment(desk, page):
    desk.open_panel(page, "empty")
    press(page, "Add item")
    press(page, "Stub a call")
    field(page, "Call to stub").fill("refund")
    type_json(page, '"pretended"')
    press(page, "Replay")
    assert desk.shown_replay(page)["output"]["receipt"] == "pretended"
    expect(page.locator("#verdict")).to_contain_text("Fixed")
    expect(page.locator(".first")).to_contain_text("ZeroDivisionError")
    assert desk.ledger.read_text() == ""
    assert_usable(page)

    press(page, "Edit and replay again")
    expect(field(page, "Call to stub")).to_have_value("refund")
    expect(page.locator(".editor-note").first).to_have_text("1 field edited")


def test_an_allowed_call_runs_with_edited_arguments(desk, page):
    desk.open_panel(page, name="refund")
    field(page, "amount").fill("80")
    press(page, "Allow refund")
    expect(page.locator(".forecast > div").first).to_contain_text("refund")
    press(page, "Replay")
    assert desk.shown_replay(page)["status"] == "ok"
    assert desk.ledger.read_text() == f"{ORDER} 80\n"


def test_a_calls_result_can_be_replaced(desk, page):
    desk.open_panel(page, name="refund")
    field(page, "Replace the result").check()
    type_json(page, '"declined"')
    press(page, "Replay")
    assert desk.shown_replay(page)["output"]["receipt"] == "declined"
    assert desk.ledger.read_text() == ""


def test_a_masked_value_is_named_before_the_click(desk, page):
    desk.open_panel(page, "secret")
    expect(page.locator(".panel .notice")).to_contain_text("input.extra.password")


def test_a_breakpoint_set_on_the_graph_lets_the_state_be_edited_and_stepped(desk, page):
    desk.open_panel(page)
    press(page.locator("#panel-graph"), "draft")
    expect(page.locator("#panel-graph .graph-breakpoint")).to_have_count(1)
    press(page, "Replay")
    pause = page.get_by_role("article", name="before draft")
    press(pause, "Edit…")
    type_json(page, '{"customer": 5}')
    press(pause, "Step with this edit")
    expect(page.locator(".cm-content .refused")).to_have_text("5")
    type_json(page, '{"customer": "Lee"}')
    press(pause, "Step with this edit")
    press(page.get_by_role("article", name="before sign"), "Continue")
    assert desk.shown_replay(page)["output"]["note"] == "Dear Lee, from us"
