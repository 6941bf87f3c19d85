import unicodedata
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import select

from flightreel_collector.access import audit, identity, keys, logins, passwords, people, tokens, upkeep
from flightreel_collector.access.tokens import Kind
from flightreel_collector.errors import (
    Conflict,
    Forbidden,
    Invalid,
    NotFound,
    Problem,
    Throttled,
    Unauthenticated,
)
from flightreel_collector.roles import LOCAL_USER, Permission, Role
from flightreel_collector.storage.access_tables import attempts, audit_log, credentials
from flightreel_collector.storage.access_tables import people as people_table
from tests.access.team import PASSWORD, bearer, new_key, new_login

HOME, AWAY = "192.0.2.1", "192.0.2.2"
KIM = "kim@example.com"


def token_of(link):
    return link.rpartition("=")[2]


def invited(collector, email=KIM, role="developer", by=LOCAL_USER):
    return token_of(people.invite(collector, by, email, Role(role), "http://reel").link)


def joined(collector, email=KIM, role="developer"):
    return logins.with_link(collector, invited(collector, email, role), "", PASSWORD, HOME)


def holder(collector, secret, kind=Kind.LOGIN):
    return identity.look_up(collector, tokens.digest(kind, secret))


def outcomes(*calls):
    """What each raises when all run at once."""

    def outcome(call):
        try:
            call()
        except Problem as problem:
            return type(problem).__name__
        return "done"

    with ThreadPoolExecutor(min(len(calls), 6)) as pool:
        return sorted(pool.map(outcome, calls))


def expire(collector, table):
    with collector.db.write() as connection:
        connection.execute(table.update().values(expires_at=1))


def test_only_one_first_admin_comes_of_the_links_that_collectors_print(collector, second):
    one, other = (token_of(people.first_admin_link(each, "http://reel")) for each in (collector, second))
    assert outcomes(
        lambda: logins.with_link(collector, one, "ann@example.com", PASSWORD, HOME),
        lambda: logins.with_link(second, other, "bob@example.com", PASSWORD, HOME),
    ) == ["NotFound", "done"]
    assert [person.role for person in people.list_people(collector)] == ["admin"]
    assert people.first_admin_link(collector, "http://reel") is None


def test_an_admin_from_the_command_line_ends_the_printed_link_for_good(collector):
    link = token_of(people.first_admin_link(collector, "http://reel"))
    invited(collector, role="admin")
    people.remove(collector, LOCAL_USER, KIM)
    with pytest.raises(NotFound):
        logins.invited_by(collector, link)


def test_an_invitation_works_once_for_its_own_address_and_survives_a_short_password(collector):
    link = invited(collector, " Kim@Example.com\r\n")
    with pytest.raises(Invalid, match="this has 5"):
        logins.with_link(collector, link, "", "short", HOME)
    who = holder(collector, logins.with_link(collector, link, "boss@example.com", PASSWORD, HOME))
    assert (who.name, who.role) == (KIM, "developer")
    with pytest.raises(NotFound):
        logins.with_link(collector, link, "", PASSWORD, HOME)
    with pytest.raises(Conflict):
        invited(collector, role="admin")


def test_links_logins_and_keys_expire_and_only_keys_stay_listed(collector):
    login, link, key = (
        joined(collector),
        invited(collector, "ann@example.com"),
        new_key(collector, "viewer", days=1),
    )
    assert holder(collector, key.key, Kind.KEY)
    expire(collector, credentials)
    assert holder(collector, login) is None
    with pytest.raises(NotFound):
        logins.invited_by(collector, link)
    upkeep.tidy(collector)
    assert holder(collector, key.key, Kind.KEY) is None
    with collector.db.read() as connection:
        ((kind, used_at),) = connection.execute(select(credentials.c.kind, credentials.c.used_at))
    assert kind == "key" and used_at


