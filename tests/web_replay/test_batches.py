import pytest
from playwright.sync_api import expect

from tests.support.waiting import until
from tests.web_replay.desk import assert_usable, field, press


@pytest.mark.slow
def test_a_fix_is_tried_on_the_recorded_runs(desk, page):
    broken = desk.source.read_text()
    desk.source.write_text(broken.replace('state["paid"] // len(state["items"])', 'min(state["paid"], 100)'))
    try:
        page.goto(f"{desk.url}/batches/new?name=refund_desk&node=quote")
        page.get_by_label("A run is right if").fill("amount == paid")
        assert_usable(page)
        press(page, "Start the batch")
        expect(page.get_by_role("alert")).to_contain_text("Write output.amount")
        page.get_by_label("A run is right if").fill("output.amount == input.paid")
        press(page, "Start the batch")
        expect(page.locator("#progress")).to_contain_text("5 of 5 replays ended")
    finally:
        desk.source.write_text(broken)
    expect(page.locator("#classes a")).to_have_text(
        ["1 fixed", "0 still failing", "1 newly failing", "0 changed", "3 unchanged", "0 held"]
    )
    expect(page.locator("#regressed")).to_be_visible()
    assert_usable(page)
    page.get_by_role("link", name="newly failing").click()
    expect(page.locator("#items tbody tr")).to_have_count(1)
    page.get_by_role("link", name="Diff of replay").click()
    expect(page.locator("#changes .line")).to_contain_text(["500", "100"])
    expect(page.locator("#code")).to_contain_text("quote changed")


def test_a_repeated_replay_groups_its_outcomes(desk, page):
    desk.open_panel(page)
    field(page, "This node only").check()
    page.get_by_label("Repeat").fill("3")
    page.get_by_label("Group the outcomes by").fill("output.amount")
    press(page, "Replay")
    expect(page.locator(".outcome strong")).to_have_text(["3 of 3", "100"])
    assert_usable(page)
    page.get_by_role("link", name="Batches", exact=True).click()
    expect(page.get_by_role("row", name="One replay, 3 times")).to_contain_text("3 unchanged")
    assert_usable(page)


def test_a_batch_can_be_cancelled(desk, page):
    repeated = {"run_id": desk.run("plain"), "step_id": "quote"}
    batch = desk.server.post("/batches", {"repeat": repeated, "times": 1000, "parallel": 1})
    page.goto(f"{desk.url}/batches/{batch['id']}")
    press(page, "Cancel")
    expect(page.locator("#progress")).to_contain_text("cancelled")


def test_a_batchs_rows_show_a_calls_result_and_give_advice_that_its_form_can_follow(desk):
    def report(**options):
        repeated = {"run_id": desk.run("plain"), "step_id": "refund", "scope": "node", **options}
        batch = desk.server.post("/batches", {"repeat": repeated, "times": 2})["id"]
        until(lambda: desk.server.get(f"/batches/{batch}")["status"] == "done")
        return desk.server.client.get(f"/batches/{batch}").text.partition('id="items"')[2]

    assert report(stubs={"refund": "pretended"}).count("pretended") == 2
    held = report()
    assert "Stub it to go further" in held and "--allow" not in held
