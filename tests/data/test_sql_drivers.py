"""Each driver, and an ORM over each: the same program unrecorded, recorded, served and live again."""

import asyncio
import inspect
import re
from contextlib import closing
from functools import partial

import psycopg
import psycopg2
import pytest
import sqlalchemy

from tests.calls.harness import Person, record
from tests.data import programs
from tests.support.replays import Recorded

PROGRAMS = programs.BY_NAME | {scheme: partial(programs.through_orm, scheme) for scheme in programs.SCHEMES}


def each(names):
    return [pytest.param(name, marks=[pytest.mark.slow] * name.startswith("mysql")) for name in names]


def seen_by(program, place):
    """As text, so that types count and NaN equals itself."""
    seen = program(place)
    return repr(asyncio.run(seen) if inspect.iscoroutine(seen) else seen)


def without_uuids(text):
    return re.sub(r"[0-9a-f]{8}-[0-9a-f-]{27}", "", text)


def origins(replayed: Recorded):
    return {step.origin for step in replayed.of_kind("data")}


@pytest.mark.parametrize("name", each(PROGRAMS))
def test_a_program_sees_the_same_unrecorded_recorded_and_served_without_a_database(name, shop_of):
    program, seen = PROGRAMS[name], []
    unrecorded = seen_by(program, shop_of(name).place)
    shop = shop_of(name)

    original = record(lambda _: seen.append(seen_by(program, shop.place)))
    replayed = original.replay(code=lambda _: seen.append(seen_by(program, shop.nowhere)), offline=True)

    assert replayed.outcome.status == "ok", replayed.outcome.error
    assert without_uuids(seen[0]) == without_uuids(unrecorded)
    assert seen[1].split(",") == seen[0].split(",")
    assert origins(replayed) == {"recorded"} and not replayed.outcome.caveats
    assert [step.name for step in replayed.of_kind("data")] == [
        step.name for step in original.of_kind("data")
    ]


@pytest.mark.parametrize("name", each(PROGRAMS))
def test_a_program_sees_the_same_when_all_its_statements_are_allowed(name, shop_of):
    program, seen = PROGRAMS[name], []
    shop = shop_of(name)
    unrecorded, prices = seen_by(program, shop.place), shop.prices()
    shop = shop_of(name)

    replayed = record(lambda _: None).replay(
        code=lambda _: seen.append(seen_by(program, shop.place)), allow=["sql"]
    )

    assert replayed.outcome.status == "ok", replayed.outcome.error
    assert without_uuids(seen[0]) == without_uuids(unrecorded) and shop.prices() == prices


@pytest.mark.parametrize("scheme", each(programs.SCHEMES))
def test_an_empty_answer_to_a_held_write_satisfies_the_orm(scheme, shop_of):
    shop, keys = shop_of(scheme), []
    original = record(lambda _: len(programs.through_orm(scheme, shop.place)))
    person = Person(*["answer"] * 3)

    def dearer(_):
        keys.extend(programs.through_orm(scheme, shop.nowhere, price=6)[0])

    assert original.replay(code=dearer).outcome.status == "paused"
    replayed = original.replay(code=dearer, person=person)
    assert replayed.outcome.status == "ok", replayed.outcome.error
    assert {question.name for question in person.questions} == {"sql INSERT", "sql UPDATE"}
    assert len(set(keys)) == 2 and all(type(key) is int for key in keys)


def in_transaction(scheme, place, *statements):
    """Each statement's rows. A function is given the rows before it, and returns a statement."""

    def work(connection):
        got = []
        for statement in statements:
            text, parameters = statement(got) if callable(statement) else (statement, {})
            result = connection.execute(sqlalchemy.text(text), parameters)
            got.append([list(row) for row in result] if result.returns_rows else None)
        return got

    async def later():
        engine = programs.create_async_engine(programs.url(scheme, place), poolclass=sqlalchemy.NullPool)
        async with engine.begin() as connection:
            return await connection.run_sync(work)

    if "async" in scheme or "aio" in scheme:
        return asyncio.run(later())
    with sqlalchemy.create_engine(
        programs.url(scheme, place), poolclass=sqlalchemy.NullPool
    ).begin() as connection:
        return work(connection)


def moving(scheme, shop, tea, jam):
    changes = (
        f"UPDATE items SET price = price + {by} WHERE name = '{name}'"
        for name, by in (("tea", tea), ("jam", jam))
    )
    return partial(lambda statements, _: in_transaction(scheme, shop.place, *statements), list(changes))


