"""Nothing acts that the person did not mean, and the record of a decision says what happened."""

import pytest
from playwright.sync_api import expect

from tests.support.waiting import until
from tests.web_replay.desk import ORDER, assert_usable, field, press, type_json
from tests.web_replay.test_graphs import choose, open_graph
from tests.web_replay.test_results import held


def waiting(desk):
    return desk.server.get("/pauses")["items"]


def centre(control):
    box = control.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


@pytest.mark.parametrize("first_decided_by", ["the first click", "someone else"])
def test_a_card_that_slides_under_the_pointer_is_not_approved(desk, page, first_decided_by):
    held(desk, 70), held(desk, 30)
    page.goto(desk.url + "/approvals")
    page.clock.install(time="2030-01-01T00:00:00")
    page.clock.pause_at("2030-01-01T00:00:30")  # so that the second click is prompt on any machine
    spot = centre(page.get_by_role("button", name="Run", exact=True).first)
    page.mouse.move(*spot)
    if first_decided_by == "someone else":
        desk.server.post(f"/pauses/{waiting(desk)[0]['id']}", {"action": "continue"})
    else:
        page.mouse.click(*spot)
    expect(page.get_by_role("article")).to_have_count(1)
    assert centre(page.get_by_role("button", name="Run", exact=True)) == spot
    page.mouse.click(*spot)
    page.clock.resume()
    expect(page.locator("#decisions tbody tr").first).to_contain_text("ran")
    assert desk.ledger.read_text() == f"{ORDER} 70\n"
    assert [pause["value"]["amount"] for pause in waiting(desk)] == [30]


def test_the_only_run_button_takes_the_edit_and_stays_in_view(desk, page):
    page.set_viewport_size({"width": 380, "height": 600})
    page.goto(f"{desk.url}/replays/{held(desk, 900)}")
    run = page.get_by_role("button", name="Run").filter(has_not_text="without")
    press(page, "Answer without running…")
    expect(run).to_have_count(0)
    press(page, "Edit…")
    field(page, "amount").fill("9")
    field(page, "amount").press("Enter")
    expect(run).to_be_in_viewport(ratio=1)
    press(page, "Edit…")
    expect(run).to_have_accessible_name("Run with this edit")
    assert len(waiting(desk)) == 1
    run.click()
    desk.shown_replay(page)
    assert desk.ledger.read_text() == f"{ORDER} 9\n"


@pytest.mark.parametrize("times", ["", "2"])
def test_closing_the_panel_cancels_a_replay_whose_runner_is_still_importing(desk, page, times):
    source, slow = desk.source.read_text(), desk.folder / "slow"
    desk.open_panel(page, name="refund")
    press(page, "Allow refund")
    expect(field(page, "Call to allow")).to_have_value("refund")
    if times:
        page.get_by_label("Repeat, with").fill(times)
        page.get_by_label("for real every time").check()
    slow.touch()
    try:
        desk.source.write_text(
            f"{source}\nwhile Path('slow').exists():\n    __import__('time').sleep(0.05)\n"
        )
        press(page, "Replay")
        press(page, "Cancel")
        page.wait_for_url(lambda url: "/runs/" not in url)
    finally:
        slow.unlink()
        desk.source.write_text(source)
    until(lambda: all(replay["ended_at"] for replay in desk.server.get("/replays", limit=2)["items"]))
    assert desk.server.get("/replays", limit=1)["items"][0]["status"] == "cancelled"
    assert desk.ledger.read_text() == ""


def test_an_allowed_call_is_repeated_only_when_that_is_confirmed(desk, page):
    desk.open_panel(page, name="refund")
    press(page, "Allow refund")
    expect(field(page, "Call to allow")).to_have_value("refund")
    page.get_by_label("Repeat, with").fill("2")
    press(page, "Replay")
    expect(page.get_by_role("alert")).to_contain_text("refund would run for real in each of the 2 repeats")
    assert desk.ledger.read_text() == ""
    page.get_by_label("for real every time").check()
    press(page, "Replay")
    expect(page.locator("#progress")).to_contain_text("2 of 2")
    assert desk.ledger.read_text() == f"{ORDER} 100\n" * 2


