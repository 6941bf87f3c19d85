from playwright.sync_api import expect

from tests.support.waiting import until
from tests.web_replay.desk import HOSTILE, ORDER, assert_usable, field, press, type_json


def held(desk, paid):
    replay = desk.replay(input={"paid": paid})
    until(lambda: desk.server.get(f"/replays/{replay}", wait=5)["status"] == "paused")
    return replay


def test_the_inbox_fills_live_and_keeps_what_is_being_typed(desk, page):
    page.goto(desk.url + "/approvals")
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    held(desk, 70)
    first = page.get_by_role("article").first
    press(first, "Edit…")
    field(first, "amount").fill("65")
    held(desk, 30)
    expect(page.get_by_role("article").locator(".line.added")).to_contain_text(["70", "30"])
    assert_usable(page)
    press(first, "Run with this edit")
    expect(page.locator("#decisions tbody tr").first).to_contain_text("edited, ran")
    until(lambda: desk.ledger.read_text() == f"{ORDER} 65\n")


def test_the_second_person_is_told_who_decided(desk, page):
    held(desk, 70)
    page.route("**/live*", lambda route: route.fulfill(content_type="text/event-stream"))
    page.goto(desk.url + "/approvals")
    desk.server.post("/pauses/" + desk.server.get("/pauses")["items"][0]["id"], {"action": "reject"})
    press(page, "Run")
    expect(page.locator("#toasts")).to_contain_text("local already decided this")
    assert desk.ledger.read_text() == ""
    page.errors.clear()


def test_a_rejected_call_does_not_run_and_its_caller_hears_why(desk, page):
    page.goto(f"{desk.url}/replays/{held(desk, 70)}")
    press(page, "Reject…")
    page.get_by_label("Reason").fill("too generous")
    press(page, "Reject the call")
    assert "too generous" in str(desk.shown_replay(page))
    assert desk.ledger.read_text() == ""


def test_an_interrupt_is_answered_in_place(desk, page):
    page.goto(f"{desk.url}/replays/{desk.replay(input={'paid': 2000}, stubs={'refund': 'ok'})}")
    expect(page.get_by_role("article")).to_contain_text("Who signs?")
    type_json(page, '"Ana"')
    press(page, "Send this answer")
    assert desk.shown_replay(page)["output"]["note"] == "Dear Kim, from Ana"


def test_a_waiting_replay_can_be_cancelled(desk, page):
    page.goto(f"{desk.url}/replays/{held(desk, 70)}")
    assert_usable(page)
    press(page, "Cancel")
    expect(page.locator("#verdict")).to_contain_text("Cancelled")
    expect(page.get_by_role("article")).to_have_count(0)


def test_a_refused_replay_reopens_with_the_refusal_at_its_field(desk, page):
    page.goto(f"{desk.url}/replays/{desk.replay(input={'paid': 'lots'})}")
    expect(page.locator("#verdict")).to_contain_text("Refused")
    press(page, "Edit and replay again")
    expect(field(page, "paid")).to_have_value("lots")
    expect(field(page, "paid")).to_have_attribute("aria-invalid", "true")


def test_unchanged_steps_fold_and_unfold(desk, page):
    page.goto(f"{desk.url}/replays/{desk.replay()}")
    desk.shown_replay(page)
    expect(page.get_by_text("unchanged steps")).to_be_visible()
    expect(page.locator(".name", has_text="draft")).to_be_hidden()
    page.get_by_role("link", name="Show unchanged").click()
    page.locator(".name", has_text="draft").click()
    expect(page.locator("details[open] .value").filter(has_text="Output")).to_contain_text("Dear Kim")


def test_any_two_runs_compare_and_their_text_stays_text(desk, page):
    page.goto(f"{desk.url}/compare?a={desk.run('plain')}&b=nonsense")
    expect(page.locator(".form-error")).to_contain_text("nonsense")
    assert_usable(page)
    field(page.locator("form"), "First run").fill(f"{desk.url}/runs/{desk.run('plain')}")
    page.get_by_role("link", name=desk.run("odd")[:8]).click()
    expect(page.locator("#verdict")).to_contain_text("Diverged")
    expect(page.locator("#changes")).to_contain_text(HOSTILE)
    assert_usable(page)
