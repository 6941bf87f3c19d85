import time
from urllib.parse import parse_qsl, urlsplit

import httpx
import pytest

from flightreel_collector.access.oidc import is_verified
from tests.access.provider import signing_key
from tests.access.team import Team, new_email


@pytest.fixture
def visitor(team):
    with httpx.Client(base_url=team.url, trust_env=False, timeout=60) as client:
        yield client


def callback_for(visitor, **query):
    at_provider = visitor.get("/sign-in/provider", params=query).headers["location"]
    return visitor.get(at_provider).headers["location"]


def sign_in(visitor):
    """The callback's status, and the role that came of it."""
    visitor.cookies.clear()
    status = visitor.get(callback_for(visitor)).status_code
    return status, visitor.get("/api/v1/me").json().get("role")


def test_only_the_invited_and_an_allowed_domain_get_in(team, provider, visitor):
    invited = team.post("/people", {"email": new_email(), "role": "developer"})
    for email, outcome in (
        (invited["email"].upper(), (303, "developer")),
        (new_email("allowed.example"), (303, "viewer")),
        (new_email(), (403, None)),
        (new_email("sub.allowed.example"), (403, None)),
        (new_email("notallowed.example"), (403, None)),
    ):
        provider.vouch_for(email)
        assert sign_in(visitor) == outcome, email
    assert visitor.get(invited["link"]).status_code == 404


def test_a_removed_person_does_not_come_back_through_their_domain(team, provider, visitor):
    provider.vouch_for(email := new_email("allowed.example"))
    assert sign_in(visitor) == (303, "viewer")
    team.client.delete(f"/api/v1/people/{email}").raise_for_status()
    assert sign_in(visitor) == (403, None)


def test_another_account_with_the_same_address_waits_for_a_reset(team, provider, visitor):
    provider.vouch_for(email := new_email("allowed.example"))
    sign_in(visitor)
    provider.vouch_for(email, sub="a successor")
    assert sign_in(visitor) == (403, None)
    team.post(f"/people/{email}/reset")
    assert sign_in(visitor) == (303, "viewer")


@pytest.mark.parametrize(
    ("fault", "status"),
    [
        ({"email_verified": False}, 403),
        ({"email_verified": "false"}, 403),
        ({"email_verified": None}, 403),
        ({"aud": "another client"}, 401),
        ({"iss": "https://other.example"}, 401),
        ({"nonce": "of another sign-in"}, 401),
        ({"exp": int(time.time()) - 3600}, 401),
        ({"key": signing_key()}, 401),
    ],
)
def test_a_token_that_proves_nothing_lets_nobody_in(provider, visitor, fault, status):
    provider.vouch_for(new_email("allowed.example"), **fault)
    assert sign_in(visitor) == (status, None)


def test_trust_covers_only_a_missing_claim_and_google_speaks_only_for_its_own_domains():
    plain = {"iss": "https://id.example", "email": "kim@example.com"}
    assert is_verified(plain, if_unsaid=True) and not is_verified(
        plain | {"email_verified": False}, if_unsaid=True
    )
    google = plain | {"iss": "https://accounts.google.com", "email_verified": True}
    variants = ({}, {"hd": "example.com"}, {"email": "kim@gmail.com"})
    assert [is_verified(google | each, if_unsaid=False) for each in variants] == [False, True, True]


def test_the_address_may_come_from_userinfo(provider, visitor):
    said = {"email": new_email("allowed.example"), "email_verified": True}
    provider.vouch_for(None, email_verified=None, userinfo=said)
    assert sign_in(visitor) == (303, "viewer")
    provider.vouch_for(None, email_verified=None, userinfo=said | {"sub": "someone else"})
    assert sign_in(visitor) == (401, None)


def test_a_callback_counts_only_in_the_browser_that_began_it(team, provider, visitor):
    provider.vouch_for(new_email("allowed.example"))
    callback = callback_for(visitor)
    assert team.ask({}, "GET", callback).status_code == 401
    with httpx.Client(base_url=team.url, trust_env=False, timeout=60) as other:
        callback_for(other)
        assert other.get(callback).status_code == 401


def test_each_of_two_tabs_finishes_its_own_sign_in(provider, visitor):
    provider.vouch_for(new_email("allowed.example"))
    tabs = {page: callback_for(visitor, next=page) for page in ("/nodes", "/threads")}
    assert {page: visitor.get(back).headers["location"] for page, back in tabs.items()} == {
        page: page for page in tabs
    }
    for _ in range(20):
        callback_for(visitor)
    assert len(visitor.cookies) == 6


def test_under_trust_the_id_token_is_enough_and_only_entra_vouches_for_a_user_name(provider, tmp_path):
    env = provider.env | {"FLIGHTREEL_OIDC_TRUST_EMAIL": "1", "FLIGHTREEL_OIDC_DOMAINS": "allowed.example"}
    with Team(f"sqlite:///{tmp_path}/db", env=env) as team:
        for claims, outcome in (
            ({"tid": "a tenant"}, (303, "viewer")),
            ({"tid": "a tenant", "userinfo": 401}, (303, "viewer")),
            ({"email": new_email("allowed.example"), "userinfo": 500}, (303, "viewer")),
            ({}, (403, None)),
        ):
            named = {
                "email": None,
                "email_verified": None,
                "preferred_username": new_email("allowed.example"),
            }
            provider.vouch_for(**named | claims)
            assert sign_in(team.stranger) == outcome, claims


@pytest.mark.parametrize(
    ("wanted", "reached"),
    [("/runs?q=a%20b&status=failed",) * 2]
    + [
        (away, "/runs")
        for away in ("//other.example", "/\\other.example", "/\t/other.example", "https://other.example")
    ],
)
def test_signing_in_leads_back_to_this_site_only(provider, visitor, wanted, reached):
    provider.vouch_for(new_email("allowed.example"))
    assert visitor.get(callback_for(visitor, next=wanted)).headers["location"] == reached


def test_a_refusal_or_an_outage_at_the_provider_is_explained(provider, visitor):
    state = dict(parse_qsl(urlsplit(callback_for(visitor)).query))["state"]
    refused = visitor.get("/sign-in/callback", params={"state": state, "error": "<b>denied"})
    assert refused.status_code == 401 and "&lt;b&gt;denied" in refused.text
    provider.vouch_for(None, down=True)
    down = visitor.get("/sign-in/provider")
    provider.vouch_for(None)
    assert down.status_code == 503 and "no usable answer" in down.text
