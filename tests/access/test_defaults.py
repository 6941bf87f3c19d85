import pytest

from flightreel_collector.settings import Settings
from tests.support.processes import cli


@pytest.mark.parametrize(
    ("given", "on"),
    [
        *(({"host": host}, False) for host in ("127.0.0.1", "::1", "localhost")),
        *(({"host": host}, True) for host in ("0.0.0.0", "::", "", "192.0.2.7", "reel.example")),
        ({"auth": True}, True),
        ({"public_url": "http://localhost/reel"}, True),
        ({"oidc_issuer": "https://id.example"}, True),
    ],
)
def test_sign_in_is_off_only_on_loopback_alone(given, on):
    assert Settings(**given).sign_in is on


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        *(({"host": host}, 200) for host in ("localhost:8000", "LOCALHOST", "[::1]:4380", "127.0.0.1")),
        *(({"host": host}, 400) for host in ("other.example", "127.0.0.1.other.example", "[", "")),
        ({"x-forwarded-for": "192.0.2.7"}, 400),
    ],
)
def test_without_sign_in_only_localhost_is_answered(server, headers, status):
    assert server.client.get("/api/v1/runs", headers=headers).status_code == status


def test_without_sign_in_only_our_own_pages_and_programs_may_write(server):
    def status(**headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        return server.client.post("/v1/traces", json={}, headers=headers).status_code

    assert status() == status(origin=server.url) == status(sec_fetch_site="same-origin") == 200
    assert status(origin="http://other.example") == status(origin="null") == 403
    assert status(origin="http://127.0.0.1:1") == status(sec_fetch_site="same-site") == 403


def test_without_sign_in_nobody_can_leave_a_key_for_later(server):
    assert server.get("/me")["name"] == "local"
    assert server.client.post("/api/v1/keys", json={"role": "admin"}).status_code == 409
    assert server.client.post("/api/v1/people", json={"email": "a@b.c", "role": "admin"}).status_code == 409


def test_a_provider_over_plain_http_is_refused_at_the_start(tmp_path):
    options = ["--oidc-issuer", "http://id.example", "--oidc-client-id", "reel"]
    done = cli("serve", "--port", 0, "--db", f"sqlite:///{tmp_path}/db", *options)
    assert done.returncode == 2 and "https://" in done.stderr
