import base64
import hashlib
import hmac
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import insert, update

from flightreel_collector.access import audit
from flightreel_collector.alerts import destinations, outbox, rules
from flightreel_collector.alerts.addresses import check_address
from flightreel_collector.alerts.watch import raise_alerts
from flightreel_collector.errors import Invalid
from flightreel_collector.insights import failures, prices, triage
from flightreel_collector.roles import LOCAL_USER
from flightreel_collector.runs.filters import RunFilters
from flightreel_collector.storage.debugger_tables import pauses
from flightreel_collector.storage.feedback_tables import deliveries, sightings
from flightreel_collector.storage.tables import runs, triage_queue
from tests.feedback.world import run, score, usage
from tests.storage.spans import Trace, send, start_record

SECRET_ERROR = KeyError("kim@example.com")


def add(collector, url, on, **rule):
    return rules.create_alert(collector, LOCAL_USER, rules.AlertRequest(url=url, on=on, **rule))


def tick(collector):
    triage.catch_up(collector)
    raise_alerts(collector)
    for waiting in outbox.due(collector).values():
        for each in waiting:
            outbox.attempt(collector, each)


def change(collector, table, **columns):
    with collector.db.write() as connection:
        connection.execute(update(table).values(**columns))


def group(collector):
    [only] = failures.list_failures(collector, RunFilters()).items
    return only


def decide(collector, state, **more):
    triage.change_state(collector, LOCAL_USER, group(collector).id, triage.StateChange(state=state, **more))


def test_many_failures_and_collectors_give_one_signed_message_without_payload(collector, second, receiver):
    run(collector, "billing", ValueError("before the alert"))
    alert = add(collector, receiver.url, "new_failure")
    first, *_ = [run(collector, error=SECRET_ERROR, version=f"v{number % 2}") for number in range(6)]
    run(collector, "billing", ValueError("again"))
    run(collector, "replayed", ValueError(), replay_id="r", replay_of=first)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(tick, [collector, second] * 3))

    [(_, headers, body)], [message] = receiver.requests, receiver.messages
    signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
    digest = hmac.digest(base64.b64decode(alert.secret.removeprefix("whsec_")), signed, hashlib.sha256)
    assert headers["webhook-signature"] == "v1," + base64.b64encode(digest).decode()
    assert (message["event"], message["node"], message["error_type"]) == ("new_failure", "lookup", "KeyError")
    assert message["url"].endswith(f"/runs/{first}") and b"kim@" not in body
    shown = repr(
        [rules.list_alerts(collector), outbox.list_deliveries(collector), audit.list_entries(collector)]
    )
    assert "alert.added" in shown and "private-token" not in shown and alert.secret not in shown


def test_a_failure_from_before_the_upgrade_is_not_new(collector, receiver):
    run(collector, error=SECRET_ERROR)
    with collector.db.write() as connection:
        connection.execute(triage_queue.delete())
    add(collector, receiver.url, "new_failure")
    run(collector, error=SECRET_ERROR)
    tick(collector)

    assert receiver.messages == []


def test_a_failure_known_from_staging_is_new_to_production(collector, receiver):
    add(collector, receiver.url, "new_failure", environment="production", details=True)
    run(collector, error=SECRET_ERROR, environment="staging")
    tick(collector)
    wanted = run(collector, error=SECRET_ERROR, environment="production")
    tick(collector)

    assert [(each["run_id"], each["detail"]) for each in receiver.messages] == [(wanted, "'kim@example.com'")]


def test_a_process_that_falls_silent_is_a_new_failure(collector, receiver):
    add(collector, receiver.url, "new_failure")
    send(collector, start_record(Trace().step("support")))
    triage.notice_deaths(collector)
    tick(collector)
    assert receiver.messages == []

    change(collector, runs, seen_ns=time.time_ns() - 300 * 10**9)
    change(collector, rules.alerts, created_at=time.time() - 600)
    for _ in range(2):
        triage.notice_deaths(collector)
        tick(collector)
    assert [each["trouble"] for each in receiver.messages] == ["died"]


def test_a_resolved_group_that_comes_back_is_a_regression_with_its_version(collector, receiver):
    add(collector, receiver.url, "regression")
    run(collector, error=SECRET_ERROR, version="v1")
    decide(collector, "resolved")
    run(collector, error=SECRET_ERROR, version="v1", ago=60)  # it began before the decision
    assert group(collector).state == "resolved"
    assert failures.list_failures(collector, RunFilters(), states=["open", "regressed"]).items == []

    back, *_ = [run(collector, error=SECRET_ERROR, version=version) for version in ("v3", "v3", "v4")]
    tick(collector)
    regression = group(collector).regression
    assert (group(collector).state, regression.run_id, regression.code_version) == ("regressed", back, "v3")
    assert [each["code_version"] for each in receiver.messages] == ["v3"]

    decide(collector, "resolved", next_version=True)
    run(collector, error=SECRET_ERROR, version="v4")
    assert group(collector).state == "resolved"
    run(collector, error=SECRET_ERROR, version="v5")
    tick(collector)
    assert [each["code_version"] for each in receiver.messages] == ["v3", "v5"]


