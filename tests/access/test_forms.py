"""What holds for every form: it is sent once, and a failure shows."""

from playwright.sync_api import expect

from flightreel_collector.access import people
from flightreel_collector.roles import LOCAL_USER, Role
from tests.access.team import PASSWORD, new_email, new_login
from tests.access.test_pages import menu, press
from tests.storage.spans import Trace
from tests.support.waiting import until

NGINX = "<html><head><title>502 Bad Gateway</title></head><body><h1>502 Bad Gateway</h1></body></html>"


def send_again_and_again(page, name):
    """Twice at once, and again while the answer is slow in coming. Gives the requests that went out."""
    sent = []
    page.route(
        "**/*", lambda route: sent.append(route) if route.request.method == "POST" else route.fallback()
    )
    button = page.get_by_role("button", name=name, exact=True).last
    button.evaluate(
        "async b => { b.click(); b.click(); await new Promise(r => setTimeout(r, 800)); b.click(); }"
    )
    until(lambda: page.wait_for_timeout(100) or sent)  # Playwright hears of requests only while it is called
    for route in sent:
        route.continue_()
    return sent


def test_a_form_is_sent_once_however_often_it_is_pressed(team, page):
    email = new_email()
    page.goto(people.invite(team.collector, LOCAL_USER, email, Role.ADMIN, team.url).link)
    page.get_by_label("Password").fill(PASSWORD)
    posts = []
    page.on("request", lambda request: request.method == "POST" and posts.append(request.url))
    page.evaluate("const b = document.querySelector('.primary'); b.click(); setTimeout(() => b.click(), 20)")
    expect(page).to_have_url(f"{team.url}/runs")
    assert len(posts) == 1

    menu(page, "Change password")
    page.get_by_label("Current password").fill(PASSWORD)
    page.get_by_label("New password").fill(PASSWORD + "!")
    assert len(sent := send_again_and_again(page, "Change password")) == 1
    press(page, "Done")
    assert len(sent) == 1
    page.unroute_all()

    trace = Trace()
    team.send(team.key("ingest"), trace.step("noted")).raise_for_status()
    page.goto(f"{team.url}/runs/{trace.id}")
    page.get_by_role("button", name="note").click()
    page.get_by_label("Note", exact=True).fill("once")
    sent = send_again_and_again(page, "Add note")
    expect(page.locator(".note")).to_have_count(1)
    assert len(sent) == len(team.get(f"/runs/{trace.id}/notes")["items"]) == 1
    page.errors[:] = [error for error in page.errors if "401" not in error]


def test_a_save_that_fails_says_so_and_leaves_the_page_true(team, page, admin):
    new_login(team.collector, "admin")  # the last admin cannot be made a viewer
    other, _ = new_login(team.collector, "viewer")
    page.goto(f"{team.url}/people")
    role = page.get_by_role("combobox", name=f"Role of {other}")

    def fails_with(message):
        role.select_option("admin")
        press(page, f"Save the role of {other}")
        expect(page.locator("#toasts")).to_contain_text(message)
        expect(role).to_have_value("viewer")
        page.unroute_all()

    page.route("**/people/role*", lambda route: route.fulfill(status=502, body=NGINX))
    fails_with("status 502")
    page.route("**/people/role*", lambda route: route.abort())
    fails_with("did not answer")
    team.client.patch(f"/api/v1/people/{admin}", json={"role": "viewer"}).raise_for_status()
    fails_with("You cannot do that here")
    page.errors.clear()


def test_an_ended_login_says_so_and_leads_back_to_the_page(team, page, admin):
    new_login(team.collector, "admin")  # the last admin cannot be removed
    page.goto(f"{team.url}/failures?range=1h")
    expect(page.locator("#connection")).to_have_attribute("data-state", "live")
    team.client.delete(f"/api/v1/people/{admin}").raise_for_status()
    back = "/sign-in?next=%2Ffailures%3Frange%3D1h"
    expect(page.get_by_role("link", name="Signed out")).to_have_attribute("href", back)
    page.get_by_label("Status").select_option("failed")
    expect(page).to_have_url(team.url + back)
    page.errors.clear()


def test_the_word_on_a_change_is_in_view_however_long_the_list(team, page, admin):
    emails = [new_login(team.collector, "viewer")[0] for _ in range(40)]
    page.goto(f"{team.url}/people")
    page.get_by_role("combobox", name=f"Role of {max(emails)}").select_option("developer")
    press(page, f"Save the role of {max(emails)}")
    expect(page.get_by_text("is now developer")).to_be_in_viewport()
