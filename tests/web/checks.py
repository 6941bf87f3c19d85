from axe_playwright_python.base import AXE_SCRIPT
from playwright.sync_api import expect

# Only the findings leave the page: the whole report takes longer to hand over than to make.
_SERIOUS = """async () => Object.fromEntries(
    (await axe.run({resultTypes: ["violations"]})).violations
        .filter(each => ["serious", "critical"].includes(each.impact))
        .map(each => [each.id, each.nodes.slice(0, 3).map(node => node.html.slice(0, 200))])
)"""


def assert_accessible(page):
    if not page.evaluate("'axe' in window"):
        page.evaluate(AXE_SCRIPT)
    serious = page.evaluate(_SERIOUS)
    assert not serious, serious


def assert_fits_a_phone(page):
    page.set_viewport_size({"width": 380, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 380
    assert page.evaluate(
        "[...document.querySelectorAll('.topbar a')].every(a => a.getBoundingClientRect().right <= 380)"
    )


def confirm_deletion(page, button, then_at):
    """A page refreshes itself, and may ask for what it shows once more before it leaves."""
    assert not page.errors
    page.get_by_role("button", name=button).click()
    page.get_by_role("dialog").get_by_role("button", name=button).click()
    expect(page).to_have_url(then_at)
    page.errors[:] = [error for error in page.errors if "status of 404" not in error]