def test_a_failure_that_skipped_a_version_is_back_although_nobody_resolved_it(collector, receiver):
    add(collector, receiver.url, "regression")
    for version, error in (("v1", SECRET_ERROR), ("v2", None), ("v2", SECRET_ERROR), ("v3", None)):
        run(collector, error=error, version=version)
        tick(collector)
    assert (group(collector).state, receiver.messages) == ("open", [])

    run(collector, error=SECRET_ERROR, version="v4")
    tick(collector)
    assert [each["code_version"] for each in receiver.messages] == ["v4"]


def test_a_muted_group_stays_quiet(collector, receiver):
    add(collector, receiver.url, ["new_failure", "regression"])
    run(collector, error=SECRET_ERROR, version="v1")
    decide(collector, "muted")
    run(collector, version="v2")
    run(collector, error=SECRET_ERROR, version="v3")
    tick(collector)

    assert (group(collector).state, receiver.messages) == ("muted", [])
    assert audit.list_entries(collector).items[0].action == "failure.muted"
    with collector.db.read() as connection:
        assert len(connection.execute(sightings.select()).all()) == 2


def test_a_rate_and_a_cost_are_told_once_until_they_have_recovered(collector, second, receiver):
    add(collector, receiver.url, ["failure_rate", "cost"], failure_rate=0.5, min_runs=4, cost=2)
    prices.set_price(collector, LOCAL_USER, prices.Price(model="ours", input=1000, output=0))

    def told(*errors, call=None):
        for error in errors:
            run(collector, error=error, call=call)
        for each in (collector, second):
            tick(each)
        return sorted(each["event"] for each in receiver.messages)

    assert told(SECRET_ERROR, SECRET_ERROR, None) == []
    assert told(None) == ["failure_rate"]
    change(collector, deliveries, created_at=time.time() - 7200)
    assert told(SECRET_ERROR) == ["failure_rate"]
    assert told(None, None, call=usage("ours")) == ["cost", "failure_rate"]
    assert told(SECRET_ERROR) == ["cost", "failure_rate", "failure_rate"]
    assert (
        told(None) + told(SECRET_ERROR) == ["cost", "failure_rate", "failure_rate"] * 2
    )  # within the window


def test_bad_scores_are_told_together_a_window_apart(collector, receiver):
    add(collector, receiver.url, "score", window_minutes=1)
    for value in (True, False, 0.1):
        score(collector, run(collector), "helpful", value, "Call kim@example.com")
    tick(collector)
    later = run(collector)
    score(collector, later, "helpful", 0)
    tick(collector)
    assert [(each["score"], each["runs"]) for each in receiver.messages] == [("helpful", 2)]

    change(collector, deliveries, created_at=deliveries.c.created_at - 61)
    tick(collector)
    assert receiver.messages[1]["run_id"] == later and "kim@" not in repr(receiver.messages)


def test_a_pause_is_told_once_it_has_waited(collector, receiver):
    add(collector, receiver.url, "pause", pause_minutes=1)
    asking, held = run(collector, status="paused", thread="a"), run(collector)
    run(collector, status="paused", thread="b")
    run(collector, thread="b", resumes=True)
    with collector.db.write() as connection:
        times = {"created_at": time.time(), "alive_until": time.time() + 600}
        connection.execute(
            insert(pauses).values(id="p", run_id=held, principal="", question="{}", closed=False, **times)
        )
    tick(collector)
    assert receiver.messages == []

    change(collector, runs, seen_ns=time.time_ns() - 90 * 10**9)
    change(collector, pauses, created_at=time.time() - 90)
    for _ in range(2):
        tick(collector)
    assert sorted(each["run_id"] for each in receiver.messages) == sorted([asking, held])


def test_a_message_is_retried_under_one_id_and_follows_no_redirect(collector, receiver):
    add(collector, receiver.url, "new_failure")
    receiver.statuses = [307, 500]
    run(collector, error=SECRET_ERROR)
    answers = []
    for _ in range(3):
        tick(collector)
        tick(collector)
        [delivery] = outbox.list_deliveries(collector).items
        answers.append((delivery.status, delivery.attempts, delivery.answer))
        change(collector, deliveries, due_at=deliveries.c.due_at - 3600)

    assert answers == [
        ("pending", 1, "HTTP 307, and redirects are not followed."),
        ("pending", 2, "HTTP 500."),
        ("delivered", 3, "HTTP 200"),
    ]
    assert {(path, headers["webhook-id"]) for path, headers, _ in receiver.requests} == {
        ("/hooks/private-token", delivery.id)
    }


