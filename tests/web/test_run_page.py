import random
import re

from playwright.sync_api import expect

from flightreel.core import spanformat
from tests.web.checks import assert_accessible, assert_fits_a_phone, confirm_deletion
from tests.web.traces import EDGES, Trace, deep_run, image_run, support_run, unique, wide_run


def selected(page):
    return page.get_by_role("treeitem", selected=True)


def title(page):
    return page.locator("#pane h2")


def test_it_opens_on_the_cause_with_library_frames_folded(page, server):
    run = support_run(fails=True).send(server)
    page.goto(run.url(server))
    expect(selected(page)).to_have_attribute("data-step", run.ids["lookup"][1])
    expect(page.locator("#pane").get_by_text("KeyError: 'order_id'")).to_be_visible()
    expect(page.get_by_text('return ORDERS[arguments["order_id"]]')).to_be_visible()
    expect(page.get_by_text("task.proc.invoke")).to_be_hidden()
    page.get_by_text("2 library frames").click()
    expect(page.get_by_text("task.proc.invoke")).to_be_visible()
    expect(page.locator("#run-header")).to_contain_text("$0.0070")
    expect(page.locator(".graph-node.selected")).to_have_attribute("aria-label", "tools ×2, failed")
    assert_accessible(page)
    assert_fits_a_phone(page)
    page.locator("#run-header").get_by_text("KeyError: 'order_id'").click()
    expect(page.get_by_text('return ORDERS[arguments["order_id"]]')).to_be_in_viewport()


def test_each_step_has_a_url_and_back_restores_the_selection(page, server):
    run = support_run().send(server)
    page.goto(run.url(server))
    page.get_by_role("link", name="plan ×2").click()
    page.get_by_role("link", name="Visit 2").click()
    expect(page).to_have_url(run.url(server, "plan", 2))
    page.keyboard.press("j")
    expect(page).to_have_url(run.url(server, "gpt-4o", 2))
    expect(page.locator(".tool-call")).to_contain_text(re.compile(r"lookup.*A-1042.*paid 80", re.S))
    expect(page.locator(".message.produced")).to_contain_text("Your refund is on its way.")
    page.emulate_media(color_scheme="dark")
    assert_accessible(page)

    page.go_back()
    expect(title(page)).to_have_text("plan")
    expect(selected(page)).to_have_attribute("data-step", run.ids["plan"][1])
    page.keyboard.press("ArrowLeft")
    expect(page.get_by_role("treeitem", name="gpt-4o")).to_have_count(1)


def test_following_a_value_shows_the_step_that_changed_it(page, server):
    run = support_run().send(server)
    page.goto(run.url(server))
    page.get_by_role("link", name="address").last.click()
    expect(title(page)).to_have_text("Following address")
    expect(page.locator("#pane del")).to_have_text("Office Park")
    expect(page.locator("#pane ins")).to_have_text("Home Street")
    expect(page.get_by_role("treeitem", name="changed it")).to_have_attribute(
        "data-step", run.ids["tools"][0]
    )
    assert_accessible(page)

    page.reload()
    page.locator("#pane").get_by_role("link", name="tools").click()
    page.get_by_role("link", name="State", exact=True).click()
    expect(page.locator(".change")).to_contain_text(
        [re.compile(r"address.*−1 Office Park.*\+1 Home Street", re.S)]
    )


def test_a_running_run_grows_without_losing_the_selection(page, server):
    run = Trace()
    root = run.graph(EDGES, ms=None)
    plan = run.node("plan", root, 1, at=1, ms=None, input={"n": 1})
    page.goto(run.send(server).url(server, "plan"))
    expect(page.get_by_text("None yet: the step is running.")).to_be_visible()

    run.node("plan", root, 1, at=1, id=plan, input={"n": 1}, output={"verdict": "go on"})
    run.node("answer", root, 2, at=3)
    run.graph(EDGES, ms=5, id=root)
    run.send(server)
    expect(page.get_by_role("treeitem")).to_have_count(3)
    expect(page.get_by_text("go on")).to_be_visible()
    expect(page.locator("#run-header .status")).to_have_text("ok")
    expect(page.get_by_role("link", name="answer, ok")).to_be_visible()
    expect(selected(page)).to_have_attribute("data-step", plan)


def test_ten_thousand_steps_are_drawn_by_the_window_and_all_reachable(page, server):
    run = wide_run(10_000).send(server)
    page.goto(run.url(server))
    expect(selected(page)).to_contain_text("tool 9999")
    expect(selected(page)).to_be_in_viewport()
    assert page.get_by_role("treeitem").count() < 100

    page.get_by_role("tree").press("Home")
    expect(title(page)).to_have_text(run.name)
    page.get_by_role("tree").evaluate("list => list.scrollTop = 5002 * 32")
    page.get_by_role("treeitem", name="tool 5005").click()
    expect(title(page)).to_have_text("tool 5005")

    page.get_by_role("button", name="Fold all", exact=True).click()
    page.keyboard.press("e")
    expect(selected(page)).to_contain_text("tool 9999")
    page.get_by_label("Search steps").fill("needle")
    expect(page.get_by_role("treeitem")).to_contain_text(["tool 9999"])
    expect(page.get_by_text("1 found")).to_be_visible()


