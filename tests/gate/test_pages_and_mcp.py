import os
import sys

import pytest
from mcp import StdioServerParameters
from playwright.sync_api import expect

from tests.exports.test_mcp import talk
from tests.web_replay.desk import assert_usable, press


@pytest.mark.slow
def test_a_coding_agent_tries_its_change_and_cannot_run_code_of_its_own(repo):
    repo.edit("if paid < 0:", "if paid > 100:")
    arguments = ["-m", "flightreel", "mcp", "--app", "desk.py"]
    server = StdioServerParameters(
        command=sys.executable, args=arguments, cwd=repo.root, env=os.environ | repo.env
    )

    async def conversation(client, call):
        report = await call("try_change", base="main")
        assert "1 newly failing: quote raises ValueError" in report and "\x1b" not in report, report
        assert await call("read_batch", batch=report.split()[1]) == report
        assert "only JMESPath" in await call("try_change", check="os:abort")

    talk(server, conversation)


@pytest.mark.slow
def test_the_report_is_read_compared_and_downloaded(repo, page):
    repo.edit("if paid < 0:", "if paid > 100:")
    repo.edit("kindly", "curtly")
    repo.edit("will write to", "will call")
    batch = repo.gate("--base", "main")
    other = repo.gate("answer", "--app", "desk.py", "--check", "length(output) < `10`")

    page.goto(f"{repo.server.url}/batches/{batch['id']}")
    expect(page.locator("#differences")).to_contain_text("quote raises ValueError")
    expect(page.locator("#differences")).to_contain_text("<b>@everyone</b>")
    expect(page.locator("#changed-code li").first).to_contain_text("node escalate")
    expect(page.locator("#figures")).to_contain_text("Cost")
    assert_usable(page)
    assert "quote raises ValueError" in page.request.get(f"{page.url}/report.md").text()
    page.get_by_role("link", name="Compare").click()
    page.locator(f"a[href$='{other['id']}']").click()
    expect(page.locator("#runs tbody tr")).to_have_count(2)
    assert_usable(page)


def test_a_suite_is_filled_from_a_run_a_list_and_a_failure_group(repo, page):
    def add(name, size):
        press(page, "Add to a suite")
        page.get_by_role("combobox", name="Suite").fill(name)
        assert_usable(page)
        page.get_by_role("button", name="Add", exact=True).click()
        if size:
            expect(page.locator(".page-header")).to_contain_text(f"{size}, kept from retention")

    url = repo.server.url
    page.goto(f"{url}/runs/{repo.runs['500']}")
    press(page, "More actions")
    add("a/b", None)
    expect(page.get_by_role("alert")).to_contain_text("A suite's name")
    page.errors.clear()
    page.get_by_role("combobox", name="Suite").fill("big café")
    press(page, "Add")
    expect(page.locator(".page-header")).to_contain_text("1 run, kept")
    page.goto(f"{url}/runs?service={repo.service}&node=answer")
    add("big café", "3 runs")
    page.goto(f"{url}/failures?service={repo.service}")
    page.get_by_role("button", name="Resolve or mute").click()
    add("big café", "4 runs")
    assert_usable(page)
    press(page, f"Remove {repo.runs['-1'][:8]} from the suite")
    expect(page.locator("tbody tr")).to_have_count(3)
    press(page, "Delete")
    press(page, "Delete suite")
    expect(page).to_have_url(f"{url}/suites")
    expect(page.locator("main")).not_to_contain_text("big café")