@pytest.mark.parametrize("changed", [(2, 1), (1, 2)])
@pytest.mark.parametrize("scheme", each(programs.SCHEMES))
def test_a_transaction_is_committed_whole_or_not_at_all(scheme, changed, shop_of):
    shop = shop_of(scheme)
    original, todays = record(moving(scheme, shop, 1, 1)), moving(scheme, shop, *changed)
    before = shop.prices()

    for second in ("answer", "reject", "stop"):
        person = Person("continue", second)
        replayed = original.replay(code=todays, person=person)
        assert len(person.questions) == 2, replayed.outcome.error
        assert shop.prices() == before
        assert second != "answer" or "rolled back" in replayed.caveats("miss")[0].detail

    assert original.replay(code=todays, person=Person("continue", "continue")).outcome.status == "ok"
    assert shop.prices() == before | {"tea": before["tea"] + changed[0], "jam": before["jam"] + changed[1]}


@pytest.mark.parametrize("scheme", each(programs.SCHEMES))
def test_a_write_is_not_run_with_a_key_that_only_the_recording_knows(scheme, shop_of):
    def adding(price):
        def change(got):
            return f"UPDATE items SET price = {price} WHERE id = :id", {"id": got[0][0][0]}

        return lambda _: in_transaction(
            scheme, shop.place, "INSERT INTO items (price) VALUES (0) RETURNING id", change
        )

    shop = shop_of(scheme)
    replayed = record(adding(7)).replay(code=adding(8), allow=["sql"])

    assert replayed.outcome.status == "refused" and "Nothing was committed" in replayed.outcome.error
    assert shop.ask("SELECT price FROM items WHERE id > 3") == [(7,)]


@pytest.mark.parametrize("scheme", each(programs.SCHEMES))
def test_a_changed_read_is_live_and_labelled(scheme, shop_of):
    def counting(least):
        return lambda _: in_transaction(
            scheme, shop.place, f"SELECT count(*) FROM items WHERE price > {least}"
        )

    shop = shop_of(scheme)
    original = record(counting(0))
    shop.ask("DELETE FROM items WHERE name = 'tea'")
    changed = original.replay(code=counting(1))

    assert original.replay().got == [[[3]]] and changed.got == [[[2]]]
    assert [(caveat.kind, caveat.name) for caveat in changed.outcome.caveats] == [("live_read", "sql SELECT")]
    assert original.replay(code=counting(1), offline=True).outcome.status == "failed"


PAY = {
    "postgresql": "RETURNS int LANGUAGE sql AS $$ UPDATE items SET price = price + 1; SELECT 1 $$",
    "mysql": "RETURNS int BEGIN UPDATE items SET price = price + 1; RETURN 1; END",
}


@pytest.mark.parametrize("scheme", each(scheme for scheme in programs.SCHEMES if "sqlite" not in scheme))
def test_a_select_that_writes_is_held(scheme, shop_of):
    shop, idle = shop_of(scheme), record(lambda _: None)
    shop.ask(f"CREATE OR REPLACE FUNCTION pay() {PAY[shop.system]}")

    def work(_):
        return in_transaction(scheme, shop.place, "SELECT count(*) FROM items", "SELECT pay()")

    assert idle.replay(code=work).outcome.status == "paused" and shop.prices()["rye"] == 2
    assert idle.replay(code=work, person=Person(("answer", 5))).got == [[[3]], [[5]]]
    assert idle.replay(code=work, person=Person("continue")).got == [[[3]], [[1]]]
    assert shop.prices()["rye"] == 3


@pytest.mark.parametrize("ending", ["tpc_commit", "tpc_rollback"])
@pytest.mark.parametrize("driver", [psycopg, psycopg2])
def test_the_end_of_a_prepared_transaction_is_held(driver, ending, postgres_url):
    def work(_):
        with closing(driver.connect(postgres_url)) as connection:
            connection.cursor().execute("SELECT 'a live read, which connects'")
            connection.rollback()
            with pytest.raises(driver.Error) as refusal:
                getattr(connection, ending)("theirs")
            return str(refusal.value)

    idle = record(lambda _: None)

    assert idle.replay(code=work).outcome.status == "paused"
    assert '"theirs" does not exist' in idle.replay(code=work, person=Person("continue")).got