def test_the_page_of_ten_thousand_steps_with_uneven_times_is_under_250_kb(server):
    trace, chance = Trace(), random.Random(0)
    root, at = trace.graph(ms=10**7), 0
    for index in range(1, 10_000):
        at += chance.uniform(0, 900)
        trace.step("tool", f"tool {index}", root, at=at, ms=chance.uniform(0, 900))
    page = server.client.get(trace.send(server).url(server))
    assert 'id="outline"' in page.text and len(page.content) < 250_000


def test_the_last_of_two_thousand_levels_is_reachable_and_readable(page, server):
    page.goto(deep_run(2000).send(server).url(server))
    page.get_by_role("tree").press("End")
    expect(title(page)).to_have_text("level 2000")
    expect(selected(page).locator(".step-name")).to_be_in_viewport(ratio=1)


def test_large_values_stay_on_the_server_until_asked_for(page, server):
    run = image_run(1300).send(server)
    assert len(server.client.get(f"/runs/{run.id}").content) < 50_000
    page.goto(run.url(server, "gpt-4o"))
    expect(page.get_by_alt_text("Image in this message")).to_have_js_property("naturalWidth", 1300)

    run = Trace()
    run.graph(input={"text": "word " * 1000 + "THE END", "many": list(range(150)), "id": 2**63 - 1})
    page.goto(run.send(server).url(server))
    expect(page.get_by_text("THE END")).to_have_count(0)
    page.get_by_role("button", name="Show all 5,007 characters").click()
    expect(page.get_by_text("THE END")).to_be_visible()
    page.get_by_role("button", name="Show more (50 left)").click()
    expect(page.locator(".number", has_text="149")).to_be_visible()
    expect(page.get_by_text("9223372036854775807")).to_be_visible()
    page.get_by_role("button", name="Raw JSON of Input").click()
    expect(page.locator(".raw").first).to_contain_text('"id": 9223372036854775807')


def test_marks_and_notes_are_kept_and_an_admin_can_delete_the_run(page, server):
    run = support_run().send(server)
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.goto(run.url(server, "answer"))
    page.get_by_role("button", name="Mark wrong").click()
    expect(page.get_by_role("button", name="Marked wrong", pressed=True)).to_be_visible()
    page.get_by_role("button", name="Pin").click()
    expect(page.get_by_role("button", name="Pinned", pressed=True)).to_be_visible()
    assert server.get(f"/runs/{run.id}").items() >= {"pinned": True, "marked_wrong": True}.items()

    page.get_by_role("button", name="Add a note").click()
    page.get_by_role("textbox", name="Note").press_sequentially("jerk reply")
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("dialog")).to_have_count(0)
    page.keyboard.press("c")
    expect(page.get_by_text("Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == run.url(server, "answer")
    page.reload()
    expect(page.locator(".note p")).to_have_text("jerk reply")
    page.get_by_role("button", name="Delete this note").click()
    expect(page.locator(".note")).to_have_count(0)

    page.get_by_role("button", name="More actions").click()
    confirm_deletion(page, "Delete run", f"{server.url}/runs")
    assert server.client.get(f"/api/v1/runs/{run.id}").status_code == 404


def test_a_pause_and_its_resume_link_to_each_other(page, server):
    paused, thread = Trace(), unique("thread")
    root = paused.graph(EDGES, thread=thread, status="paused")
    paused.node("plan", root, 1, status="paused", output="Spend 400?")
    resumed = Trace(paused.name)
    resumed.graph(EDGES, thread=thread, attributes={spanformat.RESUMES: True})
    resumed.send(server)
    page.goto(paused.send(server).url(server))
    expect(title(page)).to_have_text("plan")
    expect(page.get_by_text("Spend 400?")).to_be_visible()
    page.get_by_role("link", name=resumed.id[:8]).click()
    expect(page.get_by_text(f"This run resumes {paused.id[:8]}")).to_be_visible()


def test_shortcuts_are_listed_and_can_be_switched_off(page, server):
    run = support_run().send(server)
    page.goto(run.url(server))
    page.keyboard.press("?")
    expect(page.get_by_role("dialog")).to_contain_text("Next error")
    page.keyboard.press("Escape")
    page.get_by_role("button", name="Preferences").click()
    page.get_by_role("radio", name="Off").check()
    page.keyboard.press("j")
    assert selected(page).get_attribute("data-step") == run.ids[run.name][0]
