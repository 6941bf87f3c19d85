from playwright.sync_api import expect

from tests.feedback.test_sdk import post
from tests.feedback.world import spans_of_run, usage
from tests.web.checks import assert_accessible, assert_fits_a_phone

MARKUP = "<img src=x onerror=alert(1)>"


def test_a_person_scores_a_run_and_mutes_its_group(page, server):
    post(server, spans_of_run("counter", external_ids=["visit-1"]))
    page.goto(f"{server.url}/runs/visit-1")
    page.get_by_role("button", name="More actions").click()
    page.get_by_role("button", name="Add a score").click()
    page.get_by_label("Name").fill("polite")
    page.get_by_label("Value").last.fill("false")
    page.get_by_label("Comment").fill(MARKUP)
    page.get_by_role("button", name="Add score").click()
    expect(page.get_by_role("list", name="Scores")).to_contain_text(f"polite: false {MARKUP}")

    page.goto(f"{server.url}/scores?name=counter")
    expect(page.get_by_role("region", name="polite")).to_contain_text("100% of scores")
    assert_accessible(page)

    page.goto(f"{server.url}/failures?name=counter")
    expect(page.get_by_role("link", name="polite<0.5")).to_be_visible()
    assert_accessible(page)
    assert_fits_a_phone(page)
    page.get_by_role("button", name="Resolve or mute").click()
    page.get_by_role("button", name="Mute", exact=True).click()
    expect(page.get_by_text("No failure is open")).to_be_visible()
    page.get_by_role("link", name="Muted").click()
    expect(page.get_by_text("Muted by local")).to_be_visible()


def test_an_admin_prices_a_model_and_tests_an_alert(page, server, receiver):
    post(server, spans_of_run("kiosk", call=usage("kiosk-1", 10**6, 0)))
    page.goto(f"{server.url}/costs?name=kiosk")
    page.get_by_role("button", name="Set a price").click()
    page.get_by_label("Input", exact=True).fill("1.5")
    page.get_by_label("Output", exact=True).fill("2")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("table", name="Cost by model")).to_contain_text("$1.50")
    assert_accessible(page)

    page.goto(f"{server.url}/alerts")
    page.get_by_role("button", name="Add an alert").click()
    page.get_by_label("Send to").fill("nowhere")
    page.get_by_label("Graph").fill("kiosk")
    page.get_by_role("button", name="Add alert").click()
    expect(page.get_by_role("alert")).to_contain_text("http:// or https://")
    assert_accessible(page)
    page.get_by_label("Send to").fill(receiver.url)
    page.get_by_role("button", name="Add alert").click()
    expect(page.get_by_text("whsec_")).to_be_visible()
    page.get_by_role("button", name="Done").click()
    page.get_by_role("button", name="Send a test").click()
    expect(page.get_by_text("delivered")).to_be_visible()

    assert [each["event"] for each in receiver.messages] == ["test"]
    assert "whsec_" not in page.content() and "private-token" not in page.content()
    assert_fits_a_phone(page)