def test_no_secret_is_stored(collector):
    made = [
        PASSWORD,
        joined(collector),
        invited(collector, "ann@example.com"),
        new_key(collector, "admin").key,
    ]
    with collector.db.read() as connection:
        stored = str(
            [connection.execute(select(each)).all() for each in (people_table, credentials, audit_log)]
        )
    assert "$argon2id$" in stored and not [secret for secret in made if secret in stored]


def test_a_password_is_the_same_however_its_accents_are_composed(collector):
    password = "crème brûlée 密码 \0"
    logins.add_with_password(collector, LOCAL_USER, KIM, Role.VIEWER, password)
    assert logins.with_password(collector, KIM.upper(), unicodedata.normalize("NFD", password), HOME)


@pytest.mark.parametrize("email", [KIM, "nobody@example.com"])
def test_guesses_are_counted_across_collectors_even_when_sent_at_once(collector, second, email):
    joined(collector)
    guesses = [
        lambda on=on: logins.with_password(on, email, "a guess", AWAY) for on in (collector, second) * 7
    ]
    assert outcomes(*guesses) == ["Throttled"] * 4 + ["Unauthenticated"] * 10
    with pytest.raises(Throttled, match="15 min"):
        logins.with_password(collector, email, PASSWORD, AWAY)
    for _ in range(12):
        assert logins.with_password(second, KIM, PASSWORD, HOME)
    expire(collector, attempts)
    assert logins.with_password(collector, KIM, PASSWORD, AWAY)


def test_guesses_from_many_addresses_or_at_many_accounts_are_limited_too(collector, monkeypatch):
    monkeypatch.setattr(passwords, "PER_ADDRESS", 5)
    for number in range(passwords.PER_ACCOUNT):
        passwords.count_attempt(collector, KIM, f"198.51.100.{number}")
    for number in range(5):
        passwords.count_attempt(collector, f"{number}@example.com", f"2001:db8::{number}")
    for email, address in ((KIM, HOME), ("new@example.com", "2001:db8::99")):
        with pytest.raises(Throttled):
            passwords.count_attempt(collector, email, address)


def test_a_new_password_needs_the_old_one_and_ends_other_logins(collector):
    login = joined(collector)
    who = holder(collector, login)
    with pytest.raises(Unauthenticated):
        logins.change_password(collector, who, "a guess", "another long one", HOME)
    assert (
        holder(collector, logins.change_password(collector, who, PASSWORD, "another long one", HOME)) == who
    )
    assert holder(collector, login) is None
    with pytest.raises(Unauthenticated):
        logins.with_password(collector, KIM, PASSWORD, HOME)


@pytest.mark.parametrize("ending", ["remove", "reset"])
def test_removal_and_reset_end_everything_personal_for_good(collector, ending):
    login = joined(collector, role="admin")
    kim = holder(collector, login)
    own, teams = (
        keys.create_key(collector, kim, keys.KeyRequest(role="viewer", owner=owner)) for owner in (KIM, None)
    )
    made_by_kim = invited(collector, "ann@example.com", "admin", by=kim)
    if ending == "remove":
        people.remove(collector, LOCAL_USER, KIM)
        invited(collector)
    else:
        people.reset(collector, LOCAL_USER, KIM, "http://reel")
    assert holder(collector, login) is holder(collector, own.key, Kind.KEY) is None
    assert holder(collector, teams.key, Kind.KEY)
    with pytest.raises(Unauthenticated):
        logins.with_password(collector, KIM, PASSWORD, HOME)
    with pytest.raises(NotFound):
        logins.invited_by(collector, made_by_kim)


def test_two_admins_cannot_remove_each_other_and_leave_none(collector, second):
    ann, bob = (
        holder(collector, joined(collector, f"{name}@example.com", "admin")) for name in ("ann", "bob")
    )
    assert outcomes(
        lambda: people.remove(collector, ann, bob.name),
        lambda: people.change_role(second, bob, ann.name, Role.VIEWER),
    ) == ["Conflict", "done"]


