"""What applications do with each driver. A program is given an address, and returns all that it saw."""

import asyncio
import sqlite3
import uuid
from contextlib import closing
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

import aiosqlite
import asyncpg
import duckdb
import psycopg
import psycopg2
import psycopg2.extras
import psycopg2.sql
import pymysql
import sqlalchemy
from psycopg import rows, sql
from psycopg.types.json import Jsonb
from psycopg_pool import ConnectionPool
from sqlalchemy import orm
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine

KEYS = {
    "sqlite": "integer PRIMARY KEY",
    "postgresql": "serial PRIMARY KEY",
    "mysql": "int PRIMARY KEY AUTO_INCREMENT",
}
TYPES = """SELECT 1.50::numeric, DATE '2026-03-01', TIMESTAMPTZ '2026-03-01 09:00Z',
    INTERVAL '2 days', 'NaN'::float,
    '\\xff00'::bytea, ARRAY[1, 2], '{"a": [1]}'::jsonb, gen_random_uuid(), int4range(1, 5),
    9007199254740993, 1 AS a, 2 AS a"""


def connect(system, place):
    """A plain connection that commits each statement."""
    if system == "sqlite":
        return sqlite3.connect(place, isolation_level=None)
    return (
        psycopg.connect(place, autocommit=True)
        if system == "postgresql"
        else to_mysql(place, autocommit=True)
    )


def to_mysql(place, **options):
    return pymysql.connect(host="127.0.0.1", port=place, user="root", database="shop", **options)


def ask(system, place, *statements):
    with closing(duckdb.connect(place) if system == "duckdb" else connect(system, place)) as connection:
        cursor = connection.cursor()
        for statement in statements:
            cursor.execute(statement)
        return list(cursor.fetchall()) if cursor.description else None


def stock(system, place):
    ask(
        system,
        place,
        "DROP TABLE IF EXISTS items",
        f"CREATE TABLE items (id {KEYS.get(system, 'int')}, name varchar(20) UNIQUE, price numeric(8, 2))",
        "INSERT INTO items (name, price) VALUES ('tea', 3.5), ('jam', 4), ('rye', 2)",
    )


def failure(action, *attributes):
    try:
        return action()
    except Exception as error:
        return [type(error), str(error), *(getattr(error, name) for name in attributes)]


def with_cursor(connection, mark, cursor=None):
    cursor, seen = cursor or connection.cursor(), []

    def note(*got):
        columns = cursor.description and [tuple(map(str, column)) for column in cursor.description]
        seen.append([got, cursor.rowcount, getattr(cursor, "lastrowid", None), columns])

    returned = cursor.execute(f"SELECT name, price FROM items WHERE price > {mark} ORDER BY name", (1,))
    note(
        returned is cursor or returned,
        cursor.fetchone(),
        cursor.fetchmany(1),
        cursor.fetchall(),
        cursor.fetchone(),
    )
    cursor.execute("SELECT name FROM items WHERE price < 0")
    note(cursor.fetchall(), cursor.fetchmany(2))
    cursor.execute(f"INSERT INTO items (name, price) VALUES ({mark}, {mark})", ["oat's \\ 5%", 1])
    note(failure(cursor.fetchall))
    cursor.executemany(f"UPDATE items SET price = price + 1 WHERE name = {mark}", iter([["tea"], ["jam"]]))
    note()
    connection.commit()
    cursor.execute("SELECT id, name FROM items ORDER BY name")
    note(list(iter(cursor.fetchone, None)))
    seen.append(failure(lambda: cursor.execute("INSERT INTO items (name) VALUES ('tea')")))
    failure(connection.rollback)
    cursor.execute("SELECT name FROM items ORDER BY name")
    note(cursor.fetchone())
    return seen


def sqlite_plain(place):
    with closing(sqlite3.connect(place)) as connection:
        return with_cursor(connection, "?")


