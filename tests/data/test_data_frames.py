"""DuckDB's results as pandas frames."""

import duckdb
import pytest
from pandas.testing import assert_frame_equal

from tests.calls.harness import record

QUERY = """SELECT name, price, nullif(length(name) + (name = 'jam')::int, 4) AS n,
    DATE '2020-02-03' AS day, TIMESTAMP '2020-02-03 04:05' AS at,
    price > 3 AS dear, {'name': name} AS nested, INTERVAL 2 DAY AS wait FROM items ORDER BY name"""


@pytest.fixture
def shop(shop_of):
    return shop_of("duckdb")


def reading(shop, read, query=QUERY):
    seen = []

    def work(_):
        with duckdb.connect(shop.place) as connection:
            seen.append(read(connection.execute(query)))

    return work, seen


def test_a_frame_is_served_after_the_data_has_changed(shop):
    work, seen = reading(shop, lambda result: result.df())
    original = record(work)
    shop.ask("UPDATE items SET price = 0")

    assert original.replay(offline=True).outcome.status == "ok"
    assert_frame_equal(*seen)
    assert [row["n"] for row in original.one("sql SELECT").state.output["rows"]] == [None, 3, 3]


@pytest.mark.parametrize(
    "read", [lambda result: result.fetchall(), lambda result: result.df(date_as_object=True)]
)
def test_a_result_that_is_read_in_another_way_is_live(shop, read):
    original = record(reading(shop, lambda result: result.fetchdf())[0])
    shop.ask("UPDATE items SET price = 77")
    work, seen = reading(shop, read)

    assert original.replay(code=work).caveats("live_read")
    assert "77" in str(seen[0])


def test_a_secret_column_of_a_frame_is_masked(shop):
    work, seen = reading(
        shop, lambda result: result.df(), "SELECT name, reverse(name) || 'x9z' AS password FROM items"
    )
    original = record(work)
    original.replay(offline=True)

    assert "aetx9z" not in repr(original.one("sql SELECT"))
    assert seen[0]["name"].tolist() == seen[1]["name"].tolist()