def test_enter_in_the_name_box_saves_and_starts_nothing(desk, page):
    before = desk.server.get("/replays", limit=1)["items"]
    open_graph(desk, page)
    choose(page, "pay")
    press(page, "Start at this node")
    expect(page.locator(".editor[data-view]")).to_be_visible()
    page.get_by_label("Time limit").press("Enter")
    field(page, "Name to save it under").fill("blank")
    field(page, "Name to save it under").press("Enter")
    expect(page.locator("optgroup[label=Saved]")).to_have_text("blank")
    assert [each["id"] for each in desk.server.get("/replays", limit=1)["items"]] == [b["id"] for b in before]


def test_a_refused_edit_keeps_its_place_and_its_waiting_time(desk, page):
    first = desk.replay(breakpoints=[{"node": "quote"}])
    [asked] = until(lambda: waiting(desk))
    held(desk, 30)
    page.goto(desk.url + "/approvals")
    press(page.get_by_role("article").first, "Edit…")
    type_json(page, '{"paid": "all"}')
    press(page, "Continue with this edit")
    expect(page.get_by_role("article").first).to_contain_text("value refused")
    expect(page.get_by_role("article").first.locator(".refused")).to_have_text('"all"')
    expect(page.locator("#decisions tbody tr").first).to_contain_text("did not fit")
    again = waiting(desk)[0]
    assert (again["replay_id"], again["created_at"]) == (first, asked["created_at"])
    assert desk.server.get(f"/pauses/{asked['id']}")["outcome"] == "unfit"


def test_passing_a_breakpoint_before_a_served_call_is_not_called_running_it(desk, page):
    page.goto(f"{desk.url}/replays/{desk.replay(breakpoints=[{'node': 'refund'}])}")
    press(page, "Continue")
    desk.shown_replay(page)
    expect(page.locator("#decisions .badge")).to_have_text(["continued"])
    assert desk.ledger.read_text() == ""


def test_a_breakpoint_before_a_call_that_is_held_asks_once(desk, page):
    page.goto(f"{desk.url}/replays/{desk.replay(input={'paid': 70}, breakpoints=[{'node': 'refund'}])}")
    press(page, "Run")
    desk.shown_replay(page)
    expect(page.locator("#decisions .badge")).to_have_text(["ran"])
    assert desk.ledger.read_text() == f"{ORDER} 70\n"


def test_a_gate_is_tried_on_recent_calls_and_one_that_cannot_match_is_refused(desk, page):
    open_graph(desk, page)
    press(page, "Approval gate")
    expect(page.locator("#node-names option").first).to_have_attribute("value", "refund")
    page.get_by_label("Tool").fill("Refund")
    press(page, "Set the gate")
    expect(page.get_by_role("alert")).to_contain_text("Did you mean 'refund'?")
    page.get_by_label("Tool").fill("refund")
    page.get_by_label("Condition").fill("input.amount > `200`")
    expect(page.locator("#trial")).to_contain_text("Their fields are: amount, order")
    page.get_by_label("Condition").fill("amount > `200`")
    expect(page.locator("#trial")).to_contain_text("stopped 1 of the last 4 steps")
    assert_usable(page)
    assert desk.server.get("/breakpoints")["items"] == []


def test_a_mistyped_breakpoint_is_refused_in_the_panel(desk, page):
    desk.open_panel(page)
    press(page, "Breakpoint")
    field(page, "Where to pause").fill("darft")
    press(page, "Replay")
    expect(page.get_by_role("alert")).to_contain_text("Did you mean 'draft'?")


def test_compare_takes_the_address_of_a_replays_page(desk):
    replay = desk.replay()
    until(lambda: desk.server.get(f"/replays/{replay}", wait=5)["ended_at"])
    sides = {"a": desk.run("large"), "b": f"{desk.url}/replays/{replay}?fold=false#steps"}
    assert 'id="verdict"' in desk.server.client.get("/compare", params=sides).text
