import pytest
from argon2 import PasswordHasher

from flightreel_collector.access import identity, passwords
from flightreel_collector.api.gate import LOGIN_COOKIE
from flightreel_collector.collector import Collector
from flightreel_collector.settings import Settings
from tests.access.provider import Provider
from tests.access.team import Team, new_login
from tests.support.waiting import free_port


@pytest.fixture(scope="session")
def provider():
    with Provider() as running:
        yield running


@pytest.fixture(scope="session")
def team(tmp_path_factory, provider, new_test_database):
    """Shared, so each test makes its own people and keys."""
    folder, grpc_port = tmp_path_factory.mktemp("team"), free_port()
    env = provider.env | {
        "FLIGHTREEL_OIDC_DOMAINS": "@Allowed.example",
        "FLIGHTREEL_SPOOL": f"{folder}/spool",
    }
    database = new_test_database(lasting=True) if new_test_database else f"sqlite:///{folder}/db"
    with Team(database, "--grpc-port", grpc_port, env=env) as running:
        running.grpc, running.spool = f"127.0.0.1:{grpc_port}", env["FLIGHTREEL_SPOOL"]
        yield running


@pytest.fixture
def admin(team, page):
    email, headers = new_login(team.collector, "admin")
    page.context.add_cookies(
        [{"name": LOGIN_COOKIE, "value": headers["cookie"].split("=")[1], "url": team.url}]
    )
    return email


@pytest.fixture
def collector(migrated_url, monkeypatch):
    """Without a server, with cheap hashes and no cache to wait for."""
    monkeypatch.setattr(passwords, "_hasher", PasswordHasher(1, 8, 1))
    monkeypatch.setattr(identity, "TRUSTED_SECONDS", 0)
    passwords._decoy.cache_clear()
    with Collector(Settings(db=migrated_url, auth=True)) as opened:
        yield opened


@pytest.fixture
def second(collector):
    with Collector(collector.settings) as opened:
        yield opened
