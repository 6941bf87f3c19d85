from playwright.sync_api import expect

from tests.support.processes import python

APP = """
import sqlite3, flightreel
flightreel.init(service="many_queries")

@flightreel.graph
def stocktake():
    shop = sqlite3.connect("shop.db")
    for number in range(1000):
        shop.execute("SELECT ? AS number, '<b>tea</b>' AS name, 'plum' AS password", [number]).fetchall()

stocktake()
flightreel.flush(60)
"""


def test_the_waterfall_folds_many_queries_and_a_step_shows_its_rows(server, page, tmp_path):
    python("-c", APP, cwd=tmp_path, env=server.env, check=True)
    [run] = server.get("/runs", service="many_queries")["items"]

    page.goto(f"{server.url}/runs/{run['id']}")
    steps = page.get_by_role("treeitem")
    expect(steps).to_have_count(2)
    expect(steps.last).to_contain_text("+999 more")
    steps.last.locator("[data-fold]").click()
    steps.nth(3).click()

    expect(page.locator(".query pre").last).to_have_text("[2]")
    expect(page.get_by_role("region", name="Rows").get_by_role("cell").nth(1)).to_have_text("<b>tea</b>")
    assert "plum" not in page.get_by_role("region", name="Rows").inner_text()
