"""The recorded runs of refunds.py, and what the tests do with them in a browser."""

import json
import shutil
from pathlib import Path

from playwright.sync_api import expect

from tests.web.checks import assert_accessible, assert_fits_a_phone

ORDER = 2**63 - 25
HOSTILE = '<img src=x onerror="throw 1"></textarea><script>throw 2</script>'
ODD = {"10": 1.0, "2": [-0.0, 1e300], "a.b": None, "__proto__": {"": True}, HOSTILE: HOSTILE}
_MUG = [{"name": "mug", "count": 1}]
CLAIMS = [
    json.dumps({"thread": thread, "customer": "Kim", "order": ORDER, "paid": 100, "items": _MUG} | own)
    for thread, own in {
        "plain": {},
        "empty": {"items": []},
        "large": {"paid": 500},
        "odd": {"customer": HOSTILE, "extra": ODD},
        "secret": {"extra": {"password": "correct horse"}},
    }.items()
]


class Desk:
    def __init__(self, server, folder):
        self.server, self.url, self.folder = server, server.url, folder
        self.source = Path(shutil.copy(Path(__file__).with_name("refunds.py"), folder))
        self.ledger = folder / "ledger"

    def run(self, thread):
        return self.server.get("/runs", thread=thread)["items"][0]["id"]

    def open_panel(self, page, thread="plain", name="quote"):
        run = self.run(thread)
        step = next(step for step in self.server.get(f"/runs/{run}/steps")["items"] if step["name"] == name)
        page.goto(f"{self.url}/runs/{run}/steps/{step['id']}")
        press(page, "Replay from this span")
        expect(page.locator(".editor[data-view]").first).to_be_visible()

    def replay(self, thread="plain", step="quote", **request):
        return self.server.post("/replays", {"run_id": self.run(thread), "step_id": step, **request})["id"]

    def shown_replay(self, page):
        """The replay that the page has gone to, once it has ended."""
        expect(page.locator("#again.primary")).to_be_visible()
        return self.server.get("/replays/" + page.url.rpartition("/")[2])


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def field(within, name):
    return within.get_by_label(name, exact=True)


def type_json(page, text):
    """Into the editor that is in view."""
    editor = page.locator(".editor:visible").last
    expect(editor.locator("[aria-pressed=true]")).to_be_visible()
    if editor.get_attribute("data-view") != "json":  # a press would rebuild the view under the typing
        press(editor, "JSON")
    editor.locator(".cm-content").press("Control+a")
    page.keyboard.insert_text(text)


def assert_usable(page):
    assert_accessible(page)
    size = page.viewport_size
    assert_fits_a_phone(page)
    page.set_viewport_size(size)