def sqlite_conveniences(place):
    class Own(sqlite3.Connection):
        def names(self):
            return [dict(row) for row in self.execute("SELECT name, twice(price) AS Price FROM items")]

    with closing(Own(place)) as connection:
        connection.create_function("twice", 1, lambda number: 2 * number)
        connection.row_factory = sqlite3.Row
        with connection:
            made = connection.execute("INSERT INTO items (name) VALUES (:name) RETURNING id", {"name": "fig"})
            seen = [made.fetchone()["ID"], connection.in_transaction]
        connection.executescript("DELETE FROM items WHERE name = 'fig'; UPDATE items SET price = 1")
        seen += [connection.names(), connection.in_transaction]
        connection.row_factory = lambda cursor, row: f"{cursor.description[0][0]}={row[0]}"
        late = connection.execute(
            "SELECT json(CASE id WHEN 3 THEN '{' ELSE '1' END) AS j FROM items ORDER BY id"
        )
        return [*seen, late.fetchone(), failure(late.fetchall, "sqlite_errorname")]


async def sqlite_async(place):
    async with aiosqlite.connect(place) as connection:
        made = await connection.execute("INSERT INTO items (name) VALUES (?)", ["fig"])
        await connection.commit()
        async with connection.execute("SELECT * FROM items") as cursor:
            return made.lastrowid, [row async for row in cursor]


def postgresql_psycopg(place):
    with psycopg.connect(place) as connection:
        return with_cursor(connection, "%s"), connection.execute(TYPES).fetchone()


@dataclass
class Named:
    name: str


def postgresql_psycopg_conveniences(place):
    query = sql.SQL("SELECT {} FROM items WHERE name > {} ORDER BY 1").format(sql.Identifier("name"), "a'")
    with (
        ConnectionPool(place, min_size=1, timeout=5, check=ConnectionPool.check_connection) as pool,
        pool.connection() as db,
    ):
        seen = [
            list(db.cursor(row_factory=factory).execute(query))
            for factory in (rows.dict_row, rows.namedtuple_row, rows.class_row(Named), rows.scalar_row)
        ]
        with db.cursor("named") as cursor:
            seen += [cursor.execute(query).fetchmany(2), cursor.fetchall()]
        try:
            with db.transaction():
                db.execute("INSERT INTO items (name) VALUES ('tea')")
        except psycopg.errors.UniqueViolation as error:
            seen += [error.sqlstate, error.diag.constraint_name]
        made = db.execute("INSERT INTO items (name) VALUES (%s ->> 'a') RETURNING id", [Jsonb({"a": "fig"})])
        return [
            *seen,
            made.statusmessage,
            made.fetchone(),
            db.info.transaction_status,
            db.info.server_version,
        ]


async def postgresql_psycopg_async(place):
    async with await psycopg.AsyncConnection.connect(place, row_factory=rows.dict_row) as connection:
        async with connection.transaction():
            made = await connection.execute("INSERT INTO items (name) VALUES (%s) RETURNING id", ["fig"])
        return await made.fetchone(), [row async for row in await connection.execute("SELECT * FROM items")]


def postgresql_psycopg2(place):
    with closing(psycopg2.connect(place)) as connection:
        psycopg2.extras.register_uuid(None, connection)
        seen = with_cursor(connection, "%s")
        query = psycopg2.sql.SQL("SELECT {} FROM items ORDER BY 1").format(psycopg2.sql.Identifier("name"))
        for name in (None, "named"):
            for factory in ("DictCursor", "RealDictCursor", "NamedTupleCursor"):
                with connection, connection.cursor(name, getattr(psycopg2.extras, factory)) as cursor:
                    cursor.execute(query)
                    seen.append([cursor.fetchone(), list(cursor)])
        with connection, connection.cursor() as cursor:
            psycopg2.extras.execute_values(cursor, "INSERT INTO items (name) VALUES %s", [["a\\b"], ["c"]])
            cursor.execute(TYPES)
            seen.append([bytes(each) if isinstance(each, memoryview) else each for each in cursor.fetchone()])
            return seen, failure(lambda: cursor.execute("SELECT 1 / 0"), "pgcode")


