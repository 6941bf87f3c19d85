"""Servers with sign-in, and callers of every kind."""

import secrets

import httpx

from flightreel_collector.access import keys, logins, tokens
from flightreel_collector.access.people import add
from flightreel_collector.api.gate import LOGIN_COOKIE
from flightreel_collector.collector import Collector
from flightreel_collector.roles import LOCAL_USER, Role
from flightreel_collector.settings import Settings
from tests.storage.spans import request_of
from tests.support.processes import Server

PASSWORD = "correct horse battery"
PROTOBUF = {"content-type": "application/x-protobuf"}


def new_email(domain="example.com"):
    return f"{secrets.token_hex(4)}@{domain}"


def bearer(key):
    return {"authorization": f"Bearer {key}"}


def new_key(collector, role, **details):
    return keys.create_key(collector, LOCAL_USER, keys.KeyRequest(role=role, **details))


def new_login(collector, role):
    """A person, and the header of their browser. It spares the test a password's hash."""
    email = new_email()
    with collector.db.write() as connection:
        add(collector, connection, "test", email, Role(role))
        login = tokens.issue(connection, tokens.Kind.LOGIN, email, email, logins.LIFETIME)
    return email, {"cookie": f"{LOGIN_COOKIE}={login}"}


class Team(Server):
    """`client` has an admin's key. `collector` is a second one on the same database, without a server."""

    def __init__(self, db_url, *arguments, **options):
        super().__init__(db_url, "--auth", *arguments, **options)
        self.collector = Collector(Settings(db=db_url, auth=True))
        self.client.headers.update(bearer(self.key("admin")))
        self.stranger = httpx.Client(base_url=self.url, timeout=60, trust_env=False)

    def key(self, role, **details):
        return new_key(self.collector, role, **details).key

    def ask(self, headers, method, path, **options):
        self.stranger.cookies.clear()
        return self.stranger.request(method, path, headers=headers, **options)

    def send(self, key, *spans):
        body = request_of(*spans).SerializeToString()
        return self.ask(bearer(key) | PROTOBUF, "POST", "/v1/traces", content=body)

    def stop(self):
        self.collector.close()
        super().stop()
