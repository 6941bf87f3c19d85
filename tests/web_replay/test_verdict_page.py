import pytest
from playwright.sync_api import expect

from tests.support.waiting import until
from tests.web_replay.desk import assert_usable


@pytest.fixture
def change(desk):
    source = desk.source.read_text()
    yield lambda old, new: desk.source.write_text(source.replace(old, new))
    desk.source.write_text(source)


def ended(desk, replay):
    return until(lambda: (now := desk.server.get(f"/replays/{replay}", wait=5))["ended_at"] and now)


def test_an_inconclusive_replay_names_its_cause_and_what_to_do(desk, page, change):
    change('state["paid"] //', 'state["extra"].paid //')
    replay = ended(desk, desk.replay(input={"extra": {"$type": "opaque", "$class": "bank:Client"}}))
    page.goto(f"{desk.url}/replays/{replay['id']}")

    assert replay["verdict"] == "inconclusive"
    expect(page.locator("#verdict h2")).to_have_text("Inconclusive")
    expect(page.locator("#verdict")).to_contain_text("replay_context")
    expect(page.locator("#caveats")).to_contain_text("lost value")
    assert_usable(page)


def test_a_rehearsed_tool_is_shown_as_rehearsed(desk, page, change):
    change("paid {amount}", "sent {amount}")
    replay = ended(desk, desk.replay(step="pay"))
    page.goto(f"{desk.url}/replays/{replay['id']}")

    assert replay["verdict"] == "diverged"
    expect(page.locator("#steps .badge.rehearsed")).to_have_text("rehearsed")
    steps = desk.server.get(f"/runs/{replay['run_id']}/steps")["items"]
    (refund,) = [step for step in steps if step["rehearsed"]]
    page.goto(f"{desk.url}/runs/{replay['run_id']}/steps/{refund['id']}")
    expect(page.locator(".pane-header")).to_contain_text("rehearsed")