def test_a_personal_key_revokes_itself_and_no_other(team):
    email, browser = new_login(team.collector, "developer")
    reading, working = (new_key(team.collector, role, owner=email) for role in ("viewer", "developer"))

    def revoke(headers, key):
        return team.ask(headers, "DELETE", f"/api/v1/keys/{key.id}").status_code

    assert revoke(bearer(reading.key), working) == 403
    assert (revoke(bearer(reading.key), reading), revoke(browser, working)) == (204, 204)


def test_a_personal_key_never_does_more_than_its_owner(collector):
    kim = holder(collector, joined(collector))
    own = keys.create_key(collector, kim, keys.KeyRequest(role="developer", owner=KIM))
    by_key = holder(collector, own.key, Kind.KEY)
    for who, role, owner in ((kim, "admin", KIM), (kim, "ingest", None), (by_key, "viewer", KIM)):
        with pytest.raises(Forbidden):
            keys.create_key(collector, who, keys.KeyRequest(role=role, owner=owner))
    people.change_role(collector, LOCAL_USER, KIM, Role.VIEWER)
    demoted = holder(collector, own.key, Kind.KEY)
    assert by_key.may(Permission.DEVELOP) and demoted.permissions == Role.VIEWER.permissions


def test_people_see_and_revoke_only_their_own_keys(collector):
    kim = holder(collector, joined(collector))
    own, teams = new_key(collector, "runner", name="ci", owner=KIM), new_key(collector, "runner", name="ci")
    with pytest.raises(Conflict):
        new_key(collector, "viewer", name="ci")
    assert [key.id for key in keys.list_keys(collector, kim)] == [own.id]
    assert keys.list_keys(collector, holder(collector, new_key(collector, "viewer").key, Kind.KEY)) == []
    with pytest.raises(NotFound):
        keys.revoke_key(collector, kim, teams.id)
    keys.revoke_key(collector, kim, own.id)
    assert holder(collector, own.key, Kind.KEY) is None


def test_changes_of_access_are_logged_and_refused_changes_are_not(collector):
    kim = holder(collector, joined(collector, role="admin"))
    invited(collector, "ann@example.com", by=kim)
    people.change_role(collector, kim, "ann@example.com", Role.VIEWER)
    people.reset(collector, kim, "ann@example.com", "http://reel")
    keys.revoke_key(collector, kim, new_key(collector, "ingest", name="100").id)
    people.remove(collector, kim, "ann@example.com")
    assert outcomes(lambda: people.remove(collector, kim, KIM)) == ["Conflict"]
    assert outcomes(lambda: logins.with_password(collector, KIM, "a guess", AWAY)) == ["Unauthenticated"]

    first = audit.list_entries(collector, limit=4)
    entries = first.items + audit.list_entries(collector, limit=3, cursor=first.next).items
    assert [(entry.actor, entry.action, entry.target) for entry in reversed(entries)] == [
        (KIM, "person.added", "ann@example.com"),
        (KIM, "role.changed", "ann@example.com"),
        (KIM, "person.reset", "ann@example.com"),
        ("local", "key.created", "key 100"),
        (KIM, "key.revoked", "key 100"),
        (KIM, "person.removed", "ann@example.com"),
        ("anonymous", "sign-in.refused", KIM),
    ]
    (found,) = audit.list_entries(collector, "ANN@", audit.Action.ROLE_CHANGED).items
    assert found.detail == "role: viewer; was: developer"
    assert audit.list_entries(collector, "%").items == []


def test_one_query_vouches_for_every_known_key_until_access_is_taken_away(collector, second, monkeypatch):
    made = [new_key(collector, "viewer") for _ in range(5)]
    assert all(holder(collector, key.key, Kind.KEY) for key in made)

    def remembered_after_one_look():
        with monkeypatch.context() as patch:
            patch.setattr(identity, "TRUSTED_SECONDS", 600)
            holder(collector, made[0].key, Kind.KEY)
        return sum(bool(identity.remembered(collector, tokens.digest(Kind.KEY, key.key))) for key in made)

    assert remembered_after_one_look() == 5
    keys.revoke_key(second, LOCAL_USER, made[4].id)
    assert remembered_after_one_look() == 1