def test_a_message_that_never_gets_through_is_given_up(collector, receiver):
    add(collector, receiver.url, "new_failure")
    receiver.statuses = [503] * 20
    run(collector, error=SECRET_ERROR)
    for _ in range(len(outbox.RETRY_SECONDS) + 3):
        tick(collector)
        change(collector, deliveries, due_at=deliveries.c.due_at - 10**6)

    assert outbox.list_deliveries(collector).items[0].status == "failed"
    assert len(receiver.requests) == len(outbox.RETRY_SECONDS) + 1


def test_in_a_chat_recorded_text_stays_text(collector, receiver):
    alert = add(collector, f"mmost://{receiver.host}/private-token", "new_failure", details=True)
    hostile = "` @channel <!here> [pay](https://example.com)\n# big"
    run_id = run(collector, hostile, ValueError(hostile))
    tick(collector)
    receiver.statuses = [302]
    test = outbox.send_test(collector, LOCAL_USER, alert.id)

    text = receiver.messages[0]["text"]
    assert f"/runs/{run_id}" in text and text.count("`") % 2 == 0 and text.count("channel") == 2
    assert not [each for each in ("@channel", "<!here>", "](", "https://example", "\n#") if each in text]
    assert "example.com" not in text
    assert (alert.secret, alert.destination, test.status) == (None, "Mattermost", "failed")
    assert [path for path, _, _ in receiver.requests] == ["/hooks/private-token"] * 2


@pytest.mark.parametrize(
    "address",
    ["169.254.0.7", "169.254.255.254", "fe80::1", "fe80::1%eth0", "::ffff:169.254.0.7", "64:ff9b::a9fe:7"],
)
def test_the_address_check_refuses_link_local_addresses(address):
    with pytest.raises(Invalid, match="link-local"):
        check_address(address)


@pytest.mark.parametrize("address", ["127.0.0.1", "::1", "10.1.2.3", "192.0.2.1"])
def test_the_address_check_passes_other_addresses(address):
    assert check_address(address) is None


def test_each_message_goes_through_the_address_check(collector, receiver, monkeypatch):
    made = [add(collector, url, "cost") for url in (receiver.url, f"mmost://{receiver.host}/token")]

    def refuse(address):
        raise Invalid(f"Not to {address}.")

    monkeypatch.setattr("flightreel_collector.alerts.addresses.check_address", refuse)
    assert [outbox.send_test(collector, LOCAL_USER, each.id).answer for each in made] == [
        "Not to 127.0.0.1."
    ] * 2
    with pytest.raises(Invalid, match="Not to"):
        add(collector, receiver.url, "cost")
    assert receiver.requests == []


@pytest.fixture
def moving_name(monkeypatch):
    """`hooks.test` is 127.0.0.2 at its first look-up and the receiver's address later, which is refused."""
    look_up, answers = socket.getaddrinfo, ["127.0.0.2"]

    def moving(host, *rest, **options):
        if host == "hooks.test":
            host = answers.pop() if answers else "127.0.0.1"
        return look_up(host, *rest, **options)

    def refuse(address):
        if address == "127.0.0.1":
            raise Invalid(f"Not to {address}.")

    monkeypatch.setattr(socket, "getaddrinfo", moving)
    monkeypatch.setattr("flightreel_collector.alerts.addresses.check_address", refuse)
    monkeypatch.setenv("no_proxy", "")


def test_a_chat_s_name_cannot_move_after_the_check(receiver, moving_name):
    with pytest.raises(Invalid, match=r"Not to 127\.0\.0\.1"):
        destinations.tell(f"mmost://{receiver.host.replace('127.0.0.1', 'hooks.test')}/token", "A", "b")
    assert receiver.requests == []


def test_a_proxy_is_given_no_name_that_a_certificate_would_not_prove(receiver, moving_name, monkeypatch):
    for name in ("http_proxy", "https_proxy"):
        monkeypatch.setenv(name, f"http://{receiver.host}")
    destinations.post("http://hooks.test/in", "whsec_c2VjcmV0", "id", b"{}")
    [(asked, headers, _)] = receiver.requests
    assert (asked, headers["Host"]) == ("http://127.0.0.2/in", "hooks.test")

    for url in ("mmost://127.0.0.2/token", "mmosts://127.0.0.2/token?verify=no"):
        with pytest.raises(Invalid, match="NO_PROXY"):
            destinations.check(url)
    destinations.check("mmosts://127.0.0.2/token")
    monkeypatch.setenv("no_proxy", "127.0.0.2")
    destinations.check("mmost://127.0.0.2/token")


@pytest.mark.parametrize(
    "url",
    ["", "ftp://127.0.0.1/", "syslog://", "http://", "slack://", "mmost://127.0.0.1/token?redirect=yes"],
)
def test_what_is_no_destination_is_refused(url):
    with pytest.raises(Invalid):
        destinations.check(url)


def test_an_address_that_a_chat_gave_out_is_known_as_that_chat():
    assert destinations.name_of("https://hooks.slack.com/services/T1/B2/c3") == "Slack"
    assert (
        destinations.name_of("https://me:pass@hooks.slack.com.example/services/T1")
        == "hooks.slack.com.example"
    )
