"""A button rests when it comes under the pointer unasked, and only then."""

from playwright.sync_api import expect

from tests.access.team import new_login
from tests.access.test_pages import press

CENTRE = "b => { const r = b.getBoundingClientRect(); return [r.x + r.width / 2, r.y + r.height / 2]; }"


def open_still(team, page):
    """With the clock stopped, a rest lasts until the test has looked, on any machine."""
    page.goto(f"{team.url}/people")
    expect(page.locator("#connection")).to_have_attribute("data-state", "live")
    page.clock.install(time="2030-01-01T00:00:00")
    page.clock.pause_at("2030-01-01T00:00:30")


def change_something_else(page):
    page.evaluate("document.dispatchEvent(new Event('preferences'))")  # writes every time on the page again


def row_of_a_viewer(team, page):
    other, _ = new_login(team.collector, "viewer")
    open_still(team, page)
    role = page.get_by_role("combobox", name=f"Role of {other}")
    role.scroll_into_view_if_needed()
    return role, page.get_by_label(f"Save the role of {other}")


def test_a_button_that_the_persons_choice_shows_takes_the_press(team, page, admin):
    role, save = row_of_a_viewer(team, page)
    page.mouse.move(*(spot := save.evaluate(CENTRE)))
    role.select_option("developer")
    change_something_else(page)
    assert save.get_attribute("aria-disabled") is None
    page.mouse.click(*spot)
    page.clock.resume()
    expect(page.get_by_text("is now developer")).to_be_visible()


def test_a_button_that_the_person_scrolls_to_takes_the_press(team, page, admin):
    role, save = row_of_a_viewer(team, page)
    role.select_option("developer")
    page.evaluate("document.getElementById('main').style.paddingBottom = '100vh'")
    x, y = save.evaluate(CENTRE)
    page.mouse.move(x, y - 60)
    page.evaluate("new Promise(done => { addEventListener('scroll', done, true); scrollBy(0, 60); })")
    assert save.evaluate(CENTRE) == [x, y - 60]
    change_something_else(page)
    assert save.get_attribute("aria-disabled") is None


def test_a_button_in_a_menu_that_opens_under_the_pointer_takes_only_a_key(team, page, admin):
    open_still(team, page)
    press(page, "Account")
    sign_out = page.get_by_role("button", name="Sign out")
    spot = sign_out.evaluate(CENTRE)
    page.keyboard.press("Escape")
    page.mouse.move(*spot)
    page.keyboard.press("Enter")
    expect(sign_out).to_be_disabled()
    page.evaluate("sent = 0; addEventListener('submit', event => { event.preventDefault(); sent++; })")
    page.mouse.click(*spot)
    page.mouse.down()
    page.keyboard.press("Shift")
    page.mouse.up()
    assert page.evaluate("sent") == 0
    sign_out.focus()
    for _ in range(2):
        page.keyboard.press("Enter")
        assert page.evaluate("sent") == 1
