from playwright.sync_api import expect

from tests.support.processes import Server, cli


def test_a_viewer_sees_everything_and_no_button_that_acts(desk, page):
    replay = desk.replay(input={"paid": 70})
    graph = desk.server.get("/graphs/refund_desk")["id"]
    desk.server.post("/breakpoints", {"node": "refund", "gate": True, "graph_id": graph})
    batch = desk.server.post("/batches", {"node": "quote", "last": 1})
    key = cli("keys", "create", "--role", "viewer", "--db", desk.server.db_url, check=True).stdout.split()[-1]
    page.set_extra_http_headers({"Authorization": f"Bearer {key}"})
    with Server(desk.server.db_url, "--auth") as guarded:
        for path, text in {
            f"/replays/{replay}": "Waiting for a decision at refund",
            "/approvals": "In the recording",
            f"/graphs/{graph}?node=quote": "rejects after",
            f"/batches/{batch['id']}": "quote on 1 recorded run",
            "/batches": "quote on 1 recorded run",
        }.items():
            page.goto(guarded.url + path)
            expect(page.locator("main")).to_contain_text(text)
            acting = "[hx-post], [hx-delete], [href*='/new'], button[hx-get]:not([hx-get$=mermaid])"
            expect(page.locator("main").locator(acting)).to_have_count(0)
        page.goto("about:blank")
