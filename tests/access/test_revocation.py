"""Access is taken away through one collector, and must end on another."""

import secrets
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx
import pytest

from flightreel.core import versions
from flightreel_collector.access import keys, people
from flightreel_collector.roles import LOCAL_USER, Role
from tests.access.team import Team, bearer, new_key, new_login
from tests.storage.spans import Trace
from tests.support.postgres import create_database
from tests.support.waiting import until


@pytest.fixture(scope="module")
def team(postgres):
    with Team(create_database(postgres.url)) as running:
        yield running


def test_once_a_revocation_has_answered_the_very_next_request_is_refused(team):
    key = new_key(team.collector, "ingest")
    with ThreadPoolExecutor(1) as pool:
        revoked = pool.submit(keys.revoke_key, team.collector, LOCAL_USER, key.id)
        while not revoked.done():  # keeps the server's cache as fresh as it can be
            team.send(key.key, Trace().step("support"))
    assert team.send(key.key, Trace().step("support")).status_code == 401


@pytest.mark.parametrize("ending", ["revoked", "removed", "demoted", "signed out"])
def test_an_open_stream_ends_and_others_go_on(team, ending):
    key, (email, browser) = new_key(team.collector, "viewer"), new_login(team.collector, "developer")
    with (
        team.stranger.stream(
            "GET", "/live?runs=true", headers=bearer(key.key) if ending == "revoked" else browser
        ) as own,
        team.client.stream("GET", "/live?runs=true") as others,
    ):
        lines, other_lines = own.iter_lines(), others.iter_lines()
        assert next(lines) == next(other_lines) == "event: approvals"
        {
            "revoked": lambda: keys.revoke_key(team.collector, LOCAL_USER, key.id),
            "removed": lambda: people.remove(team.collector, LOCAL_USER, email),
            "demoted": lambda: people.change_role(team.collector, LOCAL_USER, email, Role.VIEWER),
            "signed out": lambda: team.ask(browser, "POST", "/sign-out"),
        }[ending]()
        team.send(team.key("ingest"), Trace().step("support"))
        assert "event: quiet" not in list(lines)
        assert "event: approvals" in other_lines


def test_a_long_poll_is_answered_401_and_never_with_news(team):
    key, runner = new_key(team.collector, "runner"), f"/api/v1/runner/runners/{secrets.token_hex(16)}"
    said = {"name": "ci", "app": "shop", "version": versions.own()}
    team.ask(bearer(key.key), "PUT", runner, json=said).raise_for_status()
    version = team.get("/runner/breakpoints")["version"]
    with ThreadPoolExecutor(2) as pool:
        polls = [
            pool.submit(team.ask, bearer(key.key), "POST", f"{runner}/poll?wait=5", json={}),
            pool.submit(team.ask, bearer(key.key), "GET", f"/api/v1/runner/breakpoints?known={version}"),
        ]
        until(lambda: all(poll.running() for poll in polls) and team.get("/runners"))
        keys.revoke_key(team.collector, LOCAL_USER, key.id)
        team.post("/breakpoints", {"node": "secret"})
        assert [poll.result().status_code for poll in polls] == [401, 401]


def test_a_key_that_revokes_itself_is_told_that_it_worked(team):
    key = new_key(team.collector, "admin")
    assert team.ask(bearer(key.key), "DELETE", f"/api/v1/keys/{key.id}").status_code == 204
    assert team.ask(bearer(key.key), "GET", "/api/v1/me").status_code == 401


def test_watching_many_peoples_streams_holds_no_connection(team):
    with httpx.Client(base_url=team.url, trust_env=False, timeout=60) as client, ExitStack() as stack:
        for _ in range(60):
            stream = client.stream("GET", "/live", headers=new_login(team.collector, "viewer")[1])
            assert stack.enter_context(stream).status_code == 200
        assert team.client.get("/runs").status_code == 200
