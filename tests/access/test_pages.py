"""A team's first ten minutes in a browser, under a sub-path."""

import re

import pytest
from fastapi.testclient import TestClient
from playwright.sync_api import expect

from flightreel_collector.access import logins
from flightreel_collector.collector import Collector
from flightreel_collector.roles import LOCAL_USER, Role
from flightreel_collector.settings import Settings
from flightreel_web.app import create_app
from tests.access.team import PASSWORD, Team, bearer
from tests.support.waiting import free_port
from tests.web.checks import assert_accessible, assert_fits_a_phone


@pytest.fixture(scope="module")
def team(tmp_path_factory, provider):
    port = free_port()
    base = f"http://127.0.0.1:{port}/apps/reel"
    database = f"sqlite:///{tmp_path_factory.mktemp('pages')}/db"
    with Team(database, "--public-url", base, port=port, env=provider.env) as running:
        running.base = base
        yield running


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def menu(page, name):
    press(page, "Account")
    page.locator("#account").get_by_text(name, exact=True).click()


def shown_once(page):
    return page.locator("[role=status] .command pre").inner_text()


@pytest.mark.slow
def test_from_the_link_in_the_log_to_a_team_with_keys(team, page, provider):
    page.goto(f"{team.base}/runs")
    expect(page.get_by_text("There is no admin yet")).to_be_visible()
    assert_accessible(page)
    page.goto(re.search(r"http\S+/join\?token=\w+", team.log)[0])
    page.get_by_label("Email").fill("ann@example.com")
    page.get_by_label("Password").fill(PASSWORD)
    press(page, "Create admin")

    menu(page, "Keys")
    page.get_by_label("Name").fill("production")
    press(page, "Create key")
    key = shown_once(page)
    assert team.ask(bearer(key), "GET", "/api/v1/me").json()["role"] == "ingest"
    assert_accessible(page)
    page.reload()
    assert key not in page.content()
    page.get_by_role("row", name="production").get_by_text("Revoke").click()
    press(page, "Revoke key")
    expect(page.get_by_role("row", name="production")).to_have_count(0)
    assert team.ask(bearer(key), "GET", "/api/v1/me").status_code == 401

    menu(page, "People")
    page.get_by_label("Email").fill("bob@example.com")
    press(page, "Invite")
    assert shown_once(page).startswith(f"{team.base}/join?")
    page.get_by_role("combobox", name="Role of bob@example.com").select_option("developer")
    press(page, "Save the role of bob@example.com")
    expect(page.get_by_text("is now developer")).to_be_visible()
    assert_accessible(page)

    menu(page, "Change password")
    page.get_by_label("Current password").fill(PASSWORD)
    page.get_by_label("New password").fill(PASSWORD + "!")
    page.locator("#dialog").get_by_role("button", name="Change password").click()
    press(page, "Done")
    page.goto(f"{team.base}/audit?q=bob")
    expect(page.get_by_role("row", name="role.changed")).to_be_visible()
    assert_accessible(page)
    assert_fits_a_phone(page)
    assert [cookie["path"] for cookie in page.context.cookies() if cookie["httpOnly"]] == ["/apps/reel"]

    menu(page, "Sign out")
    expect(page).to_have_url(f"{team.base}/sign-in")
    page.goto(deep_link := f"{team.base}/runs?status=failed&q=a%20b")
    provider.vouch_for("bob@example.com")
    page.get_by_role("link", name="Continue with").click()
    expect(page).to_have_url(deep_link)

    menu(page, "Keys")
    expect(page.get_by_text("No keys yet")).to_be_visible()
    team.client.delete("/api/v1/people/bob@example.com").raise_for_status()
    page.get_by_label("Name").fill("laptop")
    press(page, "Create key")
    expect(page).to_have_url(f"{team.base}/sign-in?next=%2Fkeys")
    page.errors[:] = [error for error in page.errors if "401" not in error]


def test_behind_https_the_cookie_is_secure_and_only_the_public_origin_may_write(tmp_path):
    collector = Collector(Settings(db=f"sqlite:///{tmp_path}/db", public_url="https://tools.example/reel"))
    logins.add_with_password(collector, LOCAL_USER, "kim@example.com", Role.VIEWER, PASSWORD)
    with TestClient(create_app(collector), base_url="http://upstream", follow_redirects=False) as proxy:

        def sign_in(origin, password):
            form = {"email": "kim@example.com", "password": password, "next": "/nodes"}
            return proxy.post("/sign-in", data=form, headers={"origin": origin})

        assert sign_in("https://other.example", PASSWORD).status_code == 403
        wrong = sign_in("https://tools.example", "a guess")
        assert (
            wrong.status_code == 401
            and 'value="kim@example.com"' in wrong.text
            and "a guess" not in wrong.text
        )
        right = sign_in("https://tools.example", PASSWORD)
    assert right.headers["location"] == "/reel/nodes"
    assert {"Secure", "HttpOnly", "SameSite=lax", "Path=/reel"} <= set(
        right.headers["set-cookie"].split("; ")
    )
