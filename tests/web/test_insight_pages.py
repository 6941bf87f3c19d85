import re

from playwright.sync_api import expect

from tests.web.checks import assert_accessible, assert_fits_a_phone, confirm_deletion
from tests.web.traces import support_run, unique


def test_a_thread_reads_as_a_conversation_and_grows(page, server):
    name, thread = unique(), unique("a/../b?&#")
    support_run(name, thread=thread, said="First question").send(server)
    page.goto(f"{server.url}/threads")
    page.get_by_label("Search").fill(thread)
    expect(page.locator("tbody tr")).to_have_count(1)
    assert_accessible(page)
    page.get_by_role("link", name=thread).click()
    expect(page.locator(".said")).to_contain_text(["First question", "Your refund is on its way."])

    support_run(name, thread=thread, said="Second question", fails=True).send(server)
    expect(page.locator(".turn").last).to_contain_text(re.compile("Second question.*KeyError", re.S))
    assert_accessible(page)
    assert_fits_a_phone(page)

    confirm_deletion(page, "Delete thread", f"{server.url}/threads")
    assert server.get("/runs", name=name)["items"] == []


def test_a_failure_group_names_its_first_version_and_leads_to_its_runs(page, server):
    name = unique()
    support_run(name, code="good").send(server)
    support_run(name, code="broken", fails=True).send(server)
    latest = support_run(name, code="later", fails=True).send(server)
    page.goto(f"{server.url}/failures?name={name}")
    group = page.locator("tbody tr")
    expect(group).to_contain_text([re.compile(f"KeyError.*{name} / tools.*introduced in broken", re.S)])
    expect(group.get_by_role("link", name=latest.id[:8])).to_have_attribute(
        "href", f"/runs/{latest.id}/steps/{latest.ids['lookup'][1]}"
    )
    expect(group.get_by_role("link", name="Try a fix")).to_have_attribute(
        "href", re.compile(rf"/batches/new\?name={name}.*&failed_node=tools.*error_type=KeyError")
    )
    assert_accessible(page)
    assert_fits_a_phone(page)
    group.get_by_role("link", name="KeyError").click()
    expect(page.locator("tbody .status")).to_have_text(["failed", "failed"])


def test_nodes_carry_their_figures_and_an_unknown_model_has_no_cost(page, server):
    priced, unpriced = unique(), support_run(model="our-own-model").send(server)
    support_run(priced).send(server)
    support_run(priced, fails=True).send(server)
    page.goto(f"{server.url}/nodes?name={priced}")
    expect(
        page.get_by_role("link", name=re.compile(r"^tools, failed, 3 calls · 33\.3% failed"))
    ).to_be_visible()
    expect(page.get_by_role("link", name=re.compile(r"^plan, .*4,400 tokens · \$0\.0140"))).to_be_visible()
    assert_accessible(page)

    page.get_by_label("Graph", exact=True).select_option(unpriced.name)
    expect(page.get_by_text("No price is known for our-own-model")).to_be_visible()
    expect(page.get_by_role("link", name=re.compile(r"^plan, .*2,200 tokens$"))).to_be_visible()
    expect(page.locator("#results")).not_to_contain_text("$")
    assert_fits_a_phone(page)
