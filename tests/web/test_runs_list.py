import re
from datetime import UTC, datetime

from playwright.sync_api import expect

from tests.support.processes import Server
from tests.web.checks import assert_accessible, assert_fits_a_phone
from tests.web.traces import MS, Trace, support_run, unique


def rows(page):
    return page.locator("tbody tr")


def wait_until_live(page):
    expect(page.locator("#connection")).to_have_attribute("data-state", "live")


def at_noon(day):
    return int(datetime(2026, 3, day, 12, tzinfo=UTC).timestamp()) * 1000 * MS


def test_filters_live_in_the_url_and_back_undoes_them(page, server):
    name = unique()
    support_run(name, fails=True).send(server)
    support_run(name, said="请送到办公室").send(server)
    page.goto(f"{server.url}/runs?name={name}")
    expect(rows(page)).to_have_count(2)
    expect(page.locator("figure.chart")).to_have_count(3)
    assert_accessible(page)

    page.get_by_label("Status").select_option("failed")
    expect(page).to_have_url(f"{server.url}/runs?name={name}&status=failed")
    expect(rows(page)).to_have_text([re.compile("KeyError: 'order_id'")])
    page.go_back()
    expect(rows(page)).to_have_count(2)

    page.keyboard.press("/")
    page.keyboard.insert_text("办公")
    expect(rows(page)).to_have_text([re.compile("请送到办公室")])

    page.get_by_label("Search").fill("")
    page.get_by_role("button", name="Filters").click()
    page.get_by_label("Tool argument").fill("id=7")
    page.get_by_role("button", name="Apply").click()
    expect(rows(page).locator(".status")).to_have_text(["failed"])
    expect(page.get_by_role("link", name="Try a fix")).to_have_attribute(
        "href", f"/batches/new?name={name}&argument=id%3D7"
    )
    assert_fits_a_phone(page)


def test_no_match_names_the_filters_and_offers_to_drop_one(page, server):
    run = support_run().send(server)
    page.goto(f"{server.url}/runs?name={run.name}&user=nobody")
    expect(page.get_by_role("heading", name="No runs match")).to_be_visible()
    page.get_by_role("link", name="User nobody").click()
    expect(rows(page)).to_have_count(1)


def test_a_chart_bar_narrows_the_range_and_times_follow_the_chosen_zone(browser, server):
    name = unique()
    for day in (1, 20):
        support_run(name, start_ns=at_noon(day)).send(server)
    with browser.new_context(timezone_id="Asia/Tokyo") as context:
        page = context.new_page()
        page.goto(f"{server.url}/runs?name={name}")
        page.locator("figure.chart a").first.click()
        expect(rows(page).locator("time")).to_have_text([re.compile("Mar 1, .*21:00")])
        expect(page.locator("[name=since]")).to_have_value("2026-03-01T21:00")

        page.get_by_role("button", name="Asia/Tokyo").click()
        page.get_by_role("radio", name="UTC").check()
        page.get_by_role("radio", name="Dark").check()
        page.reload()
        expect(rows(page).locator("time")).to_have_text([re.compile("Mar 1, .*12:00")])
        expect(page.locator("[name=since]")).to_have_value("2026-03-01T12:00")
        expect(page.locator("body")).to_have_css("background-color", "rgb(17, 20, 24)")


def test_paging_goes_both_ways_and_keys_open_a_row(page, server):
    name = unique()
    made = [Trace(name, start_ns=at_noon(1) + index * MS) for index in range(52)]
    for trace in made:
        trace.graph()
        trace.send(server)
    page.goto(f"{server.url}/runs?name={name}")
    page.get_by_role("link", name="Older").click()
    expect(rows(page)).to_have_count(2)
    page.get_by_role("link", name="Newer").click()
    expect(rows(page)).to_have_count(50)
    page.wait_for_load_state()
    for key in ("j", "j", "j", "k", "Enter"):
        page.keyboard.press(key)
    expect(page).to_have_url(made[-2].url(server))


def test_new_runs_wait_behind_a_banner_and_a_running_row_ends_in_place(page, server):
    running = Trace()
    root = running.graph(ms=None)
    running.send(server)
    page.goto(f"{server.url}/runs?name={running.name}")
    expect(rows(page)).to_contain_text(["running"])
    wait_until_live(page)
    page.keyboard.press("j")

    support_run(running.name).send(server)
    running.graph(id=root)
    running.send(server)
    banner = page.get_by_role("link", name="1 new run: show")
    expect(banner).to_be_visible()
    expect(rows(page).locator(".status")).to_have_text(["ok"])
    expect(page.locator(".row-link")).to_be_focused()
    banner.click()
    expect(rows(page)).to_have_count(2)


def test_an_empty_server_teaches_shows_its_first_run_and_says_when_it_is_gone(page, tmp_path):
    with Server(f"sqlite:///{tmp_path}/empty.db") as server:
        page.goto(server.url)
        expect(page.get_by_text(f'flightreel.init(endpoint="{server.url}")')).to_be_visible()
        assert_accessible(page)
        wait_until_live(page)
        trace = Trace()
        trace.graph(attributes={"flightreel.dropped": 3})
        trace.send(server)
        expect(rows(page)).to_contain_text([trace.name])
        expect(page.locator("figure.chart")).to_have_count(3)
        page.reload()
        expect(page.get_by_role("button", name="3 spans dropped")).to_be_visible()
        wait_until_live(page)
        assert not page.errors
    expect(page.get_by_text("Connection lost")).to_be_visible()
    page.goto("about:blank")
    page.errors.clear()