async def postgresql_asyncpg(place):
    async with asyncpg.create_pool(place, min_size=1, max_size=2) as pool:
        seen = await asyncio.gather(pool.fetch("SELECT * FROM items"), pool.fetchrow(TYPES))
        async with pool.acquire() as connection, connection.transaction():
            seen.append(await connection.execute("UPDATE items SET price = $1", Decimal("1.25")))
            seen.append(await connection.executemany("INSERT INTO items (name) VALUES ($1)", [["a"], ["b"]]))
            prepared = await connection.prepare("SELECT id FROM items WHERE name = $1")
            seen += [await prepared.fetchval("b"), prepared.get_attributes(), prepared.get_statusmsg()]
        for wrong in (pool.execute("INSERT INTO items (name) VALUES ('a')"), pool.fetch("SELECT nothing")):
            try:
                await wrong
            except asyncpg.PostgresError as error:
                seen += [type(error), error.sqlstate, error.constraint_name]
        return repr(seen).replace("asyncpg.pgproto.pgproto.", "")


def mysql_pymysql(place):
    seen = []
    for kind in ("Cursor", "DictCursor", "SSCursor"):
        with (
            to_mysql(place, cursorclass=getattr(pymysql.cursors, kind)) as connection,
            connection.cursor() as cursor,
        ):
            cursor.execute("DELETE FROM items WHERE name LIKE 'oat%%'", ())
            seen.append(with_cursor(connection, "%s", cursor))
    return seen


def duckdb_plain(place):
    with duckdb.connect(place) as connection:
        connection.sql("UPDATE items SET id = 1")
        other = connection.cursor().execute("SELECT ?, ?, {'a': [1]}", [date(2026, 3, 1), uuid.UUID(int=7)])
        return other.fetchall(), with_cursor(connection, "?", connection)


class Base(orm.DeclarativeBase):
    pass


class Item(Base):
    __tablename__ = "items"
    id = orm.mapped_column(sqlalchemy.Integer, primary_key=True)
    name = orm.mapped_column(sqlalchemy.String)
    price = orm.mapped_column(sqlalchemy.Numeric(8, 2))


def url(scheme, place):
    if scheme.startswith("postgresql"):
        return place.replace("postgresql", scheme, 1)
    return f"{scheme}://root@127.0.0.1:{place}/shop" if scheme.startswith("mysql") else f"{scheme}:///{place}"


def with_session(session, price=5):
    session.add_all(added := [Item(name="fig", price=price), Item(name="nut", price=price)])
    session.scalars(sqlalchemy.select(Item).filter_by(name="tea")).one().price = price
    with session.begin_nested():
        session.delete(session.get(Item, 2))
    keys = [item.id for item in added]
    session.commit()
    seen = [(item.id, item.name, item.price) for item in session.query(Item).order_by(Item.id)]
    wrong = failure(lambda: session.execute(sqlalchemy.text("SELECT nothing FROM items")))
    return keys, seen, wrong


def through_orm(scheme, place, price=5):
    async def later():
        engine = create_async_engine(url(scheme, place), pool_pre_ping=True)
        try:
            async with AsyncSession(engine) as session:
                return await session.run_sync(with_session, price)
        finally:
            await engine.dispose()

    if "async" in scheme or "aio" in scheme:
        return asyncio.run(later())
    engine = sqlalchemy.create_engine(url(scheme, place), pool_pre_ping=True)
    try:
        with orm.Session(engine) as session:
            return with_session(session, price)
    finally:
        engine.dispose()


SCHEMES = [
    *("sqlite", "sqlite+aiosqlite", "mysql+pymysql"),
    *(f"postgresql+{driver}" for driver in ("psycopg", "psycopg_async", "psycopg2", "asyncpg")),
]
BY_NAME = {
    name: each
    for name, each in list(globals().items())
    if name.partition("_")[0] in (*KEYS, "duckdb") and "_" in name
}
