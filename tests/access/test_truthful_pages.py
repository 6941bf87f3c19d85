"""The lists of people and keys, the audit log and the sign-in page say what is so, and no more."""

import pytest
from click.testing import CliRunner
from fastapi.testclient import TestClient

from flightreel.schema.batches import BatchRequest
from flightreel.schema.runner_api import Announcement
from flightreel.schema.runs import GraphInfo
from flightreel_collector.access import audit, keys, logins, passwords, people
from flightreel_collector.collector import Collector
from flightreel_collector.commands import access as commands
from flightreel_collector.debugger import batches, runners
from flightreel_collector.errors import Throttled, Unauthenticated
from flightreel_collector.roles import LOCAL_USER, Principal, Role
from flightreel_collector.runs import annotations
from flightreel_collector.settings import Settings
from flightreel_web.app import create_app
from tests.access.team import PASSWORD, new_key
from tests.storage.spans import Trace, send
from tests.support.postgres import Postgres

KIM, LEE = "kim@example.com", "lee@example.com"


def test_a_reset_lifts_the_lock_out_of_that_account_only(collector):
    for email in (KIM, LEE):
        logins.add_with_password(collector, LOCAL_USER, email, Role.VIEWER, PASSWORD)
        for _ in range(passwords.PER_ACCOUNT_AND_ADDRESS):
            with pytest.raises(Unauthenticated):
                logins.with_password(collector, email, "forgotten", "10.0.0.1")
    link = people.reset(collector, LOCAL_USER, KIM, "").link.partition("=")[2]
    logins.with_link(collector, link, KIM, PASSWORD + "!", "10.0.0.2")
    assert logins.with_password(collector, KIM, PASSWORD + "!", "10.0.0.1")
    with pytest.raises(Throttled):
        logins.with_password(collector, LEE, PASSWORD, "10.0.0.1")


def test_a_demotion_shows_what_it_does_to_links_and_keys(collector):
    logins.add_with_password(collector, LOCAL_USER, KIM, Role.ADMIN, PASSWORD)
    people.invite(collector, Principal(KIM, Role.ADMIN.permissions), LEE, Role.VIEWER, "")
    new_key(collector, "admin", owner=KIM, name="Kim's laptop")

    def shown():
        return [(person.awaited, person.has_link) for person in people.list_people(collector)]

    assert shown() == [(False, False), (True, True)]
    assert people.change_role(collector, LOCAL_USER, KIM, Role.VIEWER).ended_links == [LEE]
    assert shown() == [(False, False), (True, False)]
    assert [(key.name, key.role) for key in keys.list_keys(collector, LOCAL_USER)] == [
        ("Kim's laptop", "viewer")
    ]


def test_the_audit_log_is_searched_by_graph_node_run_and_action(collector):
    traces = [Trace() for _ in range(40)]
    for trace in traces:
        root = trace.step("support", graph_module="shop")
        send(collector, root, trace.step("quote", root))
    offer = Announcement(name="laptop", app="shop", graphs=[GraphInfo(name="support", module="shop")])
    runners.announce(collector, LOCAL_USER, "a" * 32, offer)
    batches.create_batch(collector, LOCAL_USER, BatchRequest(node="quote", last=40))
    note = annotations.add_note(collector, LOCAL_USER, trace.id, root.span_id.hex(), "private words")
    annotations.delete_note(collector, LOCAL_USER, trace.id, note.id)

    def found(words):
        return [entry.action for entry in audit.list_entries(collector, words).items]

    assert found("support") == ["note.deleted", "batch.started"]
    assert found("quote") == found(traces[0].id) == found("Batch started") == ["batch.started"]
    assert found("private") == []


def test_a_link_from_the_command_line_leads_to_where_the_server_last_was(tmp_path):
    database = f"sqlite:///{tmp_path}/db"
    with TestClient(create_app(Collector(Settings(db=database, auth=True, port=5001)))):
        added = CliRunner().invoke(commands.people, ["add", KIM, "--role", "admin", "--db", database])
    assert added.stdout.startswith("http://127.0.0.1:5001/join?")


@pytest.mark.slow
def test_the_public_pages_do_not_say_where_the_database_is():
    postgres = Postgres()
    try:
        collector = Collector(Settings(db=postgres.new_database(), auth=True))
        with TestClient(create_app(collector), base_url="http://127.0.0.1") as visitor:
            postgres.stop()
            form = {"email": KIM, "password": PASSWORD, "token": "any"}
            for path in ("/sign-in", "/join") * 2:
                for answer in (visitor.get(path), visitor.post(path, data=form)):
                    assert answer.status_code == 503 and "not answering" in answer.text
                    assert "127.0.0.1" not in answer.text and str(postgres.port) not in answer.text
    finally:
        postgres.close()
